/* Provokes every message of the compiler. Those of errors/ are checked whole, with their places and carets;
 * those of mistakes.txt by their words. A message in the source that neither provokes fails the last test. */
#include "tests/support/testing.h"

#include "emitters/emitter.h"
#include "tests/language/sentences.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

static const program *library;
static text provoked;

typedef struct {
    text source, expected;
    const char *target, *command;
    instance request;
} mistake;

/* What compiling a file's last operator says, or else get_rows for its format, as if it were the only file.
 */
static const char *compile(const char *path, const char *target, instance request) {
    arena memory = {0};
    diagnostics diag = {.messages = {.memory = test_memory()}};
    program p = *library;
    p.memory = &memory;
    p.diag = &diag;
#define UNSHARE(list) ((list).items = arena_copy(&memory, (list).items, (list).capacity * sizeof(void *)))
    UNSHARE(p.units), UNSHARE(p.formats), UNSHARE(p.operators);
#undef UNSHARE
    for (uint32_t i = 0; i < p.operators.count; i++)
        p.operators.items[i] = arena_copy(&memory, p.operators.items[i], sizeof(operator_info));
    const ast_unit *unit = program_load(&p, path);
    for (uint32_t i = 0; i < p.operators.count; i++)
        if (unit && p.operators.items[i]->unit == unit) request.op = p.operators.items[i];
    for (uint32_t i = 0; !request.op && i < p.formats.count; i++) {
        if (p.formats.items[i]->unit != unit) continue;
        request.op = program_operator(&p, "get_rows");
        LIST_PUSH(&memory, request.constants, {"format", p.formats.items[i]->name});
    }
    if (request.op) {
        target_facts variants[EMITTER_MAX_VARIANTS];
        const target_facts *facts = variants;
        const bool matrix = strstr(target, " matrix") != NULL;
        emitter_find(arena_printf(test_memory(), "%.*s", (int)strcspn(target, " "), target))
            ->variants(variants, EMITTER_DEFAULT_TEAM_WIDTH);
        while (!matrix && variant_is_special(facts))
            facts++;
        request.name = request.op->name;
        compile_instance(&p, &memory, &request, facts);
    }
    arena_release(&memory);
    text_add(&provoked, text_string(&diag.messages));
    return text_string(&diag.messages);
}

static void errors_are_shown_in_place(void **state) {
    (void)state;
    string_list names = {0};
    assert_int_equal(chdir(test_source("tests/language/errors")), 0);
    assert_true(directory_list(test_memory(), ".", &names));
    uint32_t checked = 0;
    for (uint32_t i = 0; i < names.count; i++) {
        const char *name = names.items[i];
        if (!path_ends_with(name, ".c")) continue;
        const char *expected =
            test_read(".", arena_printf(test_memory(), "%.*sexpected", (int)strlen(name) - 1, name));
        assert_memory_equal(expected, name, strlen(name));
        char *shown = arena_string(test_memory(), compile(name, "vulkan", (instance){0}));
        /* Before release 22, clang says "unnamed struct". */
        char *word = strstr(shown, " struct at ");
        if (word) memmove(word, word + strlen(" struct"), strlen(word + strlen(" struct")) + 1);
        assert_contains(shown, expected);
        checked++;
    }
    assert_int_equal(2 * checked, names.count);
}

/* ---- mistakes.txt, which explains its lines */

static void add_setting(setting_list *settings, char *pair) {
    const char *name = strsep(&pair, "=");
    LIST_PUSH(test_memory(), *settings, {name, pair});
}

static void read_line(mistake *m, const char *key, char *rest) {
    static const struct {
        const char *key, *before, *after;
    } frames[] = {
        {"file", "", ""},
        {"kernel", "EK_KERNEL k(uint32_t *out, const float *in, uint32_t x) { ", " }"},
        {"plan", "EK_OPERATOR op(uint32_t *out, const float *in, ek_int n, float gain) { ek_grid(1, 1, 1); ",
         " }"},
        {"format", "EK_FORMAT(block, .values = 4, ", ");"},
    };
    for (size_t i = 0; i < COUNT_OF(frames); i++)
        if (!strcmp(key, frames[i].key))
            text_printf(&m->source, "%s%s%s\n", frames[i].before, rest, frames[i].after);
    if (!strcmp(key, "target")) m->target = rest;
    if (!strcmp(key, "run")) m->command = rest;
    if (!strcmp(key, "constant")) add_setting(&m->request.constants, rest);
    if (!strcmp(key, "option")) add_setting(&m->request.options, rest);
    if (!strcmp(key, "json")) m->command = "ekgen list --instances", test_write(".", "ekgen.json", rest);
    if (!strcmp(key, ">")) text_printf(&m->expected, "%s\n", rest);
}

