/* What a block's bytes are called. A block has no padding, so each is in some member. */
#ifndef COMPILER_MEMBERS_H
#define COMPILER_MEMBERS_H

#include "codegen/ast.h"

typedef struct {
    const char *name; /* as in scales[3].low */
    uint32_t offset, bytes;
} block_scalar;

/* ek_f16 and its kin count as numbers. */
bool has_members(const ast_type *type);
/* The member of a struct that holds the byte; of a union, the first. */
const ast_field *member_at(const ast_type *type, uint32_t offset);
/* The number within a block of this type that holds the byte. */
block_scalar block_scalar_at(arena *memory, const ast_type *type, uint32_t byte);

#endif
