/* Looks for what a shader's failures have in common, by running each failed case again with a word left out.
 */
#include "reference/recipe.h"
#include "reference/verify/verify.h"
#include "runtime/backend.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* From this count on, a loop over it with work inside may meet lavapipe's limit. */
enum { LONG_CASE = 256 };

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

/* Its words without which a failed case passes. */
static instance_settings find_cures(verification *v, const outcome *failed) {
    arena *memory = v->work->memory;
    const recipe words = recipe_parse(memory, failed->words);
    instance_settings cures = {0};
    for (const recipe_entry *e = words.entries.items; e < words.entries.items + words.entries.count; e++)
        if (tester_passes(&v->tester, v->against.where, failed->instance, failed->variant,
                          without_key(memory, &words, e->key)))
            LIST_PUSH(memory, cures, {e->key, e->value});
    return cures;
}

/* Leaving a word out draws other inputs, so a case may pass by luck. The key that cures the most cases is the
 * least likely to be luck, and among equals `data`, on which luck depends. Null once there is none. */
static const char *commonest_key(const instance_settings *cures, uint32_t count) {
    const char *best = NULL;
    uint32_t best_score = 0;
    for (const instance_settings *one = cures; one < cures + count; one++) {
        for (const instance_setting *word = one->items; word < one->items + one->count; word++) {
            uint32_t score = !strcmp(word->name, "data");
            for (uint32_t i = 0; i < count; i++)
                score += settings_get(&cures[i], word->name) ? 2 : 0;
            if (score <= best_score) continue;
            best = word->name;
            best_score = score;
        }
    }
    return best;
}

/* Whether a generated case gave a wrong result. Fixtures do not count, since they have no words to leave out.
 */
static bool gave_a_wrong_result(const outcome *o) {
    return o->verdict == VERDICT_FAILED && o->shape && !o->fixture;
}

void find_causes(verification *v, site generated) {
    arena *memory = v->work->memory;
    outcome *all = v->tester.outcomes.items;
    const uint32_t count = v->tester.outcomes.count;
    instance_settings *cures = ARENA_ARRAY(memory, instance_settings, count);
    for (uint32_t i = 0, done = 0; i < count; i++) {
        if (!gave_a_wrong_result(&all[i])) continue;
        progress_show("looking for the cause of failure %u of %u", ++done, v->tester.totals[VERDICT_FAILED]);
        all[i].generated_passes =
            tester_passes(&v->tester, generated, all[i].instance, all[i].variant, all[i].words);
        cures[i] = find_cures(v, &all[i]);
    }
    for (const char *key = commonest_key(cures, count); key; key = commonest_key(cures, count)) {
        for (uint32_t i = 0; i < count; i++) {
            if (!settings_get(&cures[i], key)) continue;
            all[i].passes_without = arena_printf(memory, "%s=%s", key, settings_get(&cures[i], key));
            cures[i].count = 0;
        }
    }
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

/* What the values of one key have in common. */
static const char *remark(const verification *v, const string_list *words) {
    bool odd = words->count > 1, large = words->count > 0;
    for (uint32_t i = 0; i < words->count; i++) {
        const long long value = strtoll(strchr(words->items[i], '=') + 1, NULL, 10);
        odd = odd && value % 2;
        large = large && value >= LONG_CASE;
    }
    if (large && describe_device(v->against.where.device).max_loop_trips < EKRT_ANY_LOOP_TRIPS)
        return "this device cuts long loops short, so the shader may be sound";
    if (odd) return "all are odd";
    return words->count ? meaning(words->items[0]) : NULL;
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
        if (word && !string_list_has(&words, word)) LIST_PUSH(v->work->memory, words, word);
    }
    fprintf(stream, "  %u %s", count,
            words.count ? count == 1 ? "passes without" : "pass without" : "with no single word to blame");
    for (uint32_t i = 0; i < words.count; i++)
        fprintf(stream, "%s %s", i ? "," : "", words.items[i]);
    if (remark(v, &words)) fprintf(stream, ": %s", remark(v, &words));
    fprintf(stream, "\n      %s\n", example->detail);
}

void print_causes(const verification *v, FILE *stream) {
    const tester *t = &v->tester;
    uint32_t wrong = 0, controls = 0;
    for (const outcome *o = t->outcomes.items; o < t->outcomes.items + t->outcomes.count; o++) {
        if (!gave_a_wrong_result(o)) continue;
        wrong++;
        controls += o->generated_passes;
    }
    if (!wrong) return;
    fprintf(stream, "\n%s is wrong in %u of %u cases. The generated kernel passes %s of those.\n",
            v->against.file.path, wrong, wrong + t->totals[VERDICT_PASSED],
            controls == wrong ? "all" : arena_printf(v->work->memory, "%u", controls));
    bool *printed = ARENA_ARRAY(v->work->memory, bool, t->outcomes.count);
    for (uint32_t i = 0; i < t->outcomes.count; i++)
        if (!printed[i] && gave_a_wrong_result(&t->outcomes.items[i])) print_cause(v, stream, i, printed);
}
