/* The instances that fixtures and sweeps need, and the options that narrow a list of them. */
#include "cli/verify.h"

#include "reference/recipe.h"
#include "support/suggest.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

/* ---- Fixtures */

bool load_fixtures(cli *self, const string_list *paths, fixture_list *cases) {
    for (uint32_t i = 0; i < paths->count; i++) {
        const char *error = fixtures_load(self->memory, paths->items[i], cases);
        if (!error) continue;
        cli_fail(self, "%s", error);
        return false;
    }
    return true;
}

static bool is_any_constant(const char *name) {
    for (const known_operator *op = known_operators; op->name; op++)
        if (known_constant_find(op->name, name)) return true;
    return false;
}

/* What a fixture or a sweep leaves open, such as the tile or an option, --set and --precision may choose. */
static instance_spec with_settings(cli *self, instance_spec spec) {
    instance_settings settings = selection_settings(self);
    if (self->selection.precision && !settings_get(&settings, "precision"))
        settings_put(self->memory, &settings, "precision", self->selection.precision);
    for (const instance_setting *s = settings.items; s < settings.items + settings.count; s++) {
        if (!is_any_constant(s->name))
            settings_put(self->memory, &spec.options, s->name, s->value);
        else if (known_constant_find(spec.op, s->name) && !settings_get(&spec.constants, s->name))
            settings_put(self->memory, &spec.constants, s->name, s->value);
    }
    return spec;
}

instance_spec fixture_instance(cli *self, const fixture_case *c) {
    instance_spec spec = {.op = c->operator_name};
    for (uint32_t i = 0; i < c->constants.count; i++)
        settings_put(self->memory, &spec.constants, c->constants.items[i].name, c->constants.items[i].value);
    return with_settings(self, spec);
}

/* The selection is matched against every constant, those at their defaults too. */
static bool is_selected(cli *self, instance_spec spec) {
    for (const known_constant *c = known_operator_find(spec.op)->constants; c->name; c++)
        settings_put(self->memory, &spec.constants, c->name, instance_constant(&spec, c->name));
    return selection_matches(self, &spec);
}

void add_fixture_instances(cli *self, const fixture_list *cases, instance_list *instances) {
    for (uint32_t i = 0; i < cases->count; i++) {
        if (!cases->items[i]->operator_name) continue;
        const instance_spec spec = fixture_instance(self, cases->items[i]);
        if (is_selected(self, spec)) instances_add(self->memory, instances, spec);
    }
}

/* ---- Sweeps */

typedef struct {
    cli *command;
    format_list formats;
    instance_list group; /* of one kind, from which a quick sweep draws */
    instance_list *chosen;
    random_source random;
    bool quick;
} sweep;

static const int64_t head_sizes[] = {32, 64, 80, 88, 96, 128, 192, 256, 512, 576};

/* `settings` reads "name=value name=value". */
static void offer(sweep *s, const char *op, const char *settings) {
    arena *memory = s->command->memory;
    instance_spec spec = {.op = op};
    const recipe words = recipe_parse(memory, settings);
    for (uint32_t i = 0; i < words.entries.count; i++)
        settings_put(memory, &spec.constants, words.entries.items[i].key, words.entries.items[i].value);
    spec = with_settings(s->command, spec);
    if (is_selected(s->command, spec)) LIST_PUSH(memory, s->group, spec);
}

static void close_group(sweep *s, uint32_t sample) {
    if (s->quick) random_shuffle(&s->random, s->group.items, s->group.count, sizeof *s->group.items);
    for (uint32_t i = 0; i < s->group.count && (!s->quick || i < sample); i++)
        instances_add(s->command->memory, s->chosen, s->group.items[i]);
    s->group = (instance_list){0};
}

/* The smallest size from `least` up that suits both formats. */
static int common_size(const format_facts *a, const format_facts *b, uint32_t least) {
    uint32_t size = (least + a->span - 1) / a->span * a->span;
    while (size % b->span)
        size += a->span;
    return (int)size;
}

static void offer_attention(sweep *s, const format_facts *k, const format_facts *v, int64_t k_size,
                            int64_t v_size, const char *more) {
    if (k_size % k->span || v_size % v->span) return;
    offer(s, "attention",
          arena_printf(s->command->memory, "k_format=%s v_format=%s head_dim=%d v_head_dim=%d %s", k->name,
                       v->name, (int)k_size, k_size == v_size ? 0 : (int)v_size, more));
}

#define EACH_FORMAT(f, s)                                                                                    \
    for (const format_facts *f = (s)->formats.items; f < (s)->formats.items + (s)->formats.count; f++)

static void sweep_attention(sweep *s) {
    static const char *const others[] = {"tile_rows=8", "tile_rows=16", "q_basis=stored out_basis=stored"};
    EACH_FORMAT(k, s) {
        EACH_FORMAT(v, s) {
            offer_attention(s, k, v, common_size(k, v, 128), common_size(k, v, 128), "");
        }
    }
    close_group(s, 3);
    EACH_FORMAT(f, s) {
        for (size_t i = 0; i < COUNT_OF(head_sizes); i++)
            offer_attention(s, f, f, head_sizes[i], head_sizes[i], "");
    }
    close_group(s, 2);
    EACH_FORMAT(f, s) {
        offer_attention(s, f, f, 192, 128, "");
        offer_attention(s, f, f, 576, 512, "");
        offer_attention(s, f, f, 128, 256, "");
    }
    close_group(s, 1);
    EACH_FORMAT(f, s) {
        for (size_t i = 0; i < COUNT_OF(others); i++)
            offer_attention(s, f, f, common_size(f, f, 128), common_size(f, f, 128), others[i]);
    }
    close_group(s, 1);
}

