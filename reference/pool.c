/* Finds blocks whose values have a wanted size, by calling the format's decoder on random bytes. */
#include "reference/pool.h"

#include "support/watch.h"

#include <math.h>
#include <string.h>

enum { TRIES_PER_BYTE = 12, KIND_COUNT = POOL_WIDE + 1 };

struct block_pool {
    block_band bands[KIND_COUNT][BANDS_PER_KIND];
};

/* The peaks, as powers of two, that the bands of small and large blocks stay below. */
static const int tiny_exponents[BANDS_PER_KIND] = {-9, -14, -17, -21};
static const int huge_exponents[BANDS_PER_KIND] = {10, 16, 22, 30};

/* A random walk over blocks whose peak never exceeds `high`, and never falls until it has reached `low`. */
typedef struct {
    const native_format *format;
    random_source *random;
    uint8_t *block, *saved;
    double low, high, peak;
} block_walk;

/* Infinite for a block that is not finite. Gives up once the peak is above `limit`. */
static double block_peak(const native_format *format, const uint8_t *block, double limit) {
    double peak = 0;
    format_watch_decoder(format);
    for (uint32_t i = 0; i < ek_stored_values(format->definition) && peak <= limit; i++) {
        const double size = fabsf(ek_decode(format->definition, block, i, format->params));
        peak = isnan(size) ? INFINITY : fmax(peak, size);
    }
    watch_end();
    return peak;
}

static bool try_random_bytes(block_walk *walk, uint32_t first, uint32_t count) {
    memcpy(walk->saved, walk->block + first, count);
    random_bytes(walk->random, walk->block + first, count);
    const double limit = fmax(walk->high, walk->peak), peak = block_peak(walk->format, walk->block, limit);
    /* A walk that starts too high, even at infinity, may only come down. */
    const bool accepted = peak <= limit && peak >= fmin(walk->low, walk->peak);
    if (accepted)
        walk->peak = peak;
    else
        memcpy(walk->block + first, walk->saved, count);
    return accepted;
}

/* Halving isolates the few bytes that hold scales; all the others take any value at the first try. */
static void randomise(block_walk *walk, uint32_t first, uint32_t count) {
    for (int tries = count == 1 ? TRIES_PER_BYTE : 1; tries > 0; tries--)
        if (try_random_bytes(walk, first, count)) return;
    if (count == 1) return;
    randomise(walk, first, count / 2);
    randomise(walk, first + count / 2, count - count / 2);
}

static void fill_with_random(const native_format *format, random_source *random, int exponent,
                             uint8_t *blocks, int64_t length) {
    const uint32_t bytes = format->definition->bytes;
    arena memory = {0};
    block_walk walk = {.format = format,
                       .random = random,
                       .block = arena_alloc(&memory, bytes),
                       .saved = arena_alloc(&memory, bytes),
                       .low = ldexp(1, exponent - 3),
                       .high = ldexp(1, exponent)};
    walk.peak = block_peak(format, walk.block, INFINITY);
    /* The first passes leave behind blocks whose wild scales multiply only zeros. */
    for (int pass = 0; pass < 16 || (pass < 128 && (walk.peak < walk.low || walk.peak > walk.high)); pass++)
        randomise(&walk, 0, bytes);
    for (int64_t done = 0; done < length; done += format->definition->values) {
        randomise(&walk, 0, bytes);
        memcpy(blocks + format_row_bytes(format, done), walk.block, bytes);
    }
    arena_release(&memory);
}

static void fill_with_encoded(const native_format *format, random_source *random, uint8_t *blocks,
                              int64_t length) {
    arena memory = {0};
    float *values = ARENA_ARRAY(&memory, float, length);
    for (int64_t done = 0; done < length; done += format->encode_span)
        random_normals(random, values + done, format->encode_span, exp2(2 * random_uniform(random) - 1));
    format_encode(format, format->params, EK_NATURAL, values, length, blocks);
    arena_release(&memory);
}

static void fill_with_mixture(native_format *format, random_source *random, uint8_t *blocks, int64_t length) {
    for (int64_t done = 0; done < length; done += format->span) {
        const block_band *band = pool_band(format, (pool_kind)random_below(random, POOL_WIDE), random);
        uint8_t *span = blocks + format_row_bytes(format, done);
        const bool zeros_are_valid = isfinite(block_peak(format, span, INFINITY));
        if (random_below(random, 8) || !zeros_are_valid)
            band_fill_row(band, format, random, span, format->span);
    }
}

static double stored_rms(const native_format *format, const uint8_t *blocks, int64_t length) {
    const int64_t count = format_length_in(format, EK_STORED, length);
    arena memory = {0};
    measured *stored = ARENA_ARRAY(&memory, measured, count);
    format_decode(format, format->params, blocks, length, stored);
    double squares = 0;
    for (int64_t i = 0; i < count; i++)
        squares += stored[i].value * stored[i].value;
    arena_release(&memory);
    return squares > 0x1p-100 ? sqrt(squares / (double)count) : 1;
}

static block_band make_band(native_format *format, pool_kind kind, uint32_t index) {
    const int64_t wanted = kind == POOL_TINY || kind == POOL_HUGE ? 2048 : 8192;
    const int64_t length = (wanted / format->encode_span + 4) * format->encode_span;
    uint8_t *blocks = arena_alloc(&format->shelf->memory, (size_t)format_row_bytes(format, length));
    random_source random = random_start(format->shelf->seed, format->definition->name);
    random.state ^= kind * BANDS_PER_KIND + index + 1;
    if (kind == POOL_WIDE)
        fill_with_mixture(format, &random, blocks, length);
    else if (kind == POOL_TINY || kind == POOL_HUGE)
        fill_with_random(format, &random, (kind == POOL_TINY ? tiny_exponents : huge_exponents)[index],
                         blocks, length);
    else if (kind == POOL_NORMAL && format_can_encode(format))
        fill_with_encoded(format, &random, blocks, length);
    else
        fill_with_random(format, &random, 2, blocks, length);
    return (block_band){blocks, (uint32_t)(length / format->span), stored_rms(format, blocks, length)};
}

static bool has_bands(pool_kind kind) {
    return kind == POOL_TINY || kind == POOL_HUGE;
}

const block_band *pool_band(native_format *format, pool_kind kind, random_source *random) {
    return pool_band_at(format, kind, has_bands(kind) ? (uint32_t)random_below(random, BANDS_PER_KIND) : 0);
}

const block_band *pool_band_at(native_format *format, pool_kind kind, uint32_t index) {
    if (!has_bands(kind)) index = 0;
    if (!format->pools) format->pools = ARENA_NEW(&format->shelf->memory, struct block_pool);
    block_band *band = &format->pools->bands[kind][index];
    if (!band->spans) *band = make_band(format, kind, index);
    return band;
}

void band_fill_row(const block_band *band, const native_format *format, random_source *random, uint8_t *row,
                   int64_t length) {
    const int64_t bytes = format_row_bytes(format, format->span);
    for (int64_t i = 0; i < length / format->span; i++)
        memcpy(row + i * bytes, band->spans + random_below(random, band->count) * bytes, (size_t)bytes);
}
