/* The passes, on IR that is made directly with the builder. */
#include "codegen/ir/builder.h"
#include "codegen/passes/passes.h"
#include "tests/support/testing.h"

static const ir_type word = {IR_I32, 1}, truth = {IR_BOOL, 1}, nothing = {IR_VOID, 1};

/* A kernel of two teams, with a buffer and some leaves to start from. */
typedef struct {
    ir_builder *b;
    ir_root *out;
    ir_node *n, *team, *lane, *zero;
} sketch;

static sketch begin(void) {
    static const target_facts facts = {.team_width = 32, .subgroups = true, .vector_lanes = 4};
    ir_builder *b = ir_builder_create(test_memory(), IR_BUILD_KERNEL, &facts);
    b->kernel->name = "sketch";
    b->kernel->lanes = ir_i32(b, 64);
    b->kernel->team_width = 32;
    b->kernel->subgroups = true;
    return (sketch){b,
                    ir_root_create(b, IR_BUFFER, "out", NULL),
                    ir_leaf(b, IR_SCALAR, IR_I32, 0, 0),
                    ir_leaf(b, IR_TEAM_ID, IR_I32, 0, 0),
                    ir_leaf(b, IR_LANE, IR_I32, 0, 0),
                    ir_i32(b, 0)};
}

static ir_node *load(sketch s, ir_root *root, ir_node *offset) {
    return ir_load(s.b, root, offset, word, 4, 4);
}

static void store(sketch s, ir_root *root, ir_node *value) {
    ir_store(s.b, root, s.zero, value, 4, 4);
}

static ir_node *below(sketch s, ir_node *x, ir_node *y) {
    return ir_binary(s.b, IR_ULT, x, y);
}

/* Enters the body of a loop whose first carried value counts from 0 to `limit`. */
static ir_node *count_to(sketch s, ir_node *limit) {
    ir_node *loop = ir_loop_begin(s.b), *counter = ir_loop_carry(s.b, loop, s.zero);
    ir_loop_body(s.b, loop, below(s, counter, limit));
    counter->operands[1] = ir_with(s.b, IR_ADD, counter, 1);
    return loop;
}

/* A carried value that is added once the body has been entered. */
static ir_node *carry(sketch s, ir_node *loop) {
    ir_node *carried = ir_loop_carry(s.b, loop, s.zero);
    carried->block = &loop->control->blocks[0];
    return carried;
}

static void end_if(sketch s, ir_node *branch) {
    ir_if_else(s.b, branch);
    ir_if_end(s.b, branch);
}

/* A phi: a uniform load if the condition holds, else 0. */
static ir_node *load_if(sketch s, ir_node *condition) {
    ir_node *branch = ir_if_begin(s.b, condition), *loaded = load(s, s.out, s.zero);
    end_if(s, branch);
    return ir_if_merge(s.b, branch, loaded, s.zero);
}

static const char *verdict(sketch s) {
    const char *fault = ir_verify(s.b->kernel, test_memory());
    return fault ? fault : "sound";
}

static const char *pruned(sketch s) {
    text out = {.memory = test_memory()};
    ir_prune(s.b->kernel, test_memory());
    assert_string_equal(verdict(s), "sound");
    ir_print(&out, s.b->kernel);
    return out.chars;
}

static ir_divergence analyse(sketch s) {
    ir_find_uniformity(s.b->kernel, test_memory());
    return ir_find_divergence(s.b->kernel);
}

/* ---- Pruning, and the text form */

static void drops_values_that_only_feed_each_other(void **state) {
    (void)state;
    const sketch s = begin();
    ir_node *loop = count_to(s, s.n), *total = carry(s, loop), *ping = carry(s, loop), *pong = carry(s, loop);
    total->name = "total";
    total->operands[1] = ir_binary(s.b, IR_XOR, total, s.lane);
    ping->operands[1] = load(s, s.out, pong);
    pong->operands[1] = ping;
    ir_loop_end(s.b, loop, true);
    ir_loop_result(s.b, loop, ping);
    store(s, s.out, ir_loop_result(s.b, loop, total));
    const char *expected = "kernel sketch lanes 64 team_width 32 subgroups {\n"
                           "  buffer @0.out binding 0\n"
                           "  loop {\n"
                           "    %1: i32 = carried 0, %2\n"
                           "    %3.total: i32 = carried 0, %4\n"
                           "    %5: bool = ult %1, scalar.0\n"
                           "  } while %5 {\n"
                           "    %2: i32 = add %1, 1\n"
                           "    %4: i32 = xor %3.total, lane\n"
                           "  }\n"
                           "  %6: i32 = result %3.total\n"
                           "  store.4 @0.out 0, %6\n"
                           "}\n";
    for (int run = 0; run < 2; run++) {
        assert_string_equal(pruned(s), expected);
        assert_int_equal(total->uses, 2);
        assert_true(s.out->written && !s.out->read);
    }
}

