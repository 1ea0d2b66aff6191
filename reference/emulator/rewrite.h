/* The one rewrite of a kernel's tokens, for what C++ cannot parse. Every line keeps its number.
 *
 *   CUDA    asm [volatile] ("text" : "=r"(y) : "r"(x) : "memory")    ek_ptx("text", LINE, "=r", &(y), "r",
 * (x), 0) Metal   T name [[attribute(n)]]                                  T name = ek_attribute_attribute(n)
 *           #pragma METAL fp ...                                     Clang's pragma with the same meaning
 */
#ifndef REFERENCE_EMULATOR_REWRITE_H
#define REFERENCE_EMULATOR_REWRITE_H

#include "support/text.h"

void rewrite_for_host(text *out, const char *source);

/* The line of the first pointer or reference in Metal source that names no address space, or 0. C++ for
 * OpenCL would take it for a private one. */
uint32_t find_missing_address_space(const char *source);

#endif
