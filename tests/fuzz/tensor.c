/* Fuzzes the readers of .npy and safetensors files, and reads what they accept from end to end. */
#include "support/tensor.h"
#include "tests/fuzz/fuzz.h"

#include <stdlib.h>
#include <string.h>

typedef const char *tensor_parser(tensor_set *set, const uint8_t *bytes, size_t size);

static void read_with(tensor_parser *parse, const uint8_t *bytes, size_t size) {
    arena memory = {0};
    tensor_set set = {.memory = &memory};
    const char *error = parse(&set, bytes, size);
    for (uint32_t i = 0; !error && i < set.tensors.count; i++) {
        const tensor *t = &set.tensors.items[i];
        assert(t->bytes >= bytes && tensor_size(t) <= (size_t)(bytes + size - t->bytes));
        /* A type that we do not know has no width, so the file's size does not bound its count. */
        for (uint64_t element = 0; t->type->bytes && element < tensor_count(t); element++)
            tensor_value(t, element);
        tensor_shape_text(&memory, t->shape, t->rank);
    }
    arena_release(&memory);
}

/* A mutation seldom keeps a header's stated length right, so the input is also tried as the header alone. */
static void read_as_header(tensor_parser *parse, const char *magic, size_t magic_bytes, size_t length_bytes,
                           const uint8_t *header, uint64_t size) {
    enum { DATA_BYTES = 48 };
    const size_t start = magic_bytes + length_bytes, total = start + size + DATA_BYTES;
    uint8_t *file = calloc(1, total);
    assert(file);
    memcpy(file, magic, magic_bytes);
    memcpy(file + magic_bytes, &size, length_bytes);
    memcpy(file + start, header, size);
    read_with(parse, file, total);
    free(file);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    read_with(npy_parse, bytes, size);
    read_with(safetensors_parse, bytes, size);
    read_as_header(npy_parse, "\x93NUMPY\1\0", 8, 2, bytes, size);
    read_as_header(npy_parse, "\x93NUMPY\2\0", 8, 4, bytes, size);
    read_as_header(safetensors_parse, "", 0, 8, bytes, size);
    return 0;
}
