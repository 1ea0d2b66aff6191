/* Supplies of valid blocks of any format, found with no knowledge of its layout. */
#ifndef REFERENCE_POOL_H
#define REFERENCE_POOL_H

#include "reference/format.h"

typedef enum {
    POOL_NORMAL, /* encoded normal values; without an encoder, as POOL_CODES */
    POOL_CODES,  /* random bytes of about unit size: every code, and reserved bits set */
    POOL_TINY,   /* random bytes in several bands of small scales, subnormal binary16 ones among them */
    POOL_HUGE,   /* the same, up to the largest binary16 scales and beyond */
    POOL_WIDE    /* all sizes side by side, and blocks of zeros */
} pool_kind;

/* Stretches of format->span values, all of a similar size. */
typedef struct {
    const uint8_t *spans;
    uint32_t count;
    double rms; /* of the stored values; 1 if all are 0 */
} block_band;

/* One of the kind's bands. They depend only on the format and its shelf's seed. */
const block_band *pool_band(native_format *format, pool_kind kind, random_source *random);
/* The bands of a kind, by number. Where a kind has several, they go from the mildest, 0, to the most extreme.
 */
enum { BANDS_PER_KIND = 4 };
const block_band *pool_band_at(native_format *format, pool_kind kind, uint32_t index);
void band_fill_row(const block_band *band, const native_format *format, random_source *random, uint8_t *row,
                   int64_t length);

#endif
