/* Values on which two builds of an encoder are likeliest to disagree. */
#ifndef REFERENCE_OPERATORS_ENCODER_INPUTS_H
#define REFERENCE_OPERATORS_ENCODER_INPUTS_H

#include "reference/generator.h"

typedef struct {
    generator *generator;
    ek_basis basis;
    int kind;     /* the case's `data` */
    int64_t made; /* stretches of format->encode_span values, so far */
} encoder_inputs;

encoder_inputs encoder_inputs_start(generator *g, ek_basis basis);
/* Fills one row of `length` natural values, or of as many stored ones as stand for them. */
void encoder_inputs_fill(encoder_inputs *inputs, const void *params, float *row, int64_t length);

#endif
