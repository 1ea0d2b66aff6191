/* Checks that a finished kernel keeps the IR's rules: what is visible where, and each operation's types.
 * Each check returns the rule that is broken, or null. */
#include "codegen/passes/passes.h"
#include "codegen/passes/walk.h"

#include <string.h>

/* An operation's result and then its operands, a letter each. Plans' operations have no entry.
 *
 *   v  nothing           b  a truth value     w  one i32        r  one f32
 *   i  i32, or f: f32, with as many elements as the result      n  a scalar or vector of either
 *   l  as i, or a truth value                 s  one i32 or truth value
 *   a  any value         =  the type of the result              <  the type of the operand before */
static const char *const signatures[IR_OP_COUNT] = {
    [IR_CONST] = "a",
    [IR_SPEC] = "w",
    [IR_SCALAR] = "n",
    [IR_BASE] = "w",
    [IR_GROUP_ID] = "w",
    [IR_GROUP_COUNT] = "w",
    [IR_LOCAL_ID] = "w",
    [IR_TEAM_ID] = "w",
    [IR_LANE] = "w",
    [IR_ADD] = "iii",
    [IR_SUB] = "iii",
    [IR_MUL] = "iii",
    [IR_UDIV] = "iii",
    [IR_UREM] = "iii",
    [IR_SDIV] = "iii",
    [IR_SHL] = "iii",
    [IR_USHR] = "iii",
    [IR_SSHR] = "iii",
    [IR_AND] = "l==",
    [IR_OR] = "l==",
    [IR_XOR] = "l==",
    [IR_NOT] = "bb",
    [IR_AND_XOR] = "iiii",
    [IR_FUNNEL] = "iiii",
    [IR_COUNT_ONES] = "ii",
    [IR_LEADING_ZEROS] = "ii",
    [IR_EQ] = "bs<",
    [IR_NE] = "bs<",
    [IR_ULT] = "bww",
    [IR_ULE] = "bww",
    [IR_SLT] = "bww",
    [IR_SLE] = "bww",
    [IR_FADD] = "fff",
    [IR_FSUB] = "fff",
    [IR_FMUL] = "fff",
    [IR_FDIV] = "fff",
    [IR_FMIN] = "fff",
    [IR_FMAX] = "fff",
    [IR_FMA] = "ffff",
    [IR_FNEG] = "ff",
    [IR_FABS] = "ff",
    [IR_SQRT] = "ff",
    [IR_FLOOR] = "ff",
    [IR_CEIL] = "ff",
    [IR_TRUNC] = "ff",
    [IR_RINT] = "ff",
    [IR_EXP2] = "ff",
    [IR_LOG2] = "ff",
    [IR_RECIPROCAL] = "ff",
    [IR_SIN] = "ff",
    [IR_COS] = "ff",
    [IR_FEQ] = "brr",
    [IR_FLT] = "brr",
    [IR_FLE] = "brr",
    [IR_S2F] = "fi",
    [IR_U2F] = "fi",
    [IR_F2S] = "if",
    [IR_F2U] = "if",
    [IR_BITCAST] = "nn",
    [IR_WIDEN_HALF] = "fi",
    [IR_SELECT] = "ab==",
    [IR_COMPOSE] = "nn<<<<<<<<<<<<<<<",
    [IR_EXTRACT] = "nn",
    [IR_LOAD] = "nw",
    [IR_STORE] = "vwn",
    [IR_ATOMIC] = "www",
    [IR_BARRIER] = "v",
    [IR_TEAM_BARRIER] = "v",
    [IR_NAMED_BARRIER] = "vww",
    [IR_SHUFFLE] = "a=w",
    [IR_SHUFFLE_XOR] = "a=w",
    [IR_BALLOT] = "wb",
    [IR_ANY] = "bb",
    [IR_TEAM_UNIFORM] = "a=",
    [IR_IF] = "vb",
    [IR_PHI] = "a==",
    [IR_LOOP] = "vb",
    [IR_CARRIED] = "a==",
    [IR_RESULT] = "a=",
    [IR_PICK_BYTES] = "wwww",
    [IR_PACK_HALVES] = "wrr",
    [IR_HALVES_MUL] = "www",
    [IR_HALVES_SUB] = "www",
    [IR_HALVES_FMA] = "wwww",
    [IR_HALVES_OF_E4M3] = "ww",
    [IR_BYTES_DOT] = "wwww",
    [IR_ADDRESS] = "nw",
    [IR_COPY] = "vwn",
    [IR_COPY_COMMIT] = "v",
    [IR_COPY_WAIT] = "vw",
    [IR_MBARRIER_INIT] = "vnw",
    [IR_MBARRIER_ARRIVE] = "vn",
    [IR_MBARRIER_WAIT] = "vnw",
    [IR_CLAIM_REGISTERS] = "vi",
    [IR_RELEASE_REGISTERS] = "vi",
    [IR_PROXY_FENCE] = "v",
    [IR_BULK_COPY] = "vnnwn",
    [IR_WARPGROUP_START] = "fnww",
    [IR_WARPGROUP_WAIT] = "fw",
    [IR_SHARED_PRODUCT] = "fnn",
    [IR_STORE_SUMS] = "fn",
    [IR_PART] = "f=",
    [IR_ALLOW_NEXT] = "v",
    [IR_AWAIT_PREVIOUS] = "v",
    [IR_MATRIX] = "finf",
    [IR_MULTIPLY_ADD] = "ffff",
    [IR_LARGER] = "fff",
    [IR_PERMUTE] = "ffi",
    [IR_BLEND] = "fiff",
    [IR_PAIR_SUMS] = "fff",
    [IR_HALF_SUMS] = "fff",
    [IR_WIDEN_BYTES] = "in",
    [IR_WIDEN_SIGNED_BYTES] = "in",
    [IR_WIDEN_SHORTS] = "in",
    [IR_WIDEN_HALVES] = "fn",
    [IR_SPLAT_HALF] = "fw",
    [IR_LOW_HALVES] = "fi",
    [IR_JOIN] = "inn",
    [IR_ZIP_LOW] = "iii",
    [IR_ZIP_HIGH] = "iii",
    [IR_LOOKUP_BYTES] = "iii",
    [IR_LOOKUP_128] = "iiii",
    [IR_BLEND_BYTES] = "iiii",
    [IR_PICK_FIELDS] = "iii",
    [IR_EVEN_FOURS] = "iii",
    [IR_ODD_FOURS] = "iii",
    [IR_SLT_MASK] = "iii",
    [IR_FLT_MASK] = "iff",
    [IR_FLE_MASK] = "iff",
    [IR_SMALL_DOT] = "iiii",
    [IR_UNSIGNED_DOT] = "iiii",
    [IR_PRINT] = "vwwwwwwww",
    [IR_PREFETCH] = "vw",
};