static void sweep_score(sweep *s) {
    static const char *const others[] = {"tile_rows=8", "tile_rows=16", "q_basis=stored"};
    arena *memory = s->command->memory;
    EACH_FORMAT(f, s) {
        for (size_t i = 0; i < COUNT_OF(head_sizes); i++)
            if (head_sizes[i] % f->span == 0)
                offer(s, "score", arena_printf(memory, "format=%s head_dim=%d", f->name, (int)head_sizes[i]));
        for (size_t i = 0; i < COUNT_OF(others); i++)
            offer(
                s, "score",
                arena_printf(memory, "format=%s head_dim=%d %s", f->name, common_size(f, f, 128), others[i]));
    }
    close_group(s, 2);
}

static void sweep_by_format(sweep *s, const char *op, const char *const *settings) {
    EACH_FORMAT(f, s) {
        for (const char *const *more = settings; *more && (f->has_encoder || strcmp(op, "set_rows") != 0);
             more++)
            offer(s, op, arena_printf(s->command->memory, "format=%s %s", f->name, *more));
    }
    close_group(s, 1);
}

static void sweep_layers(sweep *s) {
    offer(s, "gated_activation", "");
    offer(s, "gated_activation", "activation=gelu");
    offer(s, "gated_activation", "activation=gelu_tanh");
    close_group(s, 1);
    static const char *const plain[] = {"rms_norm", "rope", "residual_add", "sample_greedy", "sample_top_k"};
    for (size_t i = 0; i < COUNT_OF(plain); i++)
        offer(s, plain[i], "");
    close_group(s, COUNT_OF(plain));
}

bool add_sweep_instances(cli *self, const char *target, bool quick, uint64_t seed, instance_list *instances) {
    sweep s = {.command = self, .chosen = instances, .random = random_start(seed, "sweep"), .quick = quick};
    if (!cli_formats(self, target, &s.formats)) return false;
    sweep_attention(&s);
    sweep_score(&s);
    sweep_by_format(
        &s, "mul_mv",
        (const char *const[]){"", "basis=stored tile_columns=2", "tile_columns=4", "tile_columns=8", NULL});
    static const char *const bases[] = {"", "basis=stored", NULL};
    sweep_by_format(&s, "get_rows", bases);
    sweep_by_format(&s, "set_rows", bases);
    offer(&s, "attention_merge", "");
    offer(&s, "istft", "");
    close_group(&s, 2);
    sweep_by_format(&s, "mul_mm", bases);
    sweep_layers(&s);
    return true;
}

/* ---- Filters */

string_list split_at_commas(arena *memory, const string_list *entries) {
    string_list parts = {0};
    for (uint32_t i = 0; i < entries->count; i++)
        for (char *rest = arena_string(memory, entries->items[i]); rest;)
            LIST_PUSH(memory, parts, strsep(&rest, ","));
    return parts;
}

bool filter_check(cli *self, instance_filter *filter) {
    filter->shard_count = 1;
    if (!filter->shard) return true;
    char *end;
    const long index = strtol(filter->shard, &end, 10), count = *end == '/' ? strtol(end + 1, &end, 10) : 0;
    if (*end || index < 1 || index > count || count > INT32_MAX) {
        cli_misuse(self, "--shard takes I/N with I from 1 to N, not '%s'", filter->shard);
        return false;
    }
    filter->shard_index = (uint32_t)index - 1;
    filter->shard_count = (uint32_t)count;
    return true;
}

bool filter_takes_turn(const instance_filter *filter, uint32_t turn) {
    return turn % filter->shard_count == filter->shard_index;
}

bool filter_by_name(cli *self, const instance_filter *filter, instance_list *instances) {
    const string_list patterns = split_at_commas(self->memory, &filter->patterns);
    if (patterns.count == 0) return true;
    string_list names = {0};
    for (uint32_t i = 0; i < instances->count; i++)
        LIST_PUSH(self->memory, names, instances->items[i].name);
    bool *taken = ARENA_ARRAY(self->memory, bool, names.count);
    instance_list kept = {0};
    for (const char **pattern = patterns.items; pattern < patterns.items + patterns.count; pattern++) {
        bool matched = false;
        for (uint32_t i = 0; i < names.count; i++) {
            if (fnmatch(*pattern, names.items[i], 0) != 0) continue;
            if (!taken[i]) LIST_PUSH(self->memory, kept, instances->items[i]);
            matched = taken[i] = true;
        }
        if (matched) continue;
        cli_fail(self, "no selected instance is named '%s'%s", *pattern,
                 suggest_nearest(*pattern, &names) ? suggest_ending(self->memory, *pattern, &names) : "");
        return false;
    }
    *instances = kept;
    return true;
}
