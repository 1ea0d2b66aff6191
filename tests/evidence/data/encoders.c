/* Honest formats that are crude, and formats whose encoders have one mistake each. */
#include <ek.h>

typedef struct {
    ek_f16 d;
    uint8_t qs[16];
} block;

/* How a block of `bits`-bit codes is decoded and encoded. A code stands for (code - middle) times the scale.
 */
typedef struct {
    uint32_t bits;
    float middle;
    float peak_steps, mean_steps,
        rms_steps;     /* the scale is the sum of these three measures, each times its factor */
    float stored_gain; /* 1, unless the scale is stored wrongly */
    uint32_t swap;     /* value i is put at i ^ swap */
    int truncates, rounds_down, rotates;
} design;

static float decode(const block *b, uint32_t i, design how) {
    return ek_f16_to_f32(b->d) * ((float)ek_bits(b->qs, how.bits * i, how.bits) - how.middle);
}

static void encode(const float *given, block *b, design how) {
    float x[32], peak = 0, sum = 0, squares = 0;
    for (uint32_t i = 0; i < 32; i++) {
        x[i] = how.rotates ? 0.0f : given[i];
        for (uint32_t j = 0; j < 32 && how.rotates; j++)
            x[i] += (0x96696996u >> (i & j) & 1 ? -0.17677669f : 0.17677669f) * given[j];
        peak = fmaxf(peak, fabsf(x[i]));
        sum += fabsf(x[i]);
        squares += x[i] * x[i];
    }
    const float d = how.peak_steps * peak + how.mean_steps * sum / 32 + how.rms_steps * sqrtf(squares / 32);
    b->d = ek_f32_to_f16(how.stored_gain * d);
    for (uint32_t i = 0; i < 32; i++) {
        const float steps = d > 0 ? x[i] / d : 0;
        const float code = how.truncates ? truncf(steps) + how.middle
                                         : floorf(steps + how.middle + (how.rounds_down ? 0 : 0.5f));
        ek_put_bits(b->qs, how.bits * (i ^ how.swap), how.bits,
                    (uint32_t)fminf(fmaxf(code, 0), (float)((1u << how.bits) - 1)));
    }
}

#define FUNCTIONS(name, ...)                                                                                 \
    typedef block name;                                                                                      \
    static float name##_decode(const name *b, uint32_t i) {                                                  \
        return decode(b, i, (design){__VA_ARGS__});                                                          \
    }                                                                                                        \
    static void name##_encode(const float *x, name *b) {                                                     \
        encode(x, b, (design){__VA_ARGS__});                                                                 \
    }

#define PLAIN(name, ...)                                                                                     \
    FUNCTIONS(name, __VA_ARGS__)                                                                             \
    EK_FORMAT(name, .values = 32, .decode = name##_decode, .encode = name##_encode)

#define ROTATED(name, member, ...)                                                                           \
    FUNCTIONS(name, __VA_ARGS__)                                                                             \
    EK_FORMAT(name, .values = 32, .decode = name##_decode, .member = name##_encode,                          \
              .basis = {EK_HADAMARD(32)})

#define ONE_BIT .bits = 1, .middle = 0.5f
#define FOUR_BITS .bits = 4, .middle = 8, .peak_steps = 1.0f / 7

PLAIN(good_sign_mean, ONE_BIT, .mean_steps = 2, .stored_gain = 1);
PLAIN(good_sign_peak, ONE_BIT, .peak_steps = 2, .stored_gain = 1);
PLAIN(good_sign_lloyd, ONE_BIT, .rms_steps = 1.596f, .stored_gain = 1);
PLAIN(good_sign_unbiased, ONE_BIT, .rms_steps = 2.507f, .stored_gain = 1);
PLAIN(good_ternary_peak, .bits = 2, .middle = 1, .peak_steps = 1, .stored_gain = 1);
PLAIN(good_ternary_mean, .bits = 2, .middle = 1, .mean_steps = 1, .stored_gain = 1);
PLAIN(good_two_inside_peak, .bits = 2, .middle = 1.5f, .peak_steps = 0.5f, .stored_gain = 1);
PLAIN(good_two_lopsided, .bits = 2, .middle = 2, .peak_steps = 0.5f, .stored_gain = 1);
PLAIN(good_four_inside_peak, .bits = 4, .middle = 7.5f, .peak_steps = 0.125f, .stored_gain = 1);
PLAIN(good_four_clipping, .bits = 4, .middle = 7.5f, .peak_steps = 0.85f / 7.5f, .stored_gain = 1);
PLAIN(good_four_truncating, FOUR_BITS, .truncates = 1, .stored_gain = 1);
PLAIN(good_four_rounding_down, FOUR_BITS, .rounds_down = 1, .stored_gain = 1);
PLAIN(good_unsigned, .bits = 4, .peak_steps = 1.0f / 15, .stored_gain = 1);
ROTATED(good_rotating, encode, FOUR_BITS, .rotates = 1, .stored_gain = 1);

FUNCTIONS(bad_gain, FOUR_BITS, .stored_gain = 1)
EK_FORMAT(bad_gain, .values = 32, .decode = bad_gain_decode, .encode_stored = bad_gain_encode,
          .basis = {EK_GAIN(2)});
PLAIN(bad_nibbles, FOUR_BITS, .swap = 1, .stored_gain = 1);
PLAIN(bad_sign, FOUR_BITS, .stored_gain = -1);
PLAIN(bad_scale, FOUR_BITS, .stored_gain = 7.0f / 8);
PLAIN(bad_scale_one_bit, ONE_BIT, .mean_steps = 2, .stored_gain = 2);
PLAIN(bad_no_scale, FOUR_BITS);
PLAIN(bad_infinite, FOUR_BITS, .stored_gain = 1e9f);
PLAIN(bad_no_basis, FOUR_BITS, .rotates = 1, .stored_gain = 1);
ROTATED(bad_unrotated, encode, FOUR_BITS, .stored_gain = 1);
ROTATED(bad_rotated_twice, encode_stored, FOUR_BITS, .rotates = 1, .stored_gain = 1);