typedef struct {
    const ir_kernel *kernel;
    arena *memory;
    const ir_node **defined; /* by id */
    bool *visible;           /* by id */
    const char *fault;       /* the first */
} verifier;

/* ---- Types */

static bool is_one(ir_type type, ir_scalar scalar) {
    return type.scalar == scalar && type.lanes == 1;
}

static bool is_number(ir_type type) {
    return (type.scalar == IR_I32 || type.scalar == IR_F32) &&
           (type.lanes == 1 || type.lanes == 2 || type.lanes == 4 || ir_is_wide(type));
}

static bool matches(char letter, ir_type type, ir_type result, ir_type before) {
    const bool like_result = is_number(type) && type.lanes == result.lanes;
    switch (letter) {
    case 'v': return type.scalar == IR_VOID;
    case 'b': return is_one(type, IR_BOOL);
    case 'w': return is_one(type, IR_I32);
    case 'r': return is_one(type, IR_F32);
    case 'i': return like_result && type.scalar == IR_I32;
    case 'f': return like_result && type.scalar == IR_F32;
    case 'n': return is_number(type);
    case 'l': return is_one(type, IR_BOOL) || (like_result && type.scalar == IR_I32);
    case 's': return is_one(type, IR_BOOL) || is_one(type, IR_I32);
    case 'a': return is_one(type, IR_BOOL) || is_number(type);
    case '=': return ir_same_type(type, result);
    default: return ir_same_type(type, before);
    }
}

