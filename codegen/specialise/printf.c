/* printf in kernels, for debugging. */
#include "codegen/specialise/specialiser.h"

#include <string.h>

/* The letter of the conversion whose % is at `at`, or 0 if kernels cannot print that. Leaves `at` after it.
 */
static char read_conversion(const char **at) {
    *at += 1 + strspn(*at + 1, "-+ #0");
    *at += strspn(*at, "0123456789");
    if (**at == '.') *at += 1 + strspn(*at + 1, "0123456789");
    return **at && strchr(IR_PRINTED_INTEGERS IR_PRINTED_FLOATS, **at) ? *(*at)++ : '\0';
}

static ir_node *printed_word(specialiser *s, const primitive_call *c, uint32_t argument, char letter) {
    const bool wants_float = strchr(IR_PRINTED_FLOATS, letter);
    const ast_type *type = argument < c->given.count ? c->given.types[argument] : NULL;
    if (!type || type->size != 4 || type->kind != (wants_float ? AST_REAL : AST_INTEGER))
        fail(s,
             "pass one float for each %f, %e or %g, and one integer of up to 32 bits for each of the others",
             "argument %u of printf does not suit its %%%c", argument + 1, letter);
    ir_node *node = c->given.values[argument].node;
    return wants_float ? ir_unary(s->b, IR_BITCAST, node) : node;
}

static value print(specialiser *s, const primitive_call *c) {
    if (in_plan(s)) fail(s, "move it into a kernel", "a plan cannot call %s", c->function->name);
    const char *format = known_string(s, c->given.values[0]);
    ir_node *operands[IR_PRINTED_VALUES];
    uint32_t count = 0;
    for (const char *at = strchr(format, '%'); at; at = strchr(at, '%')) {
        if (at[1] == '%') {
            at += 2;
            continue;
        }
        const char letter = read_conversion(&at);
        if (!letter || count == IR_PRINTED_VALUES)
            fail(s,
                 "use up to eight of %d, %i, %u, %x, %X, %f, %e and %g, with any flags, width and precision",
                 "a kernel cannot print this format");
        operands[count] = printed_word(s, c, count + 1, letter);
        count++;
    }
    while (count < IR_PRINTED_VALUES)
        operands[count++] = ir_i32(s->b, 0);
    /* The analysis sees a decoder without its printing. */
    if (s->b->mode == IR_BUILD_KERNEL && s->b->target->prints) {
        ir_node like = {.op = IR_PRINT,
                        .type = ir_scalar_type(IR_VOID),
                        .operands = operands,
                        .operand_count = IR_PRINTED_VALUES};
        like.key = arena_string(s->b->memory, format);
        ir_append(s->b, ir_node_create(s->b, &like));
    }
    return number(ir_i32(s->b, 0));
}

const primitive printf_primitives[] = {
    {"printf", print, 0},
    {NULL, NULL, 0},
};
