/* Runs the steps of format analysis, and says what stood in the way. */
#include "codegen/analysis/analysis.h"

/* The work grows with the square of this. */
enum { MAX_ANALYSED_VALUES = 1024 };

static const struct {
    const char *message, *advice;
} obstacles[] = {
    [OBSTACLE_BLOCK_SIZE] = {"a block has more than 1024 values", "split it into smaller blocks"},
    [OBSTACLE_COST] =
        {"this decoder takes too long to analyse",
         "compute value i alone, rather than the whole block, and put costly levels in a table"},
    [OBSTACLE_CONTROL] =
        {"this is not a plain expression of the block: it loops or indexes by the block's contents",
         "loop a fixed number of times, and index only `static const` tables or parameters "
         "by a code"},
    [OBSTACLE_CHOICE] = {"this expression chooses between different scales",
                         "write the choice as arithmetic, as in low + (high - low) * bit"},
    [OBSTACLE_GUARD] = {"this expression may hide a level that is not finite, which a scale of 0 would not",
                        "leave the test out, and have the encoder store codes of 0 in such a block"},
    [OBSTACLE_MIXTURE] = {"this expression mixes a scale and a code in a way that is not a sum of products",
                          "apply the function to the code alone, and multiply by the scale afterwards"},
    [OBSTACLE_SEVERAL_CODES] = {"this expression adds up codes that have different scales",
                                "give them one scale, as in d * (coarse[a] + fine[b]); an offset for each "
                                "channel is better taken off before encoding"},
    [OBSTACLE_NO_CODE] = {"this expression has no bits of its own",
                          "give each value a code that no other value decodes in the same way"},
    [OBSTACLE_TERMS] = {"this expression has too many terms",
                        "besides the code's term there is room for two, such as an offset and a constant "
                        "pattern times a scale"},
    [OBSTACLE_UNEVEN_TERMS] = {"this expression has more terms for some values than for others",
                               "use one formula for all, with a table of constants that is 0 where a term is "
                               "not wanted"},
    [OBSTACLE_ROUNDING] =
        {"this expression would round differently if it were multiplied out",
         "leave out large constants that cancel, and write the value as scale * level + offset"},
    [OBSTACLE_OUTSIDE] = {"this expression reads outside the block", "check its index"},
    [OBSTACLE_WIDE_CODE] = {"this expression reads more than 32 bits of the block for one value",
                            "convert what values share to a float by itself, and multiply by that"},
    [OBSTACLE_INDIRECT] = {"this expression reads a place in the block that depends on its contents",
                           "keep a codebook in a `static const` table or in the format's parameters, and "
                           "only its scale in the block"},
    [OBSTACLE_NOT_STORED] = {"this expression differs from value to value, and is not read from the block",
                             "move a factor for each channel into the basis, with EK_DIAGONAL"},
    [OBSTACLE_UNEVEN_CODES] = {"this expression reads more bits for some values than for others",
                               "repeat the pattern of widths every 8 values or fewer"},
    [OBSTACLE_UNEVEN_LEVELS] =
        {"this expression is not the same function of its code for every value",
         "give each value bits of its own and one table for all, and move a factor for "
         "each channel into the basis, with EK_DIAGONAL; one code may also decode up to 8 values"},
    [OBSTACLE_SCATTERED] = {"this expression takes a code's bits from too many places",
                            "store each code in at most four pieces"},
};

static bool is_authors(const format_analysis *a, source_location at) {
    return at.file && (!at.file->library || at.file == a->format->descriptor->at.file);
}

typedef struct {
    const format_analysis *a;
    const ir_node *wanted;
    bool *visited; /* by id */
    source_location found;
} location_search;

static bool leads_to_wanted(location_search *search, const ir_node *node) {
    if (search->visited[node->id]) return false;
    search->visited[node->id] = true;
    bool leads = node == search->wanted;
    for (uint32_t i = 0; !leads && i < node->operand_count; i++)
        leads = leads_to_wanted(search, node->operands[i]);
    if (leads && !search->found.file && is_authors(search->a, node->at)) search->found = node->at;
    return leads;
}

source_location authors_location(format_analysis *a, const ir_node *node) {
    if (!ir_is_const(node) && is_authors(a, node->at)) return node->at;
    location_search search = {a, node, ARENA_ARRAY(a->s->memory, bool, a->s->b->kernel->node_count), {0}};
    for (uint32_t i = 0; !ir_is_const(node) && i < a->format->stored; i++)
        if (leads_to_wanted(&search, a->values[i].decoded)) break;
    return search.found.file ? search.found : a->decoder_at;
}

static void set_obstacle(format_analysis *a, source_location at, obstacle_kind kind) {
    a->obstacle = (format_remark){at, obstacles[kind].message, obstacles[kind].advice};
}

void obstruct(format_analysis *a, const ir_node *node, obstacle_kind kind) {
    set_obstacle(a, authors_location(a, node), kind);
    diag_abort(a->s->diag);
}