/* The messages, less their places and their excerpts of source. */
static const char *words_of(const char *messages) {
    text words = {.memory = test_memory()};
    for (char *rest = arena_string(test_memory(), messages); rest;) {
        const char *line = strsep(&rest, "\n"), *first = NULL;
        for (diag_severity kind = DIAG_ERROR; kind <= DIAG_HELP; kind++) {
            const char *label = strstr(line, terminal_label(kind, false));
            if (label && (!first || label < first)) first = label;
        }
        if (first) text_printf(&words, "%s\n", first);
    }
    return text_string(&words);
}

static bool is_explained(char *lines) {
    mistake m = {
        .source = {.memory = test_memory()}, .expected = {.memory = test_memory()}, .target = "vulkan"};
    const char *shown = arena_string(test_memory(), lines), *messages;
    text_printf(&m.source, "#include \"%s\"\n", test_source("tests/language/mistakes.h"));
    while (lines) {
        char *rest = strsep(&lines, "\n");
        const char *key = strsep(&rest, " ");
        if (rest) read_line(&m, key, rest + strspn(rest, " "));
    }
    if (*shown == '#') return true;
    test_write(".", "mistake.c", m.source.chars);
    if (m.command) {
        const process_result result = test_run("%s", m.command);
        text_add(&provoked, result.err);
        messages = result.status == 1 ? result.err : "error: (the exit status is not 1)";
        remove("ekgen.json");
    } else {
        messages = compile("mistake.c", m.target, m.request);
    }
    if (m.expected.length && !strcmp(words_of(messages), m.expected.chars)) return true;
    printf("%s\n--- gives\n%s\n", shown, words_of(messages));
    return false;
}

static void mistakes_are_explained(void **state) {
    (void)state;
    assert_int_equal(chdir(test_directory()), 0);
    uint32_t wrong = 0;
    for (char *rest = arena_string(test_memory(), test_read(test_source("tests/language"), "mistakes.txt"));
         rest;) {
        char *lines = rest, *gap = strstr(rest, "\n\n");
        if (gap) *gap = '\0';
        rest = gap ? gap + 2 : NULL;
        wrong += !is_explained(lines);
    }
    assert_int_equal(wrong, 0);
}

/* ---- Coverage */

static uint32_t count_untested(const char *path) {
    /* Not messages, or those of faults in ekgen and libclang. */
    static const char *const
        exempt[] = {"diag_abort outside", "a key has no padding", "const long ek_constant_",
                    "(unnamed type)",     "expanded from",        "in file included from",
                    "libclang failed",    "a fault in ekgen",     "internal error",
                    "a called operator" /* these refuse a call, and tests/cli/calls.c provokes them */};
    const string_list sentences =
        sentences_in(test_memory(), test_read(test_source("."), path), strstr(path, "/analysis/"));
    uint32_t untested = 0;
    for (uint32_t i = 0; i < sentences.count; i++) {
        bool good = sentence_occurs(test_memory(), sentences.items[i], provoked.chars);
        for (size_t j = 0; j < COUNT_OF(exempt); j++)
            good = good || strstr(sentences.items[i], exempt[j]);
        if (!good) printf("%s: nothing in mistakes.txt provokes \"%s\"\n", path, sentences.items[i]);
        untested += !good;
    }
    return untested;
}

/* The printers of trees and IR give no messages, and tests/print has those of the IR's verifier. */
static void every_message_is_provoked(void **state) {
    (void)state;
    const char *list = test_expect(0, "cd \"$ROOT\" && find codegen compiler/config.c compiler/load.c "
                                      "-name '*.c' ! -name '*print.c' ! -name verify.c")
                           .out;
    uint32_t files = 0, untested = 0;
    for (char *rest = arena_string(test_memory(), list); *rest; files++)
        untested += count_untested(strsep(&rest, "\n"));
    assert_true(files > 40);
    assert_int_equal(untested, 0);
    assert_false(sentence_occurs(test_memory(), "'%s' is no message of ours", provoked.chars));
}

int main(void) {
    diagnostics diag = {.messages = {.memory = test_memory()}};
    setvbuf(stdout, NULL, _IOLBF, 0);
    provoked.memory = test_memory();
    library = program_create(test_memory(), &diag, test_source("dsl"));
    if (!library || !program_operator(library, "get_rows"))
        return fputs(text_string(&diag.messages), stderr), 1;
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(errors_are_shown_in_place),
        cmocka_unit_test(mistakes_are_explained),
        cmocka_unit_test(every_message_is_provoked),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
