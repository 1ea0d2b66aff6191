/* Products whose operands are in shared memory: those of a team, and those of a warpgroup on NVIDIA's sm_90,
 * with the bulk copies and mbarriers that feed them. They have no portable form. */
#include "codegen/specialise/specialiser.h"

enum { VECTOR_BYTES = 16, MOST_VECTORS = 32, MOST_STEPS = 16, MOST_STRIDE = 1 << 18 };

static const ir_type nothing = {IR_VOID, 1}, vector = {IR_F32, 4};

static void require_warpgroups(specialiser *s, const primitive_call *c) {
    if (in_plan(s) || !s->b->target->warpgroups || !s->b->kernel->subgroups)
        fail(s, "test EK_WARPGROUPS, and declare teams of 32 lanes", "this kernel cannot call %s",
             c->function->name);
    s->used_workgroup = true;
}

static ir_node *address_in(specialiser *s, const primitive_call *c, uint32_t argument, ir_space space) {
    const value pointer = c->given.values[argument];
    ir_root *root = pointer.object ? pointer.object->root : NULL;
    if (!root || root->space != space)
        fail(s, "pass a pointer into one such array", "argument %u of %s must be in %s", argument + 1,
             c->function->name, space == IR_SHARED ? "shared memory" : "a buffer");
    return ir_address(s->b, root, pointer.node);
}

static value on_mbarrier(specialiser *s, const primitive_call *c) {
    require_warpgroups(s, c);
    ir_node *operands[2] = {0};
    for (int i = 0; i < ir_ops[c->detail].operands; i++)
        operands[i] = i ? c->given.values[i].node : address_in(s, c, 0, IR_SHARED);
    ir_in_place(s->b, (ir_op)c->detail, nothing, operands);
    return (value){0};
}

static value copy_in_bulk(specialiser *s, const primitive_call *c) {
    require_warpgroups(s, c);
    ir_node *operands[4] = {address_in(s, c, 0, IR_SHARED)};
    operands[1] = address_in(s, c, 1, IR_BUFFER);
    operands[2] = c->given.values[2].node;
    operands[3] = address_in(s, c, 3, IR_SHARED);
    ir_in_place(s->b, IR_BULK_COPY, nothing, operands);
    return (value){0};
}

/* ---- Products */

static uint32_t known_count(specialiser *s, value v, const char *what, uint32_t unit, uint32_t most) {
    const int64_t count = known_integer(s, v, what);
    if (count < unit || count % unit || count > most)
        fail(s, "see <ek_experimental.h>", "%s is %lld; it must be a multiple of %u, from %u to %u", what,
             (long long)count, unit, unit, most);
    return (uint32_t)count;
}

static value set_registers(specialiser *s, const primitive_call *c) {
    require_warpgroups(s, c);
    ir_node *count = ir_i32(s->b, known_count(s, c->given.values[0], "the number of registers", 8, 256));
    ir_in_place(s->b, (ir_op)c->detail, nothing, &count);
    return (value){0};
}

static const ast_type *pointee(const primitive_call *c, uint32_t argument) {
    return c->given.types[argument]->element;
}

static void load_vectors(specialiser *s, const primitive_call *c, uint32_t argument, uint32_t count,
                         ir_nodes *operands) {
    for (uint32_t i = 0; i < count; i++)
        LIST_PUSH(
            s->memory, *operands,
            load(s, pointer_at(s, c->given.values[argument], VECTOR_BYTES * i), pointee(c, argument)).node);
}

static ir_node *append_lists(specialiser *s, const primitive_call *c, ir_warpgroup_shape shape,
                             ir_nodes operands) {
    ir_node like = {.op = (ir_op)c->detail,
                    .type = vector,
                    .operands = operands.items,
                    .operand_count = (uint8_t)operands.count};
    like.warpgroup = shape;
    s->b->epoch++;
    return ir_append(s->b, ir_node_create(s->b, &like));
}

/* Appends the operation, and puts its parts into the array that is the first argument. */
static value assign_sums(specialiser *s, const primitive_call *c, ir_warpgroup_shape shape,
                         ir_nodes operands) {
    ir_node *whole = append_lists(s, c, shape, operands);
    for (uint32_t i = 0; i < shape.vectors; i++) {
        ir_node *part = ir_in_place(s->b, IR_PART, vector, &whole);
        part->index = i;
        store(s, pointer_at(s, c->given.values[0], VECTOR_BYTES * i), pointee(c, 0), number(part));
    }
    return (value){0};
}

