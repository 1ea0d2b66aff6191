/* istft: the inverse short-time Fourier transform.
 *
 * One kernel takes every sine and cosine, once. The other gives each sample a lane, which adds up the frames
 * that cover it, so nothing is accumulated in memory and the work is linear in the number of frames. */
#include "kernels/istft/common.h"

enum { ISTFT_LANES = 128 };

/* Fills `bins` with each bin's real and imaginary parts, weighted for the inverse transform, `roots` with the
 * n_fft roots of unity, and `weights` with the window. */
EK_KERNEL tabulate(const float *mag_phase, const float *window, ek_f32x2 *bins, ek_f32x2 *roots,
                   float *weights, uint32_t n_fft, uint32_t window_length, uint32_t n_bins,
                   uint32_t has_window) {
    ek_workgroup(ISTFT_LANES);
    const uint32_t i = folded_group_id() * ISTFT_LANES + ek_local_id();
    if (i < n_bins) {
        const uint32_t f = i % (n_fft / 2 + 1);
        const float mirrors = f == 0 || 2 * f == n_fft ? 1.0f : 2.0f;
        const float magnitude = mag_phase[2 * i] * (mirrors / (float)n_fft), phase = mag_phase[2 * i + 1];
        bins[i] = (ek_f32x2){magnitude * cosf(phase), magnitude * sinf(phase)};
    }
    if (i < n_fft) roots[i] = istft_turn(i, n_fft);
    if (i < window_length) weights[i] = has_window ? window[i] : istft_hann(i, window_length);
}

/* Sample k of the frame with these bins. */
static float istft_sample(const ek_f32x2 *bins, const ek_f32x2 *roots, uint32_t n_fft, uint32_t k) {
    const uint32_t step = k % n_fft;
    uint32_t angle = 0; /* f * k modulo n_fft */
    float sum = 0.0f;
    for (uint32_t f = 0; f <= n_fft / 2; f++) {
        const ek_f32x2 products = bins[f] * roots[angle];
        sum += products[0] - products[1];
        angle += step;
        angle -= angle >= n_fft ? n_fft : 0;
    }
    return sum;
}

EK_KERNEL overlap_add(const ek_f32x2 *bins, const ek_f32x2 *roots, const float *weights, float *out,
                      uint32_t n_fft, uint32_t hop, uint32_t window_length, uint32_t n_frames,
                      uint32_t n_samples) {
    ek_workgroup(ISTFT_LANES);
    const uint32_t i = folded_group_id() * ISTFT_LANES + ek_local_id();
    if (i >= n_samples) return;
    const uint32_t first = i < window_length ? 0 : (i - window_length) / hop + 1,
                   end = min_u32(i / hop + 1, n_frames);
    float sum = 0.0f, energy = 0.0f;
    for (uint32_t t = first; t < end; t++) {
        const uint32_t k = i - t * hop;
        const float weight = weights[k];
        sum += weight * istft_sample(bins + t * (n_fft / 2 + 1), roots, n_fft, k);
        energy += weight * weight;
    }
    out[i] = energy > 1e-8f ? sum / energy : 0.0f;
}

EK_OPERATOR istft(const float *mag_phase, const float *window, float *out, ek_int n_fft, ek_int hop,
                  ek_int window_length, ek_int n_frames) {
    const ek_int n_samples = plan_istft(mag_phase, window, out, n_fft, hop, window_length, n_frames);
    const ek_int n_bins = n_frames * (n_fft / 2 + 1);
    ek_f32x2 *bins = ek_scratch(8 * n_bins), *roots = ek_scratch(8 * n_fft);
    float *weights = ek_scratch(4 * window_length);
    folded_grid(ceil_div(max_int(n_bins, max_int(n_fft, window_length)), ISTFT_LANES));
    tabulate(mag_phase, window, bins, roots, weights, (uint32_t)n_fft, (uint32_t)window_length,
             (uint32_t)n_bins, ek_given(window));
    folded_grid(ceil_div(n_samples, ISTFT_LANES));
    overlap_add(bins, roots, weights, out, (uint32_t)n_fft, (uint32_t)min_int(hop, n_samples),
                (uint32_t)window_length, (uint32_t)n_frames, (uint32_t)n_samples);
}
