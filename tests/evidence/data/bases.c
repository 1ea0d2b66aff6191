/* Exact formats, whose bases lose a value in each way that a step can. */
#include <ek.h>

typedef struct {
    float values[4];
} block;

static float decode(const block *b, uint32_t i) {
    return b->values[i];
}

static void encode(const float *x, block *b) {
    for (uint32_t i = 0; i < 4; i++)
        b->values[i] = x[i];
}

#define BASIS(name, ...)                                                                                     \
    typedef block name;                                                                                      \
    EK_FORMAT(name, .values = 4, .decode = decode, .encode_stored = encode, .basis = {__VA_ARGS__})

static const int8_t signs[4] = {1, -1, -1, 1}, few_signs[4] = {1, -1, -1}, holed_signs[4] = {1, 0, -1, 1};
static const float turn[4] = {0.6f, 0.8f, -0.8f, 0.6f}, flat[4] = {0.6f, 0.8f, -0.6f, -0.8f};

BASIS(good_basis, EK_DIAGONAL(signs), EK_BLOCK_MATRIX(2, turn));
BASIS(bad_short_table, EK_DIAGONAL(few_signs));
BASIS(bad_zero_sign, EK_BLOCK_MATRIX(2, turn), EK_DIAGONAL(holed_signs));
BASIS(bad_flat_matrix, EK_BLOCK_MATRIX(2, flat));

typedef block bad_order;

typedef struct {
    uint8_t order[4];
} ordering;

static float decode_ordered(const block *b, uint32_t i, const ordering *unused) {
    return decode(b, i);
}

static void encode_ordered(const float *x, block *b, const ordering *unused) {
    encode(x, b);
}

static void default_order(ordering *p) {
    *p = (ordering){{2, 0, 1}};
}

EK_FORMAT_WITH_PARAMS(bad_order, ordering, .values = 4, .decode = decode_ordered,
                      .encode_stored = encode_ordered, .defaults = default_order,
                      .basis = {EK_PERMUTE(ordering, order)});
