/* Pointers into buffers, private variables and tables, and to functions. */
#define NAME pointers
#include "serial.h"

typedef struct {
    const uint32_t *next, *end;
} reader;

static uint32_t take(reader *r) {
    return r->next < r->end ? *r->next++ : 0;
}

static void swap(uint32_t *a, uint32_t *b) {
    const uint32_t kept = *a;
    *a = *b;
    *b = kept;
}

static uint32_t sum(const uint32_t values[], uint32_t n) {
    uint32_t total = 0;
    for (const uint32_t *end = values + n; values != end; values++)
        total = total * 3 + *values;
    return total;
}

static const uint32_t *largest(const uint32_t *first, const uint32_t *end) {
    const uint32_t *best = first;
    while (++first < end) {
        if (*first > *best) best = first;
    }
    return best;
}

static uint32_t twice(uint32_t x) {
    return 2 * x;
}

static uint32_t apply(uint32_t function(uint32_t), uint32_t x, uint32_t *optional) {
    if (optional != NULL) *optional = x;
    return function((*function)(x));
}

static void program(const uint32_t *in, uint32_t *out) {
    static const uint32_t primes[] = {2, 3, 5, 7, 11};
    uint32_t local[4] = {in[0], in[1], in[2], in[3]}, x = in[4], y = in[5];
    *out++ = sum(in, in[0] % 9) + sum(local, in[1] % 5) + sum(primes + 1, in[2] % 5);
    if (x % 2) swap(&x, &y);
    swap(&x, &x);
    swap(&local[x % 4], &y);
    *out++ = x ^ sum(local, 4) ^ (y * 3);
    *out++ = (uint32_t)(largest(in, &in[INPUTS]) - in);
    *out++ = (uint32_t)(local - largest(local, local + 4));

    reader r = {in + in[6] % 4, in + 5};
    *out++ = take(&r);
    *out++ = take(&r);
    *out++ = take(&r);

    const uint32_t *middle = in + 4, **indirect = &middle;
    *indirect += in[7] % 2;
    *out++ = middle[-(int32_t)(in[7] % 5)] + *(middle - 2) + *(1 + middle);
    *out++ = *(in[0] % 2 ? in + 1 : middle);
    *out++ = ((const uint8_t *)in)[in[1] % 32] + (uint32_t)((const int8_t *)local)[in[2] % 16];
    const uint32_t(*rows)[2] = (const uint32_t(*)[2])in;
    rows++;
    *out++ = rows[in[3] % 3][1] + (*rows)[0];
    const size_t wide_index = in[4] % INPUTS;
    *out++ = in[wide_index];
    *out++ = apply(twice, x, NULL) + apply(&twice, 3, &y);
    *out++ = y;

    /* A load must see the store before it, through another pointer. */
    uint32_t *alias = out + in[5] % 2;
    out[0] = 5;
    *alias += 6;
    out[2] = out[0];
}
