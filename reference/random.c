/* Seeded random numbers, from SplitMix64. */
#include "reference/random.h"

#include <math.h>

random_source random_start(uint64_t seed, const char *label) {
    random_source source = {seed};
    for (; *label; label++)
        source.state = random_bits(&source) ^ (uint8_t)*label;
    return source;
}

uint64_t random_bits(random_source *source) {
    uint64_t bits = source->state += 0x9E3779B97F4A7C15u;
    bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9u;
    bits = (bits ^ bits >> 27) * 0x94D049BB133111EBu;
    return bits ^ bits >> 31;
}

int64_t random_below(random_source *source, int64_t limit) {
    return limit > 1 ? (int64_t)(random_bits(source) % (uint64_t)limit) : 0;
}

double random_uniform(random_source *source) {
    return (double)(random_bits(source) >> 11 | 1) * 0x1p-53;
}

double random_normal(random_source *source) {
    const double radius = sqrt(-2 * log(random_uniform(source)));
    return radius * cos(2 * M_PI * random_uniform(source));
}

void random_bytes(random_source *source, void *bytes, size_t count) {
    uint64_t bits = 0;
    for (size_t i = 0; i < count; i++, bits >>= 8) {
        if (i % 8 == 0) bits = random_bits(source);
        ((uint8_t *)bytes)[i] = (uint8_t)bits;
    }
}

void random_normals(random_source *source, float *values, size_t count, double deviation) {
    for (size_t i = 0; i < count; i++)
        values[i] = (float)(deviation * random_normal(source));
}

void random_shuffle(random_source *source, void *items, size_t count, size_t item_bytes) {
    for (; count > 1; count--) {
        uint8_t *last = (uint8_t *)items + (count - 1) * item_bytes;
        uint8_t *other = (uint8_t *)items + (size_t)random_below(source, (int64_t)count) * item_bytes;
        for (size_t i = 0; i < item_bytes; i++) {
            const uint8_t kept = last[i];
            last[i] = other[i];
            other[i] = kept;
        }
    }
}
