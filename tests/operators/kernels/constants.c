/* A reference that takes the operator's constants, of every kind, between its other parameters. */
#include <ek.h>

EK_KERNEL weigh(const uint8_t *block, float *y, EK_CONST const ek_format *format, EK_CONST int32_t shift,
                EK_CONST float gain, float bias) {
    y[ek_group_id(0)] = gain * ek_decode(format, block, ek_group_id(0), NULL) + (float)shift + bias;
}

EK_OPERATOR weighed(EK_CONST const ek_format *format, const uint8_t *block, EK_CONST int32_t shift,
                    EK_CONST float gain, float *y, float bias) {
    ek_extent(block, format->bytes);
    ek_extent(y, 4 * (ek_int)format->values);
    ek_grid(format->values, 1, 1);
    weigh(block, y, format, shift, gain, bias);
}

EK_CASES(weighed, "bias=0.5 block<60");

#ifndef EK_COMPILER
#include <unistd.h> /* which ekgen does not have */

void weighed_reference(const ek_format *format, const uint8_t *block, int32_t shift, float gain, float *y,
                       float bias) {
    for (uint32_t i = 0; i < format->values; i++)
        y[i] = gain * ek_decode(format, block, i, NULL) + (float)shift + bias;
}
#endif
