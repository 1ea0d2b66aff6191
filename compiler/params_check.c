/* Holds a file of --params to the struct that it is to fill. Its size alone would let 16 int64s pass for two
 * sets of 16 floats. */
#include "compiler/build.h"
#include "compiler/members.h"
#include "compiler/selection/params.h"

#include <math.h>
#include <string.h>

typedef struct {
    const params_file *file;
    size_t offset; /* in the file, of the first number at fault */
    const char *fault;
} inspection;

static bool suits(const tensor_type *given, const ast_type *wanted) {
    if (!given || given == tensor_type_of(TENSOR_UNSIGNED, 1)) return true;
    if (given->bytes != wanted->size) return false;
    if (given->kind != TENSOR_FLOAT) return wanted->kind != AST_REAL;
    return wanted->kind == AST_REAL || wanted->kind == AST_STRUCT;
}

static bool is_nan(const uint8_t *bytes, const ast_type *type) {
    if (type->kind != AST_REAL || type->size != sizeof(float)) return false;
    float value;
    memcpy(&value, bytes, sizeof value);
    return isnan(value);
}

/* Either member of a union may be meant, so it takes any bytes. */
static void inspect(arena *memory, inspection *in, const ast_type *type, size_t offset) {
    if (in->fault || type->kind == AST_UNION || offset >= in->file->size) return;
    if (type->kind == AST_ARRAY || type->kind == AST_VECTOR) {
        for (size_t i = 0; i < type->count; i++)
            inspect(memory, in, type->element, offset + i * type->element->size);
    } else if (has_members(type)) {
        for (const ast_field *f = type->fields.items; f < type->fields.items + type->fields.count; f++)
            inspect(memory, in, f->type, offset + f->offset);
    } else if (!suits(in->file->type, type)) {
        in->offset = offset;
        in->fault =
            arena_printf(memory, "is of type %s, and the array of type %s; give that type, or raw bytes",
                         type->spelling, in->file->type->name);
    } else if (offset + type->size <= in->file->size && is_nan(in->file->bytes + offset, type)) {
        in->offset = offset;
        in->fault = "is NaN";
    }
}

bool check_params_file(workspace *work, const params_file *file) {
    const ast_type *type = program_format(work->build->program, file->format)->params;
    inspection in = {.file = file};
    for (size_t offset = 0; offset < file->size && !in.fault; offset += type->size)
        inspect(work->memory, &in, type, offset);
    if (!in.fault) return true;
    const bool is_number = !type->fields.count && type->kind != AST_ARRAY;
    const char *name = is_number
                           ? "the parameter"
                           : block_scalar_at(work->memory, type, (uint32_t)(in.offset % type->size)).name;
    workspace_fail(work, "%s, at byte %zu: %s of %s %s", file->path, in.offset, name, file->format, in.fault);
    return false;
}
