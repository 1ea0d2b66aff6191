/* Offsets whose parts are out of range on their own, in every kind of memory. `back` is -9, wrapped. */
#include <ek.h>

enum { WORDS = 512, OUTPUTS = 12 };

static const uint32_t primes[8] = {2, 3, 5, 7, 11, 13, 17, 19};

static uint32_t word_at(const uint32_t *words, uint32_t offset) {
    return *(const uint32_t *)((const uint8_t *)words + offset);
}

/* `staged` is room for 16 words. */
static void gather(const uint32_t *in, uint32_t *out, ek_u32x4 *staged, uint32_t back) {
    const uint32_t skip = 36 + (in[0] >> 31 << 2), bytes_back = back * 4 & ~(skip - 36);
    /* The first sum vouches for its neighbours on both sides, but not for one that is far away. */
    out[0] =
        word_at(in, bytes_back + 48) + word_at(in, bytes_back + 44) * 3 + word_at(in, bytes_back + 52) * 5;
    out[1] = word_at(in, bytes_back + 1500) + word_at(in, bytes_back + skip);
    /* An access that may not happen vouches for nothing. */
    const uint32_t maybe = back * 3;
    out[2] = maybe < WORDS ? ((const uint8_t *)in)[maybe] : 0;
    out[3] = ((const uint8_t *)in)[maybe + 27];
    out[4] = in[back + 9] + in[back + 300];
    out[5] = primes[back + 9 + in[2] % 8] + primes[(back + 0x8000000c) & 0x7fffffff] * 32;
    out[6] = word_at(primes, bytes_back + 44);

    uint32_t own[16];
    for (uint32_t i = 0; i < 16; i++)
        own[back + i + 9] = in[i];
    out[7] = own[-back - 1] + word_at(own, bytes_back + 40);

    /* Wide and narrow accesses of one array, from one term. */
    for (uint32_t i = 0; i < 4; i++)
        staged[back + i + 9] = (ek_u32x4){in[i], in[i + 4], in[i + 8], in[i + 12]};
    const uint8_t *from = (const uint8_t *)staged;
    const uint32_t odd = (back * 16 | 4) + in[3] % 4 * 16;
    out[8] = *(const uint32_t *)(from + (odd + 144));
    out[9] = (*(const ek_u32x4 *)(from + (odd + 140)))[3];
    out[10] = (*(const ek_u32x2 *)(from + (odd + 148)))[1];
    out[11] = from[odd + 143];
}

EK_KERNEL offsets_kernel(const uint32_t *in, uint32_t *out, uint32_t back) {
    EK_SHARED ek_u32x4 staged[4];
    gather(in, out, staged, back);
}

EK_OPERATOR offsets(const uint32_t *in, uint32_t *out) {
    ek_extent(in, 4 * WORDS);
    ek_extent(out, 4 * OUTPUTS);
    ek_grid(1, 1, 1);
    offsets_kernel(in, out, -9u);
}

EK_CASES(offsets, "");

#ifndef EK_COMPILER
void offsets_reference(const uint32_t *in, uint32_t *out) {
    ek_u32x4 staged[4];
    gather(in, out, staged, -9u);
}
#endif
