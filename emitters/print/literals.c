/* Numbers as source text. Every target reads back exactly the bits that were meant. */
#include "emitters/print/printer.h"

#include <float.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

const char *spell_word(printer *p, uint32_t value) {
    return arena_printf(p->memory, value < 1U << 20 ? "%uu" : "0x%xu", value);
}

const char *spell_mask(printer *p, uint32_t value) {
    return arena_printf(p->memory, value < 10 ? "%uu" : "0x%xu", value);
}

static float float_from(uint32_t bits) {
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

/* A compiler may flush a subnormal literal or drop the sign of zero, and infinities and NaN have none. */
bool has_decimal_literal(uint32_t bits) {
    return bits == 0 || isnormal(float_from(bits));
}

/* Some compilers read a literal as a double first, and so round it twice. WGSL refuses one that is beyond
 * the largest float, however little. */
static bool reads_back(const char *digits, float value) {
    const double wide = strtod(digits, NULL);
    return strtof(digits, NULL) == value && fabs(wide) <= FLT_MAX && (float)wide == value;
}

const char *spell_float(printer *p, uint32_t bits) {
    const char *from_bits = p->language->odd_float ? p->language->odd_float : p->language->as_float;
    if (!has_decimal_literal(bits))
        return FILL_TYPED(p, from_bits, ir_scalar_type(IR_F32), spell_mask(p, bits));
    const float value = float_from(bits);
    char digits[32];
    /* %g takes to exponents when it has fewer digits than the whole part, and 100 is clearer than 1e+02. */
    int precision = fabsf(value) < 1e7F ? snprintf(NULL, 0, "%d", abs((int)value)) : 1;
    do
        snprintf(digits, sizeof digits, "%.*g", precision++, value);
    while (precision <= DBL_DECIMAL_DIG && !reads_back(digits, value));
    return arena_printf(p->memory, "%s%s%s", digits, strpbrk(digits, ".e") ? "" : ".0",
                        p->language->float_suffix);
}
