/* Whether a format's encoder agrees with its decoder and its basis. Kernels are held only to the native
 * encoder's bytes, so they would copy its mistakes faithfully. */
#ifndef REFERENCE_ROUND_TRIP_H
#define REFERENCE_ROUND_TRIP_H

#include "reference/format.h"

/* The name of this check among `set_rows`'s cases. */
#define ROUND_TRIP_CASE "round_trip"

/* Null if it does, else what is wrong, in `memory`. The format must have an encoder. */
const char *round_trip_check(arena *memory, const native_format *format);

/* ---- What its files share */

/* How one list of values compares with another: `gain` times it, plus `noise`, as a fraction of its own size.
 */
typedef struct {
    double gain, cosine, noise;
} likeness;

typedef struct {
    const measured *given, *stored, *returned;
    uint8_t *row;
    likeness fit;
} trip;

/* Compares every `stride`th value. */
likeness liken(const measured *given, const measured *returned, int64_t count, int64_t stride);
int64_t round_trip_length(const native_format *format, int64_t fewest_values, int64_t fewest_spans);
/* Normal values, larger in some blocks than in others so that a scale has work to do. */
const measured *round_trip_draw(arena *memory, const native_format *format, int64_t length, double size);
trip round_trip_make(arena *memory, const native_format *format, const measured *given, int64_t length);
/* Null unless a step of the basis is singular. */
const char *round_trip_check_basis(arena *memory, const native_format *format);
/* Null unless bytes near the encoder's are far better, for values of about this size. */
const char *round_trip_check_bits(arena *memory, const native_format *format, double size);

#endif