/* The letter for operand i. A warpgroup's lists, of A and then of the sums, follow its signature. */
static char letter_of(const ir_node *node, const char *signature, int i) {
    const int listed = i + 1 - (int)strlen(signature);
    if (listed < 0) return signature[1 + i];
    return listed < node->warpgroup.steps ? 'i' : 'f';
}

static int count_operands(const ir_node *node, const char *signature) {
    const int count = ir_ops[node->op].operands;
    if (count != IR_LISTS) return count < 0 ? node->type.lanes : count;
    const bool has_sums = node->op != IR_WARPGROUP_START || node->warpgroup.adds;
    return (int)strlen(signature) - 1 + node->warpgroup.steps + (has_sums ? node->warpgroup.vectors : 0);
}

static const char *check_types(const ir_node *node) {
    const char *signature = signatures[node->op];
    if (!signature) return "it belongs in a plan";
    if (!matches(signature[0], node->type, node->type, node->type)) return "its type is wrong";
    const int count = count_operands(node, signature);
    if (node->operand_count != count) return "it has the wrong number of operands";
    ir_type before = node->type;
    for (int i = 0; i < count; i++) {
        if (!node->operands[i]) return "an operand is missing";
        if (!matches(letter_of(node, signature, i), node->operands[i]->type, node->type, before))
            return "an operand's type is wrong";
        before = node->operands[i]->type;
    }
    return NULL;
}

/* ---- What signatures cannot say */

static const char *check_access(const verifier *v, const ir_node *node) {
    if (!node->root || ir_root_index(v->kernel, node->root) == v->kernel->roots.count)
        return "its root is not the kernel's";
    const ir_type type = ir_is_store(node) ? node->operands[1]->type : node->type;
    const uint32_t bytes = node->access_bytes;
    const bool narrow = (bytes == 1 || bytes == 2) && is_one(type, IR_I32) && node->op != IR_ATOMIC;
    if (!narrow && bytes != 4U * type.lanes) return "its width does not fit its type";
    if (!ir_is_load(node) && node->root->data) return "it writes a table";
    if (ir_is_store(node) && (node->op == IR_COPY) != (node->operands[1]->op == IR_ADDRESS))
        return "only copies take sources, and all of them do";
    if (node->op != IR_ATOMIC) return NULL;
    if (node->root->space == IR_PRIVATE) return "it is on private memory";
    return node->index > IR_ATOMIC_EXCHANGE ? "it is of no known kind" : NULL;
}

static const char *unless(bool holds, const char *rule) {
    return holds ? NULL : rule;
}

