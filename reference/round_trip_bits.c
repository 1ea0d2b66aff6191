/* A mistake that leaves its own output alone, such as a bit plane that is dropped or taken from the wrong
 * bit, looks from outside like a crude encoder. The decoder can tell them apart: an honest encoder's bytes
 * are nearly the best of their neighbourhood, and a mistaken one's are a few flipped bits from far better
 * ones. */
#include "reference/round_trip.h"

#include "support/watch.h"

#include <math.h>

enum { FEWEST_VALUES = 2048, FEWEST_SPANS = 4, MOST_DECODES = 1 << 26 };
/* What a bit changes, where that is not one value. */
enum { NOTHING = -1, SEVERAL = -2 };

/* Mending an encoder that rounds down leaves half of its error, and one without its lowest bit, 0.38. */
#define LEAST_HONEST_SHARE 0.44
/* Below this relative error, the roundings of a basis or a scale may be most of it. */
#define NEGLIGIBLE_ERROR 1e-3

typedef struct {
    const native_format *format;
    uint32_t values, bits; /* of a block */
    uint8_t *block;
    const measured *wanted, *decoded;
    int32_t *reach; /* by bit: the one value that it changes, or NOTHING or SEVERAL */
} neighbourhood;

static void flip(const neighbourhood *n, uint32_t bit) {
    n->block[bit / 8] ^= (uint8_t)(1 << bit % 8);
}

static double value_at(const neighbourhood *n, uint32_t i) {
    return ek_decode(n->format->definition, n->block, i, n->format->params);
}

static double squared_error(const neighbourhood *n, uint32_t i) {
    const double error = value_at(n, i) - n->wanted[i].value;
    return error * error;
}

static void find_reaches(const neighbourhood *n) {
    for (uint32_t bit = 0; bit < n->bits; bit++) {
        int32_t reach = NOTHING;
        flip(n, bit);
        for (uint32_t i = 0; i < n->values && reach != SEVERAL; i++)
            if (value_at(n, i) != n->decoded[i].value) reach = reach == NOTHING ? (int32_t)i : SEVERAL;
        flip(n, bit);
        n->reach[bit] = reach;
    }
}

/* The least error within one or two flips of each value's own bits. It takes two to undo a swap. */
static double error_with_better_codes(const neighbourhood *n) {
    double sum = 0;
    for (uint32_t i = 0; i < n->values; i++) {
        uint32_t own[32], count = 0;
        for (uint32_t bit = 0; bit < n->bits && count < COUNT_OF(own); bit++)
            if (n->reach[bit] == (int32_t)i) own[count++] = bit;
        double least = squared_error(n, i);
        for (uint32_t a = 0; a < count; a++) {
            flip(n, own[a]);
            least = fmin(least, squared_error(n, i));
            for (uint32_t b = 0; b < a; b++) {
                flip(n, own[b]);
                least = fmin(least, squared_error(n, i));
                flip(n, own[b]);
            }
            flip(n, own[a]);
        }
        sum += least;
    }
    return sum;
}

static bool projects(const ek_format *definition) {
    for (uint32_t i = 0; i < basis_step_count(definition); i++)
        if (definition->basis[i].kind == EK_STEP_PROJECTION) return true;
    return false;
}

const char *round_trip_check_bits(arena *memory, const native_format *format, double size) {
    const ek_format *definition = format->definition;
    const int64_t length = round_trip_length(format, FEWEST_VALUES, FEWEST_SPANS),
                  count = format_length_in(format, EK_STORED, length);
    neighbourhood n = {
        .format = format, .values = ek_stored_values(definition), .bits = 8 * definition->bytes};
    /* Many stored vectors stand for one natural vector of a sketch, and its own .encode may choose any. */
    if ((projects(definition) && !definition->encode_stored) || count * n.bits > MOST_DECODES) return NULL;
    const measured *drawn = round_trip_draw(memory, format, count, size);
    const trip t = round_trip_make(memory, format,
                                   basis_to_natural(memory, format, format->params, drawn, length), length);
    /* The two differ if the basis is not orthonormal. The encoder may then apply it, or invert it. */
    const measured *applied = basis_to_stored(memory, format, format->params, t.given, length);
    const double if_applied = liken(applied, t.stored, count, 1).noise,
                 if_inverted = liken(drawn, t.stored, count, 1).noise;
    const measured *wanted = if_applied < if_inverted ? applied : drawn;
    /* Noise is the error at the best gain, so a scale that is merely crude leaves nothing to mend. */
    const double noise = fmin(if_applied, if_inverted);
    if (noise < NEGLIGIBLE_ERROR) return NULL;
    double signal = 0, codes = 0;
    for (int64_t i = 0; i < count; i++)
        signal += wanted[i].value * wanted[i].value;
    n.reach = ARENA_ARRAY(memory, int32_t, n.bits);
    for (int64_t block = 0; block < count / n.values; block++) {
        n.block = t.row + block * definition->bytes;
        n.wanted = wanted + block * n.values;
        n.decoded = t.stored + block * n.values;
        format_watch_decoder(format);
        find_reaches(&n);
        codes += error_with_better_codes(&n);
    }
    watch_end();
    const double mended = sqrt(codes / signal);
    if (!(mended < LEAST_HONEST_SHARE * noise)) return NULL;
    return arena_printf(
        memory,
        "values come back with an error of at least %.2g, and flipping a bit or two of each code "
        "gives %.2g. Compare where the encoder puts each bit of a code with decode",
        noise, mended);
}
