/* The fused attention kernels: one workgroup for each head of each position. */
#include "eliza/attending.h"

/* Known at generation. Where there is no `v_use_qjl`, the two formats of the values are the same. */
typedef struct {
    const ek_format *k_format, *plain, *corrected;
    uint32_t lanes;
} fused_kind;

typedef struct {
    const float *q;
    const uint8_t *k, *v;
    float *out;
} fused_buffers;

typedef struct {
    uint32_t n_heads, n_kv_heads, n_tokens, q_pos;
    float sm_scale;
} fused_push;

typedef struct {
    uint32_t causal, q_pos_base;
} fused_mask;

static uint32_t visible_tokens(fused_push push, fused_mask mask) {
    if (!mask.causal || mask.q_pos_base >= push.n_tokens) return push.n_tokens;
    return mask.q_pos_base + min_u32(push.q_pos + 1, push.n_tokens - mask.q_pos_base);
}

static void fused_head(fused_kind kind, fused_buffers at, fused_push push, fused_mask mask,
                       uint32_t v_use_qjl) {
    const uint32_t head = ek_group_id(0), query = push.q_pos * push.n_heads + head;
    if (head >= push.n_heads) return;
    const uint32_t first = head / (push.n_heads / push.n_kv_heads) * push.n_tokens;
    const uint32_t k_bytes = head_bytes(kind.k_format), v_bytes = head_bytes(kind.plain);
    const attend_task task = {.k_format = kind.k_format,
                              .plain = kind.plain,
                              .corrected = kind.corrected,
                              .corrects = v_use_qjl != 0,
                              .q = at.q + query * head_floats(kind.k_format, EK_STORED),
                              .keys = {at.k, first * k_bytes, k_bytes},
                              .values = {at.v, first * v_bytes, v_bytes},
                              .n_visible = visible_tokens(push, mask),
                              .scale = push.sm_scale,
                              .out = at.out + query * HEAD_DIM};
    attend(&task);
}

/* ---- Kernels. kv_tile is a hint that none of them needs. */

EK_KERNEL fused_position(EK_CONST fused_kind kind, fused_buffers at, fused_push push, uint32_t kv_tile,
                         fused_mask mask) {
    ek_workgroup(kind.lanes);
    (void)kv_tile;
    fused_head(kind, at, push, mask, 0);
}

EK_KERNEL fused_residual(EK_CONST fused_kind kind, fused_buffers at, fused_push push, uint32_t v_use_qjl,
                         uint32_t kv_tile, fused_mask mask) {
    ek_workgroup(kind.lanes);
    (void)kv_tile;
    fused_head(kind, at, push, mask, v_use_qjl);
}

typedef struct {
    uint32_t head_dim, proj_dim, n_heads, n_kv_heads, n_q_pos, n_kv, kv_tile, v_use_qjl;
    float scale;
} positions_push;

EK_KERNEL fused_positions(EK_CONST fused_kind kind, fused_buffers at, positions_push push, fused_mask mask) {
    ek_workgroup(kind.lanes);
    const fused_push position = {push.n_heads, push.n_kv_heads, push.n_kv, ek_group_id(1), push.scale};
    if (position.q_pos < push.n_q_pos) fused_head(kind, at, position, mask, push.v_use_qjl);
}

/* ---- The plan */

/* A workgroup has a multiprocessor to itself, so the more lanes the better. The fork's own iSTFT shader
 * already needs 256 of a Vulkan device. */
static uint32_t fused_lanes(eliza_host host) {
    return host == METAL ? METAL_LANES : ek_option("lanes", host == VULKAN ? 256 : 512);
}

/* `v_format` is one of `plain` and `corrected`, and v_use_qjl says which. */
EK_OPERATOR eliza_fused(EK_CONST eliza_host host, EK_CONST const ek_format *k_format,
                        EK_CONST const ek_format *v_format, EK_CONST uint32_t head_dim,
                        EK_CONST ek_basis q_basis, EK_CONST const ek_format *plain,
                        EK_CONST const ek_format *corrected, const float *q, const uint8_t *k,
                        const uint8_t *v, float *out, SHAPE_PARAMETERS, float scale, ek_int causal,
                        ek_int q_pos_base, ek_int kv_tile) {
    const call_shape shape = CALL_SHAPE;
    const fused_kind kind = {k_format, plain, corrected, fused_lanes(host)};
    ek_require(q_basis == EK_STORED, "the query must be a sketch");
    ek_require(ceil_div(shape.tokens, kind.lanes) + kind.lanes <= ek_device(EK_MAX_LOOP_TRIPS),
               "{} tokens take more loop iterations than this device allows", shape.tokens);
    query_extent(q, k_format, q_basis, shape);
    cache_extent(k, k_format, shape);
    cache_extent(v, v_format, shape);
    ek_extent(out, 4 * query_count(shape) * HEAD_DIM);

    const fused_buffers at = {q, k, v, out};
    const fused_push push = {(uint32_t)shape.heads, (uint32_t)shape.kv_heads, (uint32_t)shape.tokens,
                             (uint32_t)shape.dispatch, scale};
    const fused_mask mask = {(uint32_t)ek_or_default(causal, 0), (uint32_t)ek_or_default(q_pos_base, 0)};
    const uint32_t tile = (uint32_t)ek_or_default(kv_tile, 0), v_use_qjl = v_format != plain;
    if (host != VULKAN) {
        ek_grid(shape.dispatch == 0 ? shape.heads : 0, shape.positions, 1);
        fused_positions(kind, at,
                        (positions_push){HEAD_DIM, head_floats(k_format, EK_STORED), push.n_heads,
                                         push.n_kv_heads, (uint32_t)shape.positions, push.n_tokens, tile,
                                         v_use_qjl, scale},
                        mask);
        return;
    }
    ek_grid(shape.dispatch < shape.positions ? shape.heads : 0, 1, 1);
    if (corrected == plain)
        fused_position(kind, at, push, tile, mask);
    else
        fused_residual(kind, at, push, v_use_qjl, tile, mask);
}

EK_CASES(eliza_fused, "n_heads=4 n_kv_heads=2 n_tokens=131", "n_heads=2 n_kv_heads=1 n_tokens=1 data=codes",
         "n_heads=2 n_kv_heads=1 n_tokens=0", "n_heads=2 n_kv_heads=1 n_tokens=18 data=tiny band=3",
         "n_heads=3 n_kv_heads=3 n_tokens=33 data=codes spread=8",
         "n_heads=4 n_kv_heads=2 n_tokens=70 n_positions=3 causal=1 q_pos_base=40",
         "n_heads=1 n_kv_heads=1 n_tokens=5 n_positions=7 causal=1 q_pos_base=0",
         "n_heads=1 n_kv_heads=1 n_tokens=9 n_positions=2 causal=1 q_pos_base=2147483647",
         "n_heads=2 n_kv_heads=2 n_tokens=97 n_positions=2 data=wide",
         "n_heads=3 n_kv_heads=3 n_tokens=19 data=tiny", "n_heads=3 n_kv_heads=3 n_tokens=19 data=huge",
         "n_heads=2 n_kv_heads=1 n_tokens=1100 spread=40");