static const char *check_operation(const verifier *v, const ir_node *node) {
    const ir_type type = node->type;
    const ir_type first = node->operand_count ? node->operands[0]->type : type;
    if (ir_is_access(node)) return check_access(v, node);
    switch (node->op) {
    case IR_CONST:
        return unless(type.lanes == 1 && node->bits <= (type.scalar == IR_BOOL ? 1 : UINT32_MAX),
                      "its bits do not fit a scalar of its type");
    case IR_BASE: return unless(node->root && node->root->space == IR_BUFFER, "its root is no buffer");
    case IR_GROUP_ID:
    case IR_GROUP_COUNT: return unless(node->index < 3, "there is no such axis");
    case IR_UDIV:
    case IR_UREM:
    case IR_SDIV: return unless(!ir_equals(node->operands[1], 0), "it divides by 0");
    case IR_SHL:
    case IR_USHR:
    case IR_SSHR:
    case IR_FUNNEL: {
        const ir_node *count = node->operands[node->operand_count - 1];
        return unless(!ir_is_const(count) || count->bits < 32, "its count is 32 or more");
    }
    case IR_BITCAST:
        return unless(first.scalar != type.scalar && first.lanes == type.lanes, "its types do not pair up");
    case IR_COMPOSE: return unless(type.lanes > 1 && is_one(first, type.scalar), "its elements do not fit");
    case IR_EXTRACT:
        return unless(is_one(type, first.scalar) && first.lanes > 1 && node->index < first.lanes,
                      "there is no such element");
    case IR_PICK_BYTES: return unless(ir_is_const(node->operands[2]), "its selector is not a constant");
    case IR_COPY_WAIT: return unless(node->operands[0]->is_static, "its count is not static");
    case IR_PART:
        return unless(ir_ops[node->operands[0]->op].operands == IR_LISTS &&
                          node->index < node->operands[0]->warpgroup.vectors,
                      "there is no such part");
    case IR_MATRIX:
    case IR_SHUFFLE:
    case IR_SHUFFLE_XOR:
    case IR_BALLOT:
    case IR_ANY: return unless(v->kernel->subgroups, "teams are not subgroups");
    default: return NULL;
    }
}

static const char *check_node(const verifier *v, const ir_node *node) {
    if (node->id >= v->kernel->node_count) return "its id is not below the node count";
    if (v->defined[node->id]) return "its id is taken, or it is listed twice";
    if ((node->op == IR_IF || node->op == IR_LOOP) != (node->control != NULL))
        return "only ifs and loops have blocks, and all of them do";
    if (node->zeros & node->ones) return "a bit is known to be both 0 and 1";
    const char *rule = check_types(node);
    return rule ? rule : check_operation(v, node);
}

/* ---- Visibility */

static void report(verifier *v, const ir_node *node, const char *rule) {
    if (!rule || v->fault) return;
    const source_location at = node->at;
    const char *where = at.file ? arena_printf(v->memory, " at %s:%u", at.file->path, at.line) : "";
    v->fault = arena_printf(v->memory, "%%%u (%s)%s: %s", node->id, ir_ops[node->op].name, where, rule);
}

/* False once anything is wrong, since the walk could not trust what it meets next. */
static bool define(verifier *v, const ir_node *node) {
    if (!v->fault) report(v, node, check_node(v, node));
    if (v->fault) return false;
    v->defined[node->id] = node;
    return true;
}

static bool is_visible(const verifier *v, const ir_node *node) {
    return node->id < v->kernel->node_count && v->defined[node->id] == node && v->visible[node->id];
}

static void check_blockless(verifier *v, const ir_node *node) {
    if (is_visible(v, node) || !define(v, node)) return;
    if (!ir_op_is(node->op, IR_PURE) || (node->operand_count && !node->is_static))
        report(v, node, "it has no block, yet is neither a leaf nor static");
    for (uint32_t i = 0; i < node->operand_count; i++) {
        const ir_node *operand = node->operands[i];
        if (operand->block || !(operand->is_static || ir_is_const(operand) || operand->op == IR_SPEC))
            report(v, node, "it is static, and an operand is not");
        check_blockless(v, operand);
    }
    v->visible[node->id] = true;
}

static void check_use(verifier *v, const ir_node *user, uint32_t operand) {
    if (v->fault) return;
    const ir_node *used = user->operands[operand];
    if (!used->block)
        check_blockless(v, used);
    else if (!is_visible(v, used))
        report(v, user, arena_printf(v->memory, "its operand %%%u is not visible", used->id));
}

static void check_uses(verifier *v, const ir_nodes *users, uint32_t operand) {
    for (uint32_t i = 0; i < users->count; i++)
        check_use(v, users->items[i], operand);
}

