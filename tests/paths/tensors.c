/* The readers of safetensors and .npy files. */
#include "support/tensor.h"
#include "tests/support/testing.h"

#include <string.h>

static tensor_set set;

static const char *parse_safetensors(const char *header, const void *data, size_t size) {
    const uint64_t length = strlen(header);
    text file = {.memory = test_memory()};
    text_append(&file, (const char *)&length, sizeof length);
    text_add(&file, header);
    text_append(&file, data, size);
    set = (tensor_set){.memory = test_memory()};
    return safetensors_parse(&set, (const uint8_t *)file.chars, file.length);
}

static text npy_file(const char *type, const char *order, const char *shape, const void *data, size_t size) {
    const char *header = arena_printf(test_memory(), "{'descr': %s, 'fortran_order': %s, 'shape': %s, }\n",
                                      type, order, shape);
    text file = {.memory = test_memory()};
    text_append(&file, (const char[]){'\x93', 'N', 'U', 'M', 'P', 'Y', 1, 0, (char)strlen(header), 0}, 10);
    text_add(&file, header);
    text_append(&file, data, size);
    return file;
}

static const char *parse_npy(text file) {
    set = (tensor_set){.memory = test_memory()};
    return npy_parse(&set, (const uint8_t *)file.chars, file.length);
}

static void every_type_gives_its_value(void **state) {
    (void)state;
    static const struct {
        const char *type, *bytes;
        double value;
    } cases[] = {{"F64", "\0\0\0\0\0\0\xf8\xbf", -1.5},
                 {"F32", "\0\0\xc0\xbf", -1.5},
                 {"F16", "\0\xbe", -1.5},
                 {"BF16", "\xc0\xbf", -1.5},
                 {"I64", "\xfe\xff\xff\xff\xff\xff\xff\xff", -2},
                 {"I16", "\xfe\xff", -2},
                 {"U16", "\xfe\xff", 65534},
                 {"I8", "\x7f", 127}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const tensor t = {.type = tensor_type_named(cases[i].type), .bytes = (const uint8_t *)cases[i].bytes};
        assert_true(tensor_value(&t, 0) == cases[i].value);
    }
}

static void a_damaged_safetensors_header_is_refused(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"\"F32\",\"shape\":[3],\"data_offsets\":[0,12]", "cut short"},
        {"\"F32\",\"shape\":[3],\"data_offsets\":[0,8]", "F32 [3] does not take 8 bytes"},
        {"\"F32\",\"shape\":[1],\"data_offsets\":[8,4]", "a start and an end"},
        {"\"F32\",\"shape\":[-1],\"data_offsets\":[0,4]", "whole numbers"},
        {"\"F32\",\"shape\":[1.5],\"data_offsets\":[0,4]", "whole numbers"},
        {"\"F32\",\"shape\":[1,1,1,1,1,1,1,1,1],\"data_offsets\":[0,4]", "up to 8"},
        {"\"F32\",\"shape\":[4294967296,4294967296],\"data_offsets\":[0,0]", "does not take 0 bytes"},
        {"7,\"shape\":[1],\"data_offsets\":[0,4]", "tensor 'a': \"dtype\" must be a string"},
        {"\"F32\",\"shape\":[],\"data_offsets\":[0,4]},\"a\":{", "used twice"},
        {"", "not valid JSON"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_contains(parse_safetensors(arena_printf(test_memory(), "{\"a\":{\"dtype\":%s}}", cases[i][0]),
                                          "12345678", 8),
                        cases[i][1]);
    assert_null(parse_safetensors("{\"__metadata__\":{\"format\":\"pt\"}}  ", "", 0));
}

static void shards_are_read_through_their_index(void **state) {
    (void)state;
    const float values[] = {1, 2, 3, 4, 5, 6};
    const tensor_type *f32 = tensor_type_named("F32");
    const tensor tensors[] = {{"a", f32, 1, {1}, (const uint8_t *)values},
                              {"b \"quoted\"", f32, 2, {2, 3}, (const uint8_t *)values},
                              {"c", f32, 0, {0}, (const uint8_t *)(values + 4)}};
    const char *directory = test_directory(), *index = "model.safetensors.index.json";
    assert_true(safetensors_write(test_memory(), path_join(test_memory(), directory, "1.st"), tensors, 2));
    assert_true(
        safetensors_write(test_memory(), path_join(test_memory(), directory, "2.st"), tensors + 2, 1));
    set = (tensor_set){.memory = test_memory()};
    assert_contains(tensors_open(&set, directory), "model.safetensors: No such file");

    test_write(directory, index, "{\"weight_map\": {\"a\": \"1.st\", \"c\": \"2.st\"}}");
    assert_null(tensors_open(&set, directory));
    const tensor *b = tensors_find(&set, tensors[1].name);
    assert_string_equal(tensor_shape_text(test_memory(), b->shape, b->rank), "[2, 3]");
    assert_true(tensor_value(b, 5) == 6 && tensor_value(tensors_find(&set, "c"), 0) == 5);
    tensors_close(&set);

    test_write(directory, index, "{\"weight_map\": {\"c\": \"1.st\"}}");
    assert_contains(tensors_open(&set, directory), "'c' is not in 1.st");
    tensors_close(&set);
    test_write(directory, index, "{\"weight_map\": {\"a\": \"../1.st\"}}");
    assert_contains(tensors_open(&set, directory), "a file beside the index");
}

static void npy_arrays_come_out_row_major_and_little_endian(void **state) {
    (void)state;
    const text files[] = {npy_file("'<i2'", "False", "(2, 3)", "\0\0\1\0\2\0\3\0\4\0\5\0", 12),
                          npy_file("'>i2'", "False", "(2, 3)", "\0\0\0\1\0\2\0\3\0\4\0\5", 12),
                          npy_file("'|u1'", "True", "(2, 3)", "\0\3\1\4\2\5", 6)};
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        assert_null(parse_npy(files[i]));
        assert_int_equal(tensor_count(set.tensors.items), 6);
        for (int at = 0; at < 6; at++)
            assert_true(tensor_value(set.tensors.items, (uint64_t)at) == at);
    }
}

static void a_damaged_npy_file_is_refused(void **state) {
    (void)state;
    assert_contains(parse_npy(npy_file("'<c8'", "False", "(1,)", "12345678", 8)), "must be floats");
    assert_contains(parse_npy(npy_file("'<f16'", "False", "(1,)", "1", 1)), "must be floats");
    assert_contains(parse_npy(npy_file("[('a', '<f4')]", "False", "(1,)", "1234", 4)), "must be floats");
    assert_contains(parse_npy(npy_file("'<f4'", "False", "(-1,)", "1234", 4)), "whole numbers");
    assert_contains(parse_npy(npy_file("'<f4'", "False", "(4611686018427387905,)", "1234", 4)),
                    "does not take");
    text file = npy_file("'<f4'", "False", "(2,)", "12345678", 8);
    assert_null(parse_npy(file));
    while (file.length--)
        assert_non_null(parse_npy(file));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_type_gives_its_value),
        cmocka_unit_test(a_damaged_safetensors_header_is_refused),
        cmocka_unit_test(shards_are_read_through_their_index),
        cmocka_unit_test(npy_arrays_come_out_row_major_and_little_endian),
        cmocka_unit_test(a_damaged_npy_file_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
