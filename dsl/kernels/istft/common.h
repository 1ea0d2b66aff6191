/* What any schedule of the iSTFT needs: exact angles, the default window and the checks of a call. */
#ifndef EK_KERNELS_ISTFT_COMMON_H
#define EK_KERNELS_ISTFT_COMMON_H

#include "tile/plan.h"

/* The longest transform or window. Every integer up to here is exact in binary32. */
enum { ISTFT_LONGEST = 1 << 24 };

/* The cosine and sine of `part` / `whole` of a turn, for part < whole. Whole quarter turns come off in
 * integers, so a result near zero keeps its precision: the first and last samples are divided by one. */
static inline ek_f32x2 istft_turn(uint32_t part, uint32_t whole) {
    const uint32_t quarters = (4 * part + whole / 2) / whole;
    const float angle = 1.57079632679489662f * ((float)(int32_t)(4 * part - quarters * whole) / (float)whole);
    const float cosine = cosf(angle), sine = sinf(angle), sign = quarters & 2 ? -1.0f : 1.0f;
    return (ek_f32x2){sign * (quarters & 1 ? -sine : cosine), sign * (quarters & 1 ? cosine : sine)};
}

static inline float istft_hann(uint32_t k, uint32_t length) {
    const ek_f32x2 half_angle = istft_turn(k, 2 * length);
    return half_angle[1] * half_angle[1];
}

/* States a call's requirements and extents, and returns the number of its samples. */
static inline ek_int plan_istft(const float *mag_phase, const float *window, const float *out, ek_int n_fft,
                                ek_int hop, ek_int window_length, ek_int n_frames) {
    REQUIRE_AT_LEAST(n_fft, 1);
    REQUIRE_AT_LEAST(hop, 1);
    REQUIRE_AT_LEAST(window_length, 1);
    REQUIRE_AT_LEAST(n_frames, 1);
    ek_require(n_fft <= ISTFT_LONGEST && window_length <= ISTFT_LONGEST,
               "n_fft is {} and window_length {}; neither may exceed {}", n_fft, window_length,
               ISTFT_LONGEST);
    const ek_int frame_bins = n_fft / 2 + 1, n_bins = n_frames * frame_bins;
    const ek_int n_samples = (n_frames - 1) * hop + window_length;
    /* Some drivers count a loop's last test as a trip. */
    const ek_int trips = min_int(ceil_div(window_length, hop), n_frames) * (frame_bins + 2) + 1;
    ek_require(
        trips <= ek_device(EK_MAX_LOOP_TRIPS),
        "a sample takes {} loop iterations, and this device allows {}; use a longer hop or a shorter n_fft",
        trips, ek_device(EK_MAX_LOOP_TRIPS));
    ek_extent(mag_phase, 8 * n_bins);
    if (ek_given(window)) ek_extent(window, 4 * window_length);
    ek_extent(out, 4 * n_samples);
    return n_samples;
}

#endif
