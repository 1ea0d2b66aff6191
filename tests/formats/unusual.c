/* Formats that reach what the built-in ones do not: every kind of basis step in awkward orders, transforms of
 * every size, blocks of odd lengths, and encoders of each kind. */
#include <ek.h>

/* Blocks that hold their stored values as they are, so that a single misplaced rounding changes the bytes. */
#define PLAIN_BLOCK(name, count)                                                                             \
    typedef struct {                                                                                         \
        float y[count];                                                                                      \
    } name;                                                                                                  \
    static float name##_decode(const name *b, uint32_t i) {                                                  \
        return b->y[i];                                                                                      \
    }                                                                                                        \
    static void name##_encode(const float *y, name *b) {                                                     \
        memcpy(b->y, y, sizeof b->y);                                                                        \
    }

#define PLAIN_FORMAT(name, natural, count, ...)                                                              \
    PLAIN_BLOCK(name, count)                                                                                 \
    EK_FORMAT(name, .values = (natural), .stored = (count), .decode = name##_decode,                         \
              .encode_stored = name##_encode, .basis = {__VA_ARGS__})

static const float weights[6] = {0.3f, -1.7f, 1.1f, 0.9f, -0.6f, 1.3f};
static const int8_t odd_signs[3] = {1, -1, -1};
static const int8_t signs[40] = {1, -1, -1, 1, -1, 1,  1, 1, -1, -1, 1,  -1, 1,  1,  -1, 1,  -1, -1, -1, 1,
                                 1, 1,  -1, 1, -1, -1, 1, 1, -1, 1,  -1, 1,  -1, -1, 1,  -1, -1, -1, 1,  1};
static const uint8_t order[8] = {3, 0, 6, 1, 7, 2, 4, 5};
static const float mixer[9] = {0.8f, -0.3f, 0.5f, 0.1f, 0.9f, -0.7f, -0.4f, 0.2f, 0.6f};
static const float two_by_three[6] = {0.7f, -0.2f, 0.4f, 0.3f, 1.1f, -0.9f};

PLAIN_FORMAT(only_scaled, 4, 4, EK_DIAGONAL(weights), EK_GAIN(0.3f), EK_DIAGONAL(odd_signs));
PLAIN_FORMAT(hadamard_2, 2, 2, EK_DIAGONAL(signs), EK_HADAMARD(2), EK_DIAGONAL(odd_signs));
PLAIN_FORMAT(hadamard_twice, 8, 8, EK_HADAMARD(8), EK_DIAGONAL(signs), EK_GAIN(1.7f), EK_HADAMARD(64),
             EK_DIAGONAL(weights));
PLAIN_FORMAT(hadamard_2048, 16, 16, EK_GAIN(0.1f), EK_HADAMARD(2048), EK_GAIN(3.0f));
PLAIN_FORMAT(permuted, 4, 4, EK_DIAGONAL(weights), EK_PERMUTE(order), EK_DIAGONAL(signs));
PLAIN_FORMAT(widened, 8, 12, EK_PERMUTE(order), EK_HADAMARD(4), EK_PROJECTION(2, 3, two_by_three),
             EK_GAIN(0.7f), EK_BLOCK_MATRIX(3, mixer), EK_PERMUTE(order), EK_HADAMARD(16),
             EK_DIAGONAL(weights));
PLAIN_FORMAT(narrowed, 6, 4, EK_PROJECTION(3, 2, two_by_three), EK_HADAMARD(8));

/* Three bytes a block, so that up to three lanes share a word; its steps' tables are parameters. */
typedef struct {
    int8_t y[3];
} calibrated;

typedef struct {
    float step, weights[3];
    uint16_t order[6];
} calibration;

static float calibrated_decode(const calibrated *b, uint32_t i, const calibration *params) {
    return params->step * (float)b->y[i];
}

static void calibrated_encode(const float *y, calibrated *b, const calibration *params) {
    for (uint32_t i = 0; i < 3; i++)
        b->y[i] = (int8_t)roundf(fminf(fmaxf(y[i] / params->step, -127.0f), 127.0f));
}

static void calibrated_defaults(calibration *params) {
    *params = (calibration){0.03f, {1.5f, -0.5f, 0.9f}, {4, 2, 0, 5, 1, 3}};
}

EK_FORMAT_WITH_PARAMS(calibrated, calibration, .values = 3, .decode = calibrated_decode,
                      .encode_stored = calibrated_encode, .defaults = calibrated_defaults,
                      .basis = {EK_DIAGONAL(calibration, weights), EK_PERMUTE(calibration, order)});

/* A workgroup-wide encoder of stored values, of two blocks at a time, under a transform of several such
 * pairs. */
typedef struct {
    ek_bf16 y[5];
} paired;

static float paired_decode(const paired *b, uint32_t i) {
    return ek_bf16_to_f32(b->y[i]);
}

static void paired_encode(const float *y, paired *blocks) {
    for (uint32_t i = 0; i < 10; i++)
        blocks[i / 5].y[i % 5] = ek_f32_to_bf16(y[i]);
}

static void paired_encode_group(const float *y, paired *blocks) {
    for (uint32_t i = ek_local_id(); i < 10; i += ek_local_size())
        blocks[i / 5].y[i % 5] = ek_f32_to_bf16(y[i]);
}

EK_FORMAT(paired, .values = 5, .decode = paired_decode, .encode_stored = paired_encode,
          .encode_group = paired_encode_group, .encode_blocks = 2, .basis = {EK_HADAMARD(8)});
