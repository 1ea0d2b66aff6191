/* Which field of a format's struct a byte belongs to. */
#include "cli/compiler/compiler.h"
#include "cli/compiler/members.h"
#include "cli/verify.h"

const char *build_field_name(cli *self, const char *format, uint32_t offset) {
    return block_scalar_at(self->memory, program_format(self->build->program, format)->block, offset).name;
}