static void drops_memory_that_nothing_reads(void **state) {
    (void)state;
    const sketch s = begin();
    ir_root *first = ir_root_create(s.b, IR_SHARED, "first", ir_i32(s.b, 64));
    ir_root *second = ir_root_create(s.b, IR_PRIVATE, "second", ir_i32(s.b, 64));
    ir_root *kept = ir_root_create(s.b, IR_SHARED, "kept", ir_i32(s.b, 64));
    ir_root_create(s.b, IR_BUFFER, "untouched", NULL);
    ir_table(s.b, "table", (const uint8_t *)"abcd", 4);
    ir_node *loop = count_to(s, s.n), *branch = ir_if_begin(s.b, below(s, s.lane, s.n));
    store(s, first, s.n);
    store(s, second, load(s, first, s.lane));
    end_if(s, branch);
    ir_loop_end(s.b, loop, true);
    ir_store(s.b, kept, s.zero, ir_splat(s.b, s.n, 4), 16, 16);
    ir_atomic_update(s.b, IR_ATOMIC_MAX, s.out, s.zero, load(s, kept, s.lane));
    assert_string_equal(pruned(s), "kernel sketch lanes 64 team_width 32 subgroups {\n"
                                   "  buffer @0.out binding 0\n"
                                   "  shared @1.kept bytes 64\n"
                                   "  buffer @2.untouched binding 0\n"
                                   "  %1: i32x4 = compose scalar.0, scalar.0, scalar.0, scalar.0\n"
                                   "  store.16 @1.kept 0, %1\n"
                                   "  %2: i32 = load.4 @1.kept lane\n"
                                   "  %3: i32 = atomic.max @0.out 0, %2\n"
                                   "}\n");
    assert_int_equal(kept->access_widths, 16 | 4);
    assert_true(s.out->atomic && s.out->written && !s.out->read);
}

/* ---- Uniformity */

static void a_phi_varies_with_its_condition(void **state) {
    (void)state;
    const sketch s = begin();
    const ir_node *by_lane = load_if(s, below(s, s.lane, s.n)), *by_team = load_if(s, below(s, s.team, s.n));
    const ir_node *uniform = load_if(s, below(s, s.n, ir_i32(s.b, 7)));
    analyse(s);
    assert_int_equal(by_lane->uniformity, IR_PER_LANE);
    assert_int_equal(by_lane->operands[0]->uniformity, IR_PER_WORKGROUP);
    assert_int_equal(by_lane->operands[0]->block->uniformity, IR_PER_LANE);
    assert_int_equal(by_team->uniformity, IR_PER_TEAM);
    assert_int_equal(uniform->uniformity, IR_PER_WORKGROUP);
}

static void a_result_varies_with_the_trip_count(void **state) {
    (void)state;
    const sketch s = begin();
    ir_node *loop = count_to(s, s.lane), *counter = loop->control->carried.items[0];
    ir_loop_end(s.b, loop, true);
    const ir_node *result = ir_loop_result(s.b, loop, counter);
    analyse(s);
    assert_int_equal(counter->uniformity, IR_PER_WORKGROUP);
    assert_int_equal(loop->control->blocks[0].uniformity, IR_PER_LANE);
    assert_int_equal(result->uniformity, IR_PER_LANE);
}

/* Each takes the next one's value, so a method that swept the whole kernel would sweep it once for each. */
static void variation_travels_down_a_long_chain(void **state) {
    (void)state;
    const sketch s = begin();
    ir_node *loop = count_to(s, s.n), *first = carry(s, loop), *last = first;
    for (int i = 0; i < 100000; i++)
        last = last->operands[1] = carry(s, loop);
    last->operands[1] = s.lane;
    ir_loop_end(s.b, loop, true);
    store(s, s.out, ir_loop_result(s.b, loop, first));
    pruned(s);
    analyse(s);
    assert_int_equal(loop->control->carried.count, 100002);
    assert_int_equal(first->uniformity, IR_PER_LANE);
}

static void team_operations_agree_within_a_team(void **state) {
    (void)state;
    const sketch s = begin();
    ir_node *vote = below(s, s.lane, s.n);
    const ir_node *by_team[] = {
        ir_collective(s.b, IR_SHUFFLE, word, s.lane, s.n), ir_collective(s.b, IR_BALLOT, word, vote, NULL),
        ir_collective(s.b, IR_ANY, truth, vote, NULL),
        ir_collective(s.b, IR_TEAM_UNIFORM, word, s.lane, NULL), load(s, s.out, s.team)};
    const ir_node *by_lane[] = {ir_collective(s.b, IR_SHUFFLE, word, s.lane, s.lane),
                                ir_collective(s.b, IR_SHUFFLE_XOR, word, s.lane, s.n),
                                ir_atomic_update(s.b, IR_ATOMIC_ADD, s.out, s.zero, s.n),
                                load(s, ir_root_create(s.b, IR_PRIVATE, "own", ir_i32(s.b, 4)), s.zero)};
    for (int one_team = 0; one_team < 2; one_team++) {
        s.b->kernel->one_team = one_team;
        analyse(s);
        for (size_t i = 0; i < COUNT_OF(by_team); i++)
            assert_int_equal(by_team[i]->uniformity, one_team ? IR_PER_WORKGROUP : IR_PER_TEAM);
        for (size_t i = 0; i < COUNT_OF(by_lane); i++)
            assert_int_equal(by_lane[i]->uniformity, IR_PER_LANE);
    }
}

