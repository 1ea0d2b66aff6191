/* mul_mv's operands, as its schedules for GPUs and for CPUs see them. */
#ifndef EK_LIB_PRODUCT_H
#define EK_LIB_PRODUCT_H

#include <ek.h>

/* The operands, once x is in the stored basis. */
typedef struct {
    uint32_t n_rows, row_blocks, n_columns;
    uint32_t row_stride, extent;               /* of the matrix, in bytes */
    uint32_t x_column_stride, y_column_stride; /* in floats */
} product_layout;

/* The same in 64 bits, for the plan's arithmetic. */
typedef struct {
    ek_int n_rows, row_blocks, n_columns;
} product_counts;

#endif
