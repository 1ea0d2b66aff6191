/* Formats as the host compiler built them. Nothing here has passed through ekgen's own compiler, which is
 * what makes these functions an oracle for it. */
#ifndef REFERENCE_FORMAT_H
#define REFERENCE_FORMAT_H

#include "dsl/ek/format.h"
#include "reference/random.h"
#include "runtime/manifest.h"
#include "support/arena.h"

/* A value in float64, and the magnitude to which binary32 rounding errors in it are proportional. */
typedef struct {
    double value, size;
} measured;

typedef enum { PARAMS_OF_FORMAT, PARAMS_GIVEN, PARAMS_INVENTED } params_origin;

typedef struct native_format {
    const ek_format *definition;
    const char *fingerprint;
    uint32_t span;         /* a row's natural length is a multiple of this */
    uint32_t encode_span;  /* the same for a row that is to be encoded */
    const uint8_t *params; /* those given, else the defaults, else invented ones; null without any */
    params_origin params_origin;
    struct format_shelf *shelf; /* its owner */
    struct block_pool *pools;   /* made on demand by pool.c */
    void *library;
} native_format;

/* The user's parameters for a format. */
typedef struct {
    const char *format;
    const uint8_t *bytes;
    uint32_t size;
} given_params;

/* The formats loaded so far. Start with {.seed = ...}. */
typedef struct format_shelf {
    uint64_t seed;
    arena memory;
    LIST(native_format *) formats;
    LIST(given_params) given; /* for those yet to be loaded */
} format_shelf;

/* Gives null, and the reason in `error`, if the bundle has no usable native build of the format. */
native_format *format_load(format_shelf *shelf, const ekrt_bundle *bundle, const char *name,
                           const char **error);
/* Opens a format from a native build that is in no bundle. */
native_format *format_open(format_shelf *shelf, const manifest_format *entry, const char **error);
void format_shelf_release(format_shelf *shelf);

/* Below, `length` always counts a row's natural values. */

int64_t format_row_bytes(const native_format *format, int64_t length);
/* How many numbers stand for the row in a basis. */
int64_t format_length_in(const native_format *format, ek_basis basis, int64_t length);
bool format_can_encode(const native_format *format);

/* watch_begin, for a caller of ek_decode. */
void format_watch_decoder(const native_format *format);
/* Gives a row's stored values. Each one's size is its block's peak: a kernel may apply scales and offsets to
 * whole sums, and then a small value is no more accurate than its neighbours. */
void format_decode(const native_format *format, const void *params, const uint8_t *row, int64_t length,
                   measured *stored);
/* Gives exactly the bytes that `set_rows` must write. */
void format_encode(const native_format *format, const void *params, ek_basis basis, const float *values,
                   int64_t length, uint8_t *row);
/* `importance` may be null. Only then does it leave .encode_weighted unread, which a bundle of 0.1 lacks. */
void format_encode_weighted(const native_format *format, const void *params, ek_basis basis,
                            const float *values, const float *importance, int64_t length, uint8_t *row);

/* ---- basis.c. The results are in `memory`, or are the input itself where the format has no basis. */

/* Mᵀx */
const measured *basis_to_stored(arena *memory, const native_format *format, const void *params,
                                const measured *natural, int64_t length);
/* My */
const measured *basis_to_natural(arena *memory, const native_format *format, const void *params,
                                 const measured *stored, int64_t length);
/* Either of the two in binary32, with each rounding where an encoding kernel must have it. */
const float *basis_change_f32(arena *memory, const native_format *format, const void *params, ek_basis to,
                              const float *values, int64_t length);
uint32_t basis_step_count(const ek_format *definition);

/* ---- params.c */

bool table_is_in_params(const ek_basis_step *step);
/* Plausible parameters for a format that has no defaults. */
void params_invent(const ek_format *definition, random_source *random, uint8_t *params);
/* Changes valid parameters into others, so that a kernel which reads the wrong ones is found out. */
void params_vary(const ek_format *definition, random_source *random, int64_t index, uint8_t *params);

#endif
