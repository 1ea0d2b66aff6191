/* tbq3_tcq as the fork's shaders see it: its host binds the codebook as a buffer. */
#include "formats/tbq3_tcq.c"

typedef tbq3_tcq tbq3_tcq_bound;

typedef struct {
    float levels[sizeof tbq3_tcq_levels / sizeof(float)];
} tbq3_tcq_codebook;

static float tbq3_tcq_bound_decode(const tbq3_tcq_bound *b, uint32_t i, const tbq3_tcq_codebook *codebook) {
    return ek_f16_to_f32(b->d) * codebook->levels[ek_bits(b->qs, 3 * i, 9)];
}

static void tbq3_tcq_bound_defaults(tbq3_tcq_codebook *codebook) {
    memcpy(codebook->levels, tbq3_tcq_levels, sizeof codebook->levels);
}

EK_FORMAT_WITH_PARAMS(tbq3_tcq_bound, tbq3_tcq_codebook, .values = 128, .decode = tbq3_tcq_bound_decode,
                      .defaults = tbq3_tcq_bound_defaults);