/* For the columns in the second argument, which must be a multiple of `unit`. */
static uint8_t vectors_of(specialiser *s, const primitive_call *c, uint32_t unit) {
    return (uint8_t)(known_count(s, c->given.values[1], "the number of columns", unit, 8 * MOST_VECTORS) / 8);
}

static value start_product(specialiser *s, const primitive_call *c) {
    enum { SUMS, COLUMNS, ADDS, A, STEPS, B, DEPTH_STRIDE, COLUMN_STRIDE, TRANSPOSED };
    require_warpgroups(s, c);
    const value *given = c->given.values;
    const ir_warpgroup_shape shape = {
        .vectors = vectors_of(s, c, 8),
        .steps = (uint8_t)known_count(s, given[STEPS], "the number of steps", 1, MOST_STEPS),
        .adds = known_integer(s, given[ADDS], "whether it adds") != 0,
        .transposed = known_integer(s, given[TRANSPOSED], "whether B is transposed") != 0};
    ir_nodes operands = {0};
    LIST_PUSH(s->memory, operands, address_in(s, c, B, IR_SHARED));
    for (int i = DEPTH_STRIDE; i <= COLUMN_STRIDE; i++)
        LIST_PUSH(
            s->memory, operands,
            ir_i32(s->b, known_count(s, given[i], "a stride", VECTOR_BYTES, MOST_STRIDE - VECTOR_BYTES)));
    load_vectors(s, c, A, shape.steps, &operands);
    if (shape.adds) load_vectors(s, c, SUMS, shape.vectors, &operands);
    return assign_sums(s, c, shape, operands);
}

static value wait_for_product(specialiser *s, const primitive_call *c) {
    require_warpgroups(s, c);
    const ir_warpgroup_shape shape = {.vectors = vectors_of(s, c, 8)};
    ir_nodes operands = {0};
    LIST_PUSH(s->memory, operands,
              ir_i32(s->b, (uint32_t)known_integer(s, c->given.values[2], "the number of pending products")));
    load_vectors(s, c, 0, shape.vectors, &operands);
    return assign_sums(s, c, shape, operands);
}

static void require_shared_products(specialiser *s, const primitive_call *c) {
    if (in_plan(s) || !s->b->target->shared_products || !s->b->kernel->subgroups)
        fail(s, "test EK_SHARED_PRODUCTS, and declare teams of 32 lanes", "this kernel cannot call %s",
             c->function->name);
    s->used_workgroup = true;
}

static value multiply_in_shared(specialiser *s, const primitive_call *c) {
    enum { SUMS, COLUMNS, A, B };
    require_shared_products(s, c);
    const ir_warpgroup_shape shape = {.vectors = vectors_of(s, c, 16)};
    ir_nodes operands = {0};
    for (uint32_t i = A; i <= B; i++)
        LIST_PUSH(s->memory, operands, address_in(s, c, i, IR_SHARED));
    load_vectors(s, c, SUMS, shape.vectors, &operands);
    return assign_sums(s, c, shape, operands);
}

static value store_sums(specialiser *s, const primitive_call *c) {
    require_shared_products(s, c);
    const ir_warpgroup_shape shape = {.vectors = 2};
    ir_nodes operands = {0};
    LIST_PUSH(s->memory, operands, address_in(s, c, 0, IR_SHARED));
    load_vectors(s, c, 1, shape.vectors, &operands);
    append_lists(s, c, shape, operands);
    return (value){0};
}

const primitive warpgroup_primitives[] = {
    {"ek_shared_multiply_add", multiply_in_shared, IR_SHARED_PRODUCT},
    {"ek_store_sums", store_sums, IR_STORE_SUMS},
    {"ek_mbarrier_init", on_mbarrier, IR_MBARRIER_INIT},
    {"ek_mbarrier_arrive", on_mbarrier, IR_MBARRIER_ARRIVE},
    {"ek_mbarrier_wait", on_mbarrier, IR_MBARRIER_WAIT},
    {"ek_fence_async_proxy", on_mbarrier, IR_PROXY_FENCE},
    {"ek_copy_bulk", copy_in_bulk, 0},
    {"ek_claim_registers", set_registers, IR_CLAIM_REGISTERS},
    {"ek_release_registers", set_registers, IR_RELEASE_REGISTERS},
    {"ek_warpgroup_start", start_product, IR_WARPGROUP_START},
    {"ek_warpgroup_wait", wait_for_product, IR_WARPGROUP_WAIT},
    {NULL, NULL, 0},
};
