/* Whether a format's encoder agrees with its decoder and its basis. Kernels are held only to the native
 * encoder's bytes, so they would copy its mistakes faithfully. */
#ifndef REFERENCE_ROUND_TRIP_H
#define REFERENCE_ROUND_TRIP_H

#include "reference/format.h"

/* The name of this check among `set_rows`'s cases. */
#define ROUND_TRIP_CASE "round_trip"

/* Null if it does, else what is wrong, in `memory`. The format must have an encoder. */
const char *round_trip_check(arena *memory, const native_format *format);

#endif
