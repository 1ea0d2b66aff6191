/* Names that are legal in C and taken elsewhere, in every role that a host or a target sees. tests/print has
 * those of local variables. */
#include <ek.h>

/* The host's own headers and compiler take these. */
static const float gamma[2] = {1, 2}, y0[2] = {3, 4};

static uint32_t index(uint32_t linux) {
    return linux % 2;
}

typedef struct {
    uint32_t half, class, coopmat;
} template;

static float 值(const float *输入, template this, uint32_t lane) {
    const uint32_t coopmat = this.coopmat + lane;
    return isnan(输入[lane])
               ? 0
               : 输入[lane] * gamma[index(this.half)] + y0[index(this.class)] + coopmat * coopmat;
}

EK_KERNEL 核(const float *输入, float *größe, template in, EK_SPEC(2) uint32_t 宽, EK_SPEC(1) uint32_t x$) {
    ek_workgroup(宽 * x$);
    größe[ek_local_id()] = 值(输入, in, ek_local_id());
}

EK_OPERATOR 算子(const float *输入, float *shared, ek_int EOF, ek_int wchar_t, ek_int thread_local,
                 ek_int a$b, ek_int errno, ek_int ek_view, ek_int plan) {
    ek_require(EOF < 5, "*/ \"%s%n\\ ?\?/\n<b> $(é) {}", EOF);
    ek_require(a$b + errno + ek_view + plan > 0, "they are all read");
    ek_extent(输入, 16);
    ek_extent(shared, 16);
    ek_grid(1, 1, 1);
    核(输入, shared, (template){EOF, wchar_t, thread_local}, 2, 2);
}

EK_CASES(算子, "EOF=1 wchar_t=2 thread_local=3 a$b=1 errno=1 ek_view=1 plan=1");

#ifndef EK_COMPILER
void 算子_reference(const float *x, float *y, ek_int a, ek_int b, ek_int c) {
    for (uint32_t i = 0; i < 4; i++)
        y[i] = 值(x, (template){a, b, c}, i);
}
#endif

/* An entry point joins its operator's name to its kernel's, which here makes a keyword. */
EK_KERNEL cast(uint32_t *kernel, uint32_t gl_x, uint32_t __x) {
    *kernel = gl_x - __x;
}

EK_OPERATOR dynamic(uint32_t *filter) {
    ek_extent(filter, 4);
    ek_grid(1, 1, 1);
    cast(filter, 5, 3);
}

EK_CASES(dynamic, "");

EK_KERNEL main(uint32_t *buffer, uint32_t operator) {
    *buffer = operator;
}

EK_CASES(main, "buffer=1 operator=7");

#ifndef EK_COMPILER
void dynamic_reference(uint32_t *out) {
    *out = 2;
}

void main_reference(uint32_t *out, uint32_t x) {
    *out = x;
}
#endif

typedef struct {
    uint8_t half[4];
} 格式;

static float filter(const 格式 *in, uint32_t kernel) {
    return in->half[kernel];
}

EK_FORMAT(格式, .values = 4, .decode = filter);
