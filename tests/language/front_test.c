/* Checks the front end's trees against those in trees/, and its messages on files as people save them. */
#include "tests/support/testing.h"

#include "codegen/front/front.h"

#include <string.h>

typedef struct {
    const ast_unit *unit;
    const char *tree, *messages;
} parsed;

static parsed parse(const char *path) {
    diagnostics diag = {.messages = {.memory = test_memory()}};
    text tree = {.memory = test_memory()};
    const ast_unit *unit = front_parse(test_memory(), &diag, test_source("dsl"), path);
    assert_int_equal(unit == NULL, diag.errors > 0);
    if (unit) ast_print(&tree, unit);
    return (parsed){unit, text_string(&tree), text_string(&diag.messages)};
}

static parsed parse_text(const char *contents) {
    return parse(test_write(test_directory(), "größe 1.c", contents));
}

static void trees_are_as_expected(void **state) {
    (void)state;
    static const char *const names[] = {"expressions", "host_code", "initializers", "statements"};
    const char *directory = test_source("tests/language/trees");
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        const parsed result = parse(arena_printf(test_memory(), "%s/%s.c", directory, names[i]));
        assert_string_equal(result.messages, "");
        assert_string_equal(result.tree,
                            test_read(directory, arena_printf(test_memory(), "%s.expected", names[i])));
    }
}

static void line_ends_and_a_byte_order_mark_change_nothing(void **state) {
    (void)state;
    const parsed plain =
        parse_text("#include <ek.h>\n/* ½ */ void f(EK_SPEC(2 * \\\n3) int é) {\nfor (; é;) é--;\n}\n");
    const parsed windows = parse_text("\xef\xbb\xbf#include <ek.h>\r\n/* ½ */ void f(EK_SPEC(2 * \\\r\n3) "
                                      "int é) {\r\nfor (; é;) é--;\r\n}");
    assert_contains(plain.tree, "spec é: int32_t default 6");
    assert_string_equal(windows.tree, plain.tree);
    assert_string_equal(windows.messages, "");
}

static void the_caret_stands_under_the_mistake(void **state) {
    (void)state;
    assert_contains(parse_text("int f(void) {\r\n\treturn /* ½ */ x;\r\n}\r\n").messages,
                    "größe 1.c:2:18: error: use of undeclared identifier 'x'\n"
                    "    2 | \treturn /* ½ */ x;\n"
                    "      | \t               ^\n");
    assert_contains(parse_text("\xef\xbb\xbfint a = x;").messages, "    1 | int a = x;\n      |         ^\n");
    assert_contains(parse_text("int /*中e\u0301*/ a = x;").messages, "a = x;\n      |                 ^\n");
    assert_contains(parse_text("int a;\rint b = x;\r").messages, "    2 | int b = x;\n");
}

static void colour_is_ours_alone(void **state) {
    (void)state;
    diagnostics diag = {.messages = {.memory = test_memory()}, .colour = true};
    const source_file file = {"a\033[2J.c", "x\033[2J", 5, false};
    diag_report(&diag, DIAG_ERROR, (source_location){&file, 1, 1}, "%s", "no\033[2J");
    assert_string_equal(diag.messages.chars, "\033[1ma?[2J.c:1:1: \033[1;31merror: \033[0mno?[2J\n"
                                             "    1 | x?[2J\n"
                                             "      | \033[1;32m^\033[0m\n");
}

static void a_long_line_is_cut(void **state) {
    (void)state;
    const char *messages = parse_text(arena_printf(test_memory(), "int%5000s a = x%5000s;", "", "")).messages;
    assert_contains(messages, "a = x");
    assert_true(strlen(messages) < 1000);
}

static void unreadable_files_are_errors(void **state) {
    (void)state;
    assert_contains(parse("no/such/file.c").messages, "error: cannot read no/such/file.c: No such file");
    assert_contains(parse(test_directory()).messages, "Is a directory");
    assert_contains(parse_text("\xff\xfei").messages, "help: save the file as UTF-8");
    assert_non_null(parse_text("").unit);
}

static void the_host_does_not_show(void **state) {
    (void)state;
    assert_non_null(
        parse_text("#if defined __x86_64__ || defined __linux__ || defined __SSE2__\n#error\n#endif\n"
                   "_Static_assert((char)-1 < 0 && sizeof(long) == 8, \"\");")
            .unit);
    assert_contains(parse_text("#include <unistd.h>").messages, "help: a DSL file can include <ek.h>");
}

static void a_default_is_an_integer(void **state) {
    (void)state;
    assert_contains(
        parse_text("#include <ek.h>\nvoid f(EK_CONST EK_DEFAULT(0.5f) float x) {}\nconst int last = 1;")
            .messages,
        "the default of 'x' is not an integer constant");
}

static void a_unit_lists_its_files_and_formats(void **state) {
    (void)state;
    const char *directory = test_directory();
    const char *header = test_write(directory, "block.h", "typedef struct { float x; } plain;");
    const char *path = test_write(directory, "plain.c",
                                  "#include \"block.h\"\n#include <ek.h>\nEK_FORMAT(plain, .values = 1);");
    const ast_unit *unit = parse(path).unit;
    assert_int_equal(unit->formats.count, 1);
    assert_string_equal(unit->formats.items[0]->name, "ek_format_plain");
    assert_string_equal(unit->files.items[0]->path, path);
    uint32_t own_files = 0;
    for (uint32_t i = 0; i < unit->files.count; i++) {
        const source_file *file = unit->files.items[i];
        assert_int_equal(file->library, strcmp(file->path, path) != 0 && strcmp(file->path, header) != 0);
        own_files += !file->library;
    }
    assert_int_equal(own_files, 2);
}

static void fail_at_once(void *diag) {
    diag_fail(diag, (source_location){0}, "do otherwise", "mistake %d", 1);
}

static void fail_after_inner_failure(void *diag) {
    assert_false(diag_try(diag, fail_at_once, diag));
    diag_fail(diag, (source_location){0}, NULL, "mistake %d", 2);
}

static void a_failure_leaves_for_the_innermost_try(void **state) {
    (void)state;
    diagnostics diag = {.messages = {.memory = test_memory()}};
    assert_false(diag_try(&diag, fail_after_inner_failure, &diag));
    assert_string_equal(diag.messages.chars, "error: mistake 1\nhelp: do otherwise\nerror: mistake 2\n");
    assert_null(diag.escape);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(trees_are_as_expected),
        cmocka_unit_test(line_ends_and_a_byte_order_mark_change_nothing),
        cmocka_unit_test(the_caret_stands_under_the_mistake),
        cmocka_unit_test(colour_is_ours_alone),
        cmocka_unit_test(a_long_line_is_cut),
        cmocka_unit_test(unreadable_files_are_errors),
        cmocka_unit_test(the_host_does_not_show),
        cmocka_unit_test(a_default_is_an_integer),
        cmocka_unit_test(a_unit_lists_its_files_and_formats),
        cmocka_unit_test(a_failure_leaves_for_the_innermost_try),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
