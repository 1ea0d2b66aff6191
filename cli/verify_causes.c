/* Looks for what a shader's failures have in common, by running each failed case again with a word left out.
 */
#include "cli/verify.h"
#include "reference/recipe.h"
#include "runtime/backend.h"

#include <stdio.h>
#include <string.h>

/* What the words that choose the data stand for; the others explain themselves. */
static const char *const glossary[][2] = {
    {"data=tiny", "very small scales, subnormal binary16 ones among them"},
    {"data=huge", "very large scales"},
    {"data=wide", "tiny, huge and zero scales side by side"},
    {"data=codes", "random bytes, with every code and reserved bit"},
};

static const char *without_key(arena *memory, const recipe *words, const char *key) {
    text rest = {.memory = memory};
    for (const recipe_entry *e = words->entries.items; e < words->entries.items + words->entries.count; e++)
        if (strcmp(e->key, key) != 0)
            text_printf(&rest, "%s%s%s%s", rest.length ? " " : "", e->key, strchr(e->key, '<') ? "" : "=",
                        e->value);
    return text_string(&rest);
}

/* `suspects` are the keys to try first, and gains the one that is found. */
static const char *find_cure(verification *v, const outcome *failed, string_list *suspects) {
    arena *memory = v->command->memory;
    recipe words = recipe_parse(memory, failed->words);
    string_list keys = {0};
    for (uint32_t i = 0; i < suspects->count; i++)
        LIST_PUSH(memory, keys, suspects->items[i]);
    for (uint32_t i = words.entries.count; i-- > 0;)
        if (!string_list_has(&keys, words.entries.items[i].key))
            LIST_PUSH(memory, keys, words.entries.items[i].key);
    for (uint32_t i = 0; i < keys.count; i++) {
        const char *key = keys.items[i], *value = recipe_text(&words, key);
        if (!value || !tester_passes(&v->tester, v->against.where, failed->instance, failed->variant,
                                     without_key(memory, &words, key)))
            continue;
        if (!string_list_has(suspects, key)) LIST_PUSH(memory, *suspects, key);
        return arena_printf(memory, "%s=%s", key, value);
    }
    return NULL;
}

static bool gave_a_wrong_result(const outcome *o) {
    return o->verdict == VERDICT_FAILED && o->shape;
}

void find_causes(verification *v, site generated) {
    /* Leaving any word out draws other blocks, so a fault that depends on them can seem to have any cause. */
    string_list suspects = {0};
    LIST_PUSH(v->command->memory, suspects, "data");
    const uint32_t total = v->tester.totals[VERDICT_FAILED];
    for (uint32_t i = 0, done = 0; i < v->tester.outcomes.count; i++) {
        outcome *o = &v->tester.outcomes.items[i];
        if (!gave_a_wrong_result(o) || o->fixture) continue;
        show_activity("looking for the cause of failure %u of %u", ++done, total);
        o->generated_passes = tester_passes(&v->tester, generated, o->instance, o->variant, o->words);
        o->passes_without = find_cure(v, o, &suspects);
    }
    clear_activity();
}

/* ---- The summary */

static const char *meaning(const char *word) {
    for (size_t i = 0; word && i < COUNT_OF(glossary); i++)
        if (!strcmp(word, glossary[i][0])) return glossary[i][1];
    return NULL;
}

/* Failures go together if they have the same kind of data, or else any value of the same key. */
static bool same_cause(const char *a, const char *b) {
    if (!a || !b) return a == b;
    return meaning(a) ? !strcmp(a, b) : !strncmp(a, b, strcspn(a, "=") + 1);
}

static void print_cause(const verification *v, FILE *stream, uint32_t first, bool *printed) {
    const outcome *all = v->tester.outcomes.items, *example = &all[first];
    string_list words = {0};
    uint32_t count = 0;
    for (uint32_t i = first; i < v->tester.outcomes.count; i++) {
        const char *word = all[i].passes_without;
        if (printed[i] || !gave_a_wrong_result(&all[i]) || !same_cause(example->passes_without, word))
            continue;
        printed[i] = true;
        count++;
        if (word && !string_list_has(&words, word)) LIST_PUSH(v->command->memory, words, word);
    }
    fprintf(stream, "  %u %s", count,
            words.count ? count == 1 ? "passes without" : "pass without" : "with no single word to blame");
    for (uint32_t i = 0; i < words.count; i++)
        fprintf(stream, "%s %s", i ? "," : "", words.items[i]);
    if (meaning(example->passes_without)) fprintf(stream, ": %s", meaning(example->passes_without));
    fprintf(stream, "\n      %s\n", example->detail);
}

void print_causes(const verification *v, FILE *stream) {
    const tester *t = &v->tester;
    uint32_t wrong = 0, controls = 0, unexplained = 0;
    for (const outcome *o = t->outcomes.items; o < t->outcomes.items + t->outcomes.count; o++) {
        if (!gave_a_wrong_result(o) || o->fixture) continue;
        wrong++;
        controls += o->generated_passes;
        unexplained += !meaning(o->passes_without);
    }
    if (!wrong) return;
    fprintf(stream, "\n%s is wrong in %u of %u cases. The generated kernel passes %s of those.\n",
            v->against.path, wrong, wrong + t->totals[VERDICT_PASSED],
            controls == wrong ? "all" : arena_printf(v->command->memory, "%u", controls));
    bool *printed = ARENA_ARRAY(v->command->memory, bool, t->outcomes.count);
    for (uint32_t i = 0; i < t->outcomes.count; i++)
        if (!printed[i] && gave_a_wrong_result(&t->outcomes.items[i])) print_cause(v, stream, i, printed);
    const uint64_t trips = describe_device(v->against.where.device).max_loop_trips;
    if (unexplained && trips < EKRT_ANY_LOOP_TRIPS)
        fprintf(stream,
                "This device ends a lane's loops after %u turns in all, so a sound shader may fail a long "
                "case.\n",
                (uint32_t)trips);
}
