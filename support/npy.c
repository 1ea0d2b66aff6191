/* NumPy's .npy format: a signature, a version, the length of a header, the header, and the data. The header
 * is a Python dictionary: {'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), } */
#include "support/tensor.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

static const char signature[6] = {'\x93', 'N', 'U', 'M', 'P', 'Y'};

/* The header from the key's value on; empty if it lacks the key. */
static const char *value_of(const char *header, const char *key) {
    const char *at = strstr(header, key);
    return at ? at + strlen(key) + strspn(at + strlen(key), "'\": ") : "";
}

/* Such as <f4: a byte order, a kind and a width. */
static const tensor_type *read_type(const char *at) {
    if (strlen(at) < 4 || !strchr("<>|=", at[0]) || !strchr("'\"", at[3])) return NULL;
    const tensor_kind kind = at[1] == 'f' ? TENSOR_FLOAT : at[1] == 'i' ? TENSOR_SIGNED : TENSOR_UNSIGNED;
    return strchr("fiub", at[1]) ? tensor_type_of(kind, (uint32_t)(at[2] - '0')) : NULL;
}

static bool read_shape(const char *at, tensor *t) {
    if (*at++ != '(') return false;
    for (at += strspn(at, " "); *at != ')'; at += strspn(at, "L, ")) {
        if (t->rank == TENSOR_MAX_RANK || !isdigit((unsigned char)*at)) return false;
        char *end;
        t->shape[t->rank++] = strtoull(at, &end, 10);
        at = end;
    }
    return true;
}

/* Where an element lies if the first index is the fastest. */
static uint64_t column_major_place(const tensor *t, uint64_t index) {
    uint64_t place = 0;
    for (uint32_t axis = t->rank; axis-- > 0; index /= t->shape[axis])
        place = place * t->shape[axis] + index % t->shape[axis];
    return place;
}

static const uint8_t *rearranged(arena *memory, const tensor *t, bool column_major, bool big_endian) {
    const uint32_t width = t->type->bytes;
    const uint64_t count = tensor_count(t);
    uint8_t *copy = arena_alloc(memory, count * width);
    for (uint64_t i = 0; i < count; i++) {
        const uint8_t *from = t->bytes + (column_major ? column_major_place(t, i) : i) * width;
        for (uint32_t byte = 0; byte < width; byte++)
            copy[i * width + byte] = from[big_endian ? width - 1 - byte : byte];
    }
    return copy;
}

const char *npy_parse(tensor_set *set, const uint8_t *bytes, size_t size) {
    if (size < 12 || memcmp(bytes, signature, sizeof signature) != 0) return "it is not a .npy file";
    const uint8_t version = bytes[6];
    if (version < 1 || version > 3) return "only versions 1 to 3 of the .npy format are supported";
    const size_t start = version == 1 ? 10 : 12;
    size_t length = 0;
    for (size_t i = 8; i < start; i++)
        length |= (size_t)bytes[i] << (8 * (i - 8));
    if (length > size - start) return "the file is cut short, within its header";
    const char *header = memcpy(arena_alloc(set->memory, length + 1), bytes + start, length);

    const char *type = value_of(header, "descr"), *order = value_of(header, "fortran_order");
    tensor t = {.name = "", .type = read_type(type), .bytes = bytes + start + length};
    if (!t.type) return "its elements must be floats of 16 to 64 bits, or integers";
    const bool column_major = !strncmp(order, "True", 4), big_endian = type[0] == '>';
    if (!column_major && strncmp(order, "False", 5) != 0) return "its header lacks 'fortran_order'";
    if (!read_shape(value_of(header, "shape"), &t))
        return arena_printf(set->memory, "its shape must be up to %d whole numbers", TENSOR_MAX_RANK);
    if (!tensor_has_size(&t, size - start - length))
        return arena_printf(set->memory, "%s %s does not take the %zu bytes that follow the header",
                            t.type->name, tensor_shape_text(set->memory, t.shape, t.rank),
                            size - start - length);
    if (column_major || big_endian) t.bytes = rearranged(set->memory, &t, column_major, big_endian);
    LIST_PUSH(set->memory, set->tensors, t);
    return NULL;
}
