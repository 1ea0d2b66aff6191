/* A format against its author's existing functions, which have the signatures of ggml's. */
#ifndef REFERENCE_ROW_CODEC_H
#define REFERENCE_ROW_CODEC_H

#include "reference/format.h"

typedef struct {
    native_format *format;
    ek_basis basis;                /* of the floats that the functions give and take */
    const char *const *byte_names; /* of each byte of a block, such as "qs[3]" */
    const char *decoder_name, *encoder_name;
    void (*decoder)(const void *blocks, float *values, int64_t count);
    void (*encoder)(const float *values, void *blocks, int64_t count); /* may be null */
} row_codec;

/* Each gives null, or else the first difference, in `memory`. `words` is a case, such as "data=tiny", of
 * `get_rows` for the first and of `set_rows` for the others. */
const char *row_codec_compare_decoders(arena *memory, const row_codec *theirs, const char *words);
const char *row_codec_compare_encoders(arena *memory, const row_codec *theirs, const char *words);
/* The decoders again, on the blocks that their encoder writes. */
const char *row_codec_compare_on_their_blocks(arena *memory, const row_codec *theirs, const char *words);

#endif