static void set_visible(verifier *v, const ir_nodes *nodes, bool visible) {
    for (uint32_t i = 0; i < nodes->count && !v->fault; i++) {
        const ir_node *node = nodes->items[i];
        v->visible[node->id] = visible;
        if (node->control) set_visible(v, &node->control->results, visible);
    }
}

static void define_assigned(verifier *v, const ir_nodes *nodes, ir_op op) {
    for (uint32_t i = 0; i < nodes->count; i++) {
        const ir_node *node = nodes->items[i];
        report(v, node, unless(node->op == op, "it is in the wrong list"));
        report(v, node, unless(node->block != NULL, "it has no block"));
        define(v, node);
    }
}

static void check_block(verifier *v, const ir_block *block);

static void check_if(verifier *v, const ir_node *node) {
    const ir_control *control = node->control;
    report(v, node, unless(!control->carried.count, "only loops carry values"));
    check_use(v, node, 0);
    define_assigned(v, &control->results, IR_PHI);
    for (uint32_t arm = 0; arm < 2; arm++) {
        check_block(v, &control->blocks[arm]);
        check_uses(v, &control->results, arm);
        set_visible(v, &control->blocks[arm].nodes, false);
    }
}

static void check_loop(verifier *v, const ir_node *node) {
    const ir_control *control = node->control;
    define_assigned(v, &control->carried, IR_CARRIED);
    define_assigned(v, &control->results, IR_RESULT);
    check_uses(v, &control->carried, 0);
    set_visible(v, &control->carried, true);
    check_block(v, &control->blocks[0]);
    check_use(v, node, 0);
    check_uses(v, &control->results, 0);
    check_block(v, &control->blocks[1]);
    check_uses(v, &control->carried, 1);
    set_visible(v, &control->carried, false);
    set_visible(v, &control->blocks[0].nodes, false);
    set_visible(v, &control->blocks[1].nodes, false);
}

/* Leaves the block's values visible, for its owner to take. */
static void check_block(verifier *v, const ir_block *block) {
    for (uint32_t i = 0; i < block->nodes.count; i++) {
        const ir_node *node = block->nodes.items[i];
        report(v, node, unless(node->block == block, "it is listed in a block that is not its own"));
        report(v, node, unless(!ir_is_assigned(node), "it belongs to an if or a loop, not in a block"));
        if (!define(v, node)) return;
        if (node->op == IR_IF) check_if(v, node);
        if (node->op == IR_LOOP) check_loop(v, node);
        for (uint32_t j = 0; !node->control && j < node->operand_count; j++)
            check_use(v, node, j);
        v->visible[node->id] = true;
        if (node->control) set_visible(v, &node->control->results, true);
    }
}

static void check_size(verifier *v, const ir_node *size, const char *what) {
    if (v->fault) return;
    if (size && !size->block && is_one(size->type, IR_I32) &&
        (size->is_static || ir_is_const(size) || size->op == IR_SPEC))
        check_blockless(v, size);
    else
        v->fault = arena_printf(v->memory, "%s is not a static i32", what);
}

const char *ir_verify(const ir_kernel *kernel, arena *scratch) {
    verifier v = {.kernel = kernel,
                  .memory = scratch,
                  .defined = ARENA_ARRAY(scratch, const ir_node *, kernel->node_count),
                  .visible = ARENA_ARRAY(scratch, bool, kernel->node_count)};
    check_size(&v, kernel->lanes, "the number of lanes");
    if (kernel->shared_bytes) check_size(&v, kernel->shared_bytes, "the size of shared memory");
    for (uint32_t i = 0; i < kernel->roots.count; i++) {
        const ir_root *root = kernel->roots.items[i];
        if (root->space != IR_BUFFER) check_size(&v, root->bytes, "a root's size");
        if (root->offset) check_size(&v, root->offset, "a root's offset");
    }
    check_block(&v, &kernel->body);
    return v.fault;
}
