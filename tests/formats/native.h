/* The built-in formats as the host compiler builds them, applied to whole rows. Lengths count natural values,
 * and results last as long as the test program. */
#ifndef TESTS_FORMATS_NATIVE_H
#define TESTS_FORMATS_NATIVE_H

#include "tests/support/testing.h"

#include <ek.h>

/* Fails the test if there is no such format. */
const ek_format *native_format(const char *name);
/* The default parameters, or null. */
const void *native_params(const ek_format *format);
size_t native_row_bytes(const ek_format *format, uint32_t length);

/* Whichever of .encode and .encode_stored the format has, or null. */
ek_encoder native_serial_encoder(const ek_format *format);
uint8_t *native_encode(const ek_format *format, ek_encoder encoder, const float *x, uint32_t length);
float *native_decode(const ek_format *format, ek_basis basis, const uint8_t *row, uint32_t length);

#endif