static void finds_the_branch_that_parts_the_lanes(void **state) {
    (void)state;
    const sketch s = begin();
    ir_node *by_team = count_to(s, s.team), *uniform = count_to(s, s.n);
    ir_node *barrier = ir_collective(s.b, IR_TEAM_BARRIER, nothing, NULL, NULL);
    ir_loop_end(s.b, uniform, true);
    ir_loop_end(s.b, by_team, true);
    assert_null(analyse(s).operation);

    barrier->op = IR_BARRIER;
    assert_ptr_equal(analyse(s).operation, barrier);
    assert_ptr_equal(analyse(s).branch, by_team);
    s.b->kernel->one_team = true;
    assert_null(analyse(s).operation);

    ir_node *by_lane = ir_if_begin(s.b, below(s, s.lane, s.n));
    const ir_node *shuffle = ir_collective(s.b, IR_SHUFFLE, word, s.lane, s.zero);
    end_if(s, by_lane);
    assert_ptr_equal(analyse(s).operation, shuffle);
    assert_ptr_equal(analyse(s).branch, by_lane);
}

/* ---- The verifier */

/* Changes one field of a sound kernel, expects the message, and puts the field back. */
#define EXPECT_FAULT(s, field, value, message)                                                               \
    do {                                                                                                     \
        const __typeof__(field) before = field;                                                              \
        field = value;                                                                                       \
        assert_contains(verdict(s), message);                                                                \
        field = before;                                                                                      \
        assert_string_equal(verdict(s), "sound");                                                            \
    } while (0)

static void names_the_broken_rule(void **state) {
    (void)state;
    const sketch s = begin();
    ir_node *phi = load_if(s, below(s, s.lane, s.n)), *loaded = phi->operands[0];
    ir_node *loop = count_to(s, s.n), *counter = loop->control->carried.items[0];
    ir_loop_end(s.b, loop, true);
    ir_node *result = ir_loop_result(s.b, loop, counter), *shifted = ir_binary(s.b, IR_SHL, phi, result);
    ir_collective(s.b, IR_SHUFFLE, word, shifted, s.zero);

    EXPECT_FAULT(s, shifted->operands[0], loaded, "is not visible");
    EXPECT_FAULT(s, shifted->operands[0], counter, "is not visible");
    EXPECT_FAULT(s, shifted->operands[0], shifted, "is not visible");
    EXPECT_FAULT(s, phi->operands[1], loaded, "(phi): its operand");
    EXPECT_FAULT(s, result->operands[0], counter->operands[1], "(result): its operand");
    EXPECT_FAULT(s, counter->operands[0], counter, "(carried): its operand");
    EXPECT_FAULT(s, shifted->operands[1], ir_i32(s.b, 32), "its count is 32 or more");
    EXPECT_FAULT(s, shifted->operands[1], ir_real(s.b, IR_F32, 1), "an operand's type is wrong");
    EXPECT_FAULT(s, shifted->operands[1], NULL, "an operand is missing");
    EXPECT_FAULT(s, shifted->type.scalar, IR_I64, "its type is wrong");
    EXPECT_FAULT(s, shifted->op, IR_SREM, "it belongs in a plan");
    EXPECT_FAULT(s, shifted->id, phi->id, "its id is taken");
    EXPECT_FAULT(s, loaded->access_bytes, 8, "its width does not fit its type");
    EXPECT_FAULT(s, s.b->kernel->roots.count, 0, "its root is not the kernel's");
    EXPECT_FAULT(s, s.b->kernel->subgroups, false, "teams are not subgroups");
    EXPECT_FAULT(s, s.b->kernel->lanes, s.n, "the number of lanes is not a static i32");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(drops_values_that_only_feed_each_other),
        cmocka_unit_test(drops_memory_that_nothing_reads),
        cmocka_unit_test(a_phi_varies_with_its_condition),
        cmocka_unit_test(a_result_varies_with_the_trip_count),
        cmocka_unit_test(variation_travels_down_a_long_chain),
        cmocka_unit_test(team_operations_agree_within_a_team),
        cmocka_unit_test(finds_the_branch_that_parts_the_lanes),
        cmocka_unit_test(names_the_broken_rule),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
