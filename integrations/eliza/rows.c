/* The kernels that decode or encode one block in each workgroup. */
#include "eliza/host.h"

enum { ROW_LANES = 128 };

/* Known at generation. */
typedef struct {
    const ek_format *format;
    ek_basis basis;
    uint32_t lanes;
} row_kind;

static void decode_block(row_kind kind, const uint8_t *rows, const void *params, float *out, uint32_t block) {
    const ek_format *format = kind.format;
    EK_SHARED float values[basis_floats(format, HEAD_DIM)];
    for (uint32_t i = ek_local_id(); i < ek_stored_values(format); i += kind.lanes)
        values[i] = ek_decode(format, rows + block * format->bytes, i, params);
    if (kind.basis == EK_NATURAL) change_basis(format, params, EK_NATURAL, values);
    const uint32_t floats = head_floats(format, kind.basis);
    for (uint32_t i = ek_local_id(); i < floats; i += kind.lanes)
        out[block * floats + i] = values[i];
}

/* ---- Kernels. Without a count of rows, the fork's decode block 0. CUDA's launchers take the count. */

static bool is_first_group(void) {
    return (ek_group_id(0) | ek_group_id(1) | ek_group_id(2)) == 0;
}

EK_KERNEL decode_projected(EK_CONST row_kind kind, EK_CONST bool many, const uint8_t *k,
                           const float *projection, float *out, uint32_t head_dim, uint32_t proj_dim) {
    ek_workgroup(kind.lanes);
    if (head_dim == HEAD_DIM && proj_dim == ek_stored_values(kind.format) && (many || is_first_group()))
        decode_block(kind, k, projection, out, many ? ek_group_id(0) : 0);
}

EK_KERNEL decode_residual(EK_CONST row_kind plain, EK_CONST row_kind corrected, EK_CONST bool many,
                          const uint8_t *k, float *out, uint32_t head_dim, uint32_t use_qjl) {
    ek_workgroup(plain.lanes);
    if (head_dim != HEAD_DIM || !(many || is_first_group())) return;
    if (corrected.format != plain.format && use_qjl)
        decode_block(corrected, k, NULL, out, many ? ek_group_id(0) : 0);
    else
        decode_block(plain, k, NULL, out, many ? ek_group_id(0) : 0);
}

EK_KERNEL encode_projected(EK_CONST const ek_format *format, const float *x, uint16_t *rows,
                           const float *projection) {
    ek_workgroup(2 * ROW_LANES);
    ek_strict();
    const uint32_t shorts = format->bytes / 2;
    EK_SHARED float values[HEAD_DIM];
    EK_SHARED uint16_t block[shorts];
    if (ek_local_id() < HEAD_DIM) values[ek_local_id()] = x[ek_group_id(0) * HEAD_DIM + ek_local_id()];
    if (ek_local_id() < shorts) block[ek_local_id()] = 0;
    ek_barrier();
    ek_encode(format, format->encode_group, values, block, projection);
    ek_barrier();
    if (ek_local_id() < shorts) rows[ek_group_id(0) * shorts + ek_local_id()] = block[ek_local_id()];
}

/* ---- Plans */

#define ROW_CONSTANTS EK_CONST eliza_host host, EK_CONST const ek_format *format, EK_CONST ek_basis basis
#define ROW_COUNTS ek_int n_rows, ek_int row_length, ek_int n_indices
#define PLAN_BLOCKS                                                                                          \
    plan_blocks(host, format, basis, rows, values, n_rows, ek_or_default(row_length, HEAD_DIM),              \
                ek_or_default(n_indices, n_rows))

/* States the extents and the grid. */
static row_kind plan_blocks(eliza_host host, const ek_format *format, ek_basis basis, const void *rows,
                            const float *values, ROW_COUNTS) {
    ek_require(format->values == HEAD_DIM, "a block of {} is not a head", format->name);
    REQUIRE_AT_LEAST(n_rows, 0);
    REQUIRE_MULTIPLE(row_length, HEAD_DIM);
    ek_require(n_indices == n_rows, "n_indices is {}; these kernels take every row", n_indices);
    const ek_int blocks = n_rows * (row_length / HEAD_DIM);
    ek_require(host == CUDA || blocks == 1, "there are {} blocks; this kernel takes one", blocks);
    ek_alignment(rows, format->alignment);
    ek_extent(rows, blocks * format->bytes);
    ek_extent(values, 4 * blocks * head_floats(format, basis));
    ek_grid(blocks, 1, 1);
    return (row_kind){format, basis, host == METAL ? METAL_LANES : ROW_LANES};
}

EK_OPERATOR eliza_decode_projected(ROW_CONSTANTS, const uint8_t *rows, const float *params, float *values,
                                   ROW_COUNTS) {
    plan_params(format, params, 1, 0);
    decode_projected(PLAN_BLOCKS, host == CUDA, rows, params, values, HEAD_DIM, ek_stored_values(format));
}

/* `format` is one of `plain` and `corrected`, and use_qjl says which, unless a launcher's caller does. */
EK_OPERATOR eliza_decode(ROW_CONSTANTS, EK_CONST const ek_format *plain, EK_CONST const ek_format *corrected,
                         const uint8_t *rows, float *values, ROW_COUNTS, ek_int use_qjl) {
    const uint32_t lanes = PLAN_BLOCKS.lanes;
    decode_residual((row_kind){plain, basis, lanes}, (row_kind){corrected, basis, lanes}, host == CUDA, rows,
                    values, HEAD_DIM, ek_or_default(use_qjl, format != plain) != 0);
}

EK_OPERATOR eliza_encode_projected(ROW_CONSTANTS, uint16_t *rows, const float *params, const float *values,
                                   ROW_COUNTS) {
    ek_require(basis == EK_NATURAL && format->encode_group, "{} has no encoder for a workgroup",
               format->name);
    plan_params(format, params, 1, 0);
    encode_projected(PLAN_BLOCKS.format, values, rows, params);
}

#define ONE_BLOCK "n_rows=1 row_length=128"
#define DECODE_CASES                                                                                         \
    ONE_BLOCK, ONE_BLOCK " data=codes", ONE_BLOCK " data=tiny band=3", ONE_BLOCK " data=tiny",               \
        ONE_BLOCK " data=huge"

EK_CASES(eliza_decode_projected, DECODE_CASES, ONE_BLOCK " params=shared");
EK_CASES(eliza_decode, DECODE_CASES);
EK_CASES(eliza_encode_projected, "n_rows=9 row_length=256", "n_rows=0 row_length=128", ONE_BLOCK " data=tiny",
         "n_rows=5 row_length=128 data=special params=shared",
         "n_rows=7 row_length=128 data=boundary offset=1");
