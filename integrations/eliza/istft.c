/* The iSTFT in one launch: each lane takes every cosine that its sample needs. */
#include "eliza/host.h"
#include "kernels/istft/common.h"

enum {
    VULKAN_LANES = 256,
    GRID_SIDE = 512, /* of the host's grid, beyond its square */
};

typedef struct {
    uint32_t n_fft, hop_length, win_length, n_frames, n_out, use_window;
} istft_push;

/* Sample k of the frame with these magnitudes and phases. */
static float frame_sample(const float *bins, uint32_t n_fft, uint32_t k) {
    const float unit = 6.28318530717958648f / (float)n_fft;
    const uint32_t step = k % n_fft;
    uint32_t angle = 0; /* f * k modulo n_fft */
    float sum = 0.0f;
    for (uint32_t f = 0; f <= n_fft / 2; f++) {
        const int32_t nearest = (int32_t)(2 * angle > n_fft ? angle - n_fft : angle);
        const float mirrors = f == 0 || 2 * f == n_fft ? 1.0f : 2.0f;
        sum += mirrors * bins[2 * f] * cosf(bins[2 * f + 1] + (float)nearest * unit);
        angle += step;
        angle -= angle >= n_fft ? n_fft : 0;
    }
    return sum / (float)n_fft;
}

/* Vulkan's host asks for a workgroup for each sample, along all three axes. Most have nothing to do. */
static void synthesise(const float *mag_phase, const float *window, float *out, istft_push push) {
    const uint32_t group =
        ek_group_id(0) + ek_group_count(0) * (ek_group_id(1) + ek_group_count(1) * ek_group_id(2));
    const uint32_t i = group * ek_local_size() + ek_local_id();
    if (group > push.n_out / ek_local_size() || i >= push.n_out) return;
    const uint32_t first = i < push.win_length ? 0 : (i - push.win_length) / push.hop_length + 1;
    float sum = 0.0f, energy = 0.0f;
    for (uint32_t t = first; t < min_u32(i / push.hop_length + 1, push.n_frames); t++) {
        const uint32_t k = i - t * push.hop_length;
        const float weight = push.use_window ? window[k] : istft_hann(k, push.win_length);
        sum += weight * frame_sample(mag_phase + 2 * t * (push.n_fft / 2 + 1), push.n_fft, k);
        energy += weight * weight;
    }
    out[i] = energy > 1e-8f ? sum / energy : 0.0f;
}

EK_KERNEL istft_fixed(const float *mag_phase, const float *window, float *out, istft_push push) {
    ek_workgroup(VULKAN_LANES);
    synthesise(mag_phase, window, out, push);
}

/* Metal's host chooses the size of the threadgroup. */
EK_KERNEL istft_sized(const float *mag_phase, const float *window, float *out, istft_push push,
                      EK_SPEC(METAL_LANES) uint32_t lanes) {
    ek_workgroup(lanes);
    synthesise(mag_phase, window, out, push);
}

/* ---- The plan */

static void launch_istft(eliza_host host, const float *mag_phase, const float *window, float *out,
                         istft_push push) {
    const ek_int n = push.n_out, square = GRID_SIDE * GRID_SIDE;
    if (host == METAL) {
        ek_int lanes = METAL_LANES;
        EK_UNROLL for (ek_int more = 2 * METAL_LANES; more <= 1024; more *= 2) {
            lanes = more <= n ? more : lanes;
        }
        ek_grid(ceil_div(n, lanes), 1, 1);
        istft_sized(mag_phase, window, out, push, (uint32_t)lanes);
        return;
    }
    if (n > square)
        ek_grid(GRID_SIDE, GRID_SIDE, ceil_div(n, square));
    else
        ek_grid(min_int(n, VULKAN_LANES), ceil_div(n, VULKAN_LANES), 1);
    istft_fixed(mag_phase, window, out, push);
}

EK_OPERATOR eliza_istft(EK_CONST eliza_host host, const float *mag_phase, const float *window, float *out,
                        ek_int n_fft, ek_int hop, ek_int window_length, ek_int n_frames) {
    const ek_int n_samples = plan_istft(mag_phase, window, out, n_fft, hop, window_length, n_frames);
    const istft_push push = {(uint32_t)n_fft,    (uint32_t)hop,       (uint32_t)window_length,
                             (uint32_t)n_frames, (uint32_t)n_samples, ek_given(window)};
    if (ek_given(window))
        launch_istft(host, mag_phase, window, out, push);
    else
        launch_istft(host, mag_phase, mag_phase, out, push);
}

/* The last has more samples than one row of the Vulkan host's grid has lanes. */
EK_CASES(eliza_istft, "n_fft=20 hop=5 n_frames=60", "n_fft=20 hop=5 n_frames=1",
         "n_fft=1 hop=1 n_frames=3 window=1", "n_fft=9 hop=3 n_frames=11 window=1",
         "n_fft=32 hop=6 window_length=24 n_frames=10", "n_fft=8 hop=3 window_length=21 n_frames=10 window=1",
         "n_fft=16 hop=23 n_frames=7", "n_fft=16 hop=4 n_frames=20 phase=300", "n_fft=512 hop=128 n_frames=3",
         "n_fft=4 hop=660 n_frames=101");