static void compare_values(format_analysis *a) {
    a->one_scale = a->half_scales = a->wide_scales = true;
    for (uint32_t i = 0; i < a->format->stored; i++) {
        a->weighted |= a->values[i].weights[0] != a->values[0].weights[0];
        a->half_scales &= a->values[i].scales[0]->op == IR_WIDEN_HALF;
        a->one_scale &= a->values[i].scales[0] == a->values[0].scales[0];
        for (uint32_t t = 0; t <= MAX_TERMS; t++)
            a->wide_scales &= !a->values[i].scales[t] ||
                              can_replay_wide(a, a->values[i].scales[t], &(uint32_t){MAX_WIDENED_NODES});
    }
}

uint32_t longest_run(format_analysis *a) {
    uint32_t length = MAX_RUN_LENGTH;
    while (length && !find_runs(a, length)->count)
        length /= 2;
    return length;
}

typedef struct {
    format_analysis *a;
    reading how;
} attempt;

static void take_apart(void *context) {
    const attempt *t = context;
    format_analysis *a = t->a;
    find_terms(a, t->how);
    try_samples(a);
    a->visits = ARENA_ARRAY(a->s->memory, uint32_t, a->s->b->kernel->node_count);
    a->point_values = a->point_slots = a->books = 1;
    (t->how.points ? find_points : find_codes)(a);
    /* What a point's members share is best in its table, unless that makes the table too large. */
    if (t->how.own_sharers > 1 && a->code_bits > MAX_POINT_TABLE_BITS)
        obstruct(a, a->values->own, OBSTACLE_WIDE_CODE);
    compare_values(a);
    if (a->guard && !a->finite) obstruct(a, a->guard, OBSTACLE_GUARD);
    if (!(a->points ? longest_run(a) : find_runs(a, 1)->count))
        obstruct(a, a->values->own, OBSTACLE_SCATTERED);
}

static bool can_be_read(format_analysis *a, const format_analysis *fresh, reading how) {
    *a = *fresh;
    if (diag_try(a->s->diag, take_apart, &(attempt){a, how})) return true;
    if (!a->obstacle.message) diag_abort(a->s->diag);
    /* A sum that looks like a zero point may fit only as a term of its own. */
    return how.zero_points && a->zero_point &&
           can_be_read(a, fresh, (reading){false, how.points, how.own_sharers});
}

static void run_steps(void *context) {
    format_analysis *a = context;
    specialiser *s = a->s;
    const value block = unknown_memory(s, "block", a->format->bytes),
                params = unknown_memory(s, "params", a->format->params_bytes);
    a->block = block.object->root;
    a->params = params.object->root;
    a->decoder_at = format_member(s, a->format, "decode").function->at;
    if (a->format->stored > MAX_ANALYSED_VALUES) {
        set_obstacle(a, a->format->descriptor->at, OBSTACLE_BLOCK_SIZE);
        return;
    }
    a->values = ARENA_ARRAY(s->memory, analysed_value, a->format->stored);
    for (uint32_t i = 0; i < a->format->stored; i++)
        a->values[i].decoded = decode_value(s, a->format, block, i, params);
    raise_deferred(s);
    const format_analysis fresh = *a;
    if (can_be_read(a, &fresh, (reading){true, false, 1})) return;
    const format_remark first_obstacle = a->obstacle;
    if (can_be_read(a, &fresh, (reading){true, true, MAX_POINT_VALUES}) ||
        can_be_read(a, &fresh, (reading){true, true, 1}))
        return;
    a->obstacle = first_obstacle;
}

/* It stopped at something that only a kernel may do, or at a limit. The memory that this took is given back,
 * because a program may have many such formats. */
static void blame_specialiser(format_analysis *a) {
    const specialiser *s = a->s;
    if (s->b->work <= s->max_steps && !is_out_of_memory(s)) {
        set_obstacle(a, is_authors(a, s->b->at) ? s->b->at : a->decoder_at, OBSTACLE_CONTROL);
        return;
    }
    program *p = s->program;
    arena_release(s->memory);
    *a = (format_analysis){
        .format = a->format, .s = specialiser_for_expressions(p, p->memory), .decoder_at = a->decoder_at};
    set_obstacle(a, a->decoder_at, OBSTACLE_COST);
}

format_analysis *analyse_format(program *p, const format_info *format) {
    for (uint32_t i = 0; i < p->analyses.count; i++)
        if (p->analyses.items[i]->format == format) return p->analyses.items[i];
    format_analysis *a = ARENA_NEW(p->memory, format_analysis);
    a->format = format;
    a->s = specialiser_for_expressions(p, arena_nested(p->memory));
    a->s->max_mebibytes = MAX_ANALYSIS_MEBIBYTES;
    /* What cannot be analysed is no mistake. If it is one too, the kernel that calls `decode` will say so. */
    a->s->diag = ARENA_NEW(p->memory, diagnostics);
    a->s->diag->messages.memory = p->memory;
    if (!diag_try(a->s->diag, run_steps, a) && !a->obstacle.message) blame_specialiser(a);
    if (a->obstacle.message) a->code_bits = 0;
    LIST_PUSH(p->memory, p->analyses, a);
    return a;
}
