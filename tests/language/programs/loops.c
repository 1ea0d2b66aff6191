/* Every loop, with each way of leaving it. */
#define NAME loops
#include "serial.h"

#define REPEAT_WHILE(condition) for (; (condition);)
#define FOREVER_WITH(step) for (;; (step))

static uint32_t find_pair(const uint32_t *in) {
    for (uint32_t i = 0; i < INPUTS; i++) {
        for (uint32_t j = 0; j < i; j++) {
            if (in[j] % 16 == 0) break;
            if (in[i] % 16 == in[j] % 16) return i * 8 + j;
        }
    }
    return 99;
}

static uint32_t halvings(uint32_t x) {
    for (uint32_t steps = 0;; steps++) {
        if (x < 2) return steps;
        x /= 2;
    }
}

static void omitted_clauses(uint32_t n, uint32_t *out) {
    uint32_t i = 0;
    REPEAT_WHILE(i < n) i += 2;
    *out++ = i;
    FOREVER_WITH(i += 3) if (i > 2 * n) break;
    *out++ = i;
    for (i = n;;) {
        if (++i % 5 == 0) break;
    }
    *out++ = i;
    for (i = sizeof "for (;"; i < n;)
        i *= 2;
    *out++ = i;
    for (; i % 7; i++) {
    }
    *out = i;
}

static void jumps(const uint32_t *in, uint32_t n, uint32_t *out) {
    uint32_t i = 0, sum = 0;
    for (; i < n; i++) {
        if (in[i % INPUTS] % 3 == 0) continue;
        sum += i;
        if (sum > 20) break;
        sum++;
    }
    *out++ = sum * 100 + i;
    do {
        if (++i % 2) continue;
        sum ^= i;
    } while (i < n + 3);
    *out++ = sum * 100 + i;
    while (i-- > 4 && (sum += 3) % 11)
        sum++;
    *out++ = sum * 100 + i;
    do {
        if (n % 2) break;
        sum = 0;
    } while (0);
    *out++ = sum;
    EK_UNROLL for (uint32_t j = 0; j < INPUTS; j++) {
        if (in[j] % 4 == 0) continue;
        if (in[j] % 5 == 0) break;
        sum = sum * 3 + j;
    }
    *out = sum;
}

static void program(const uint32_t *in, uint32_t *out) {
    /* A lane keeps what it read last, while others go on. */
    uint32_t last, at = 0;
    do
        last = in[at++];
    while (last & 1 && at < INPUTS);
    out[OUTPUTS - 1] = last;

    const uint32_t n = in[0] % 13;
    omitted_clauses(n, out);
    jumps(in, n, out + 5);
    out += 10;
    *out++ = find_pair(in);
    *out++ = halvings(awkward_word(in[1]));

    /* Values that rotate, lag a trip behind, or change only after some trips. */
    uint32_t a = 1, b = 2, c = 3, previous = 77, late = 0, later = 0;
    for (uint32_t i = 0; i < n; i++) {
        const uint32_t first = a;
        a = b, b = c, c = first;
        later = late;
        late = previous == 2;
        previous = i;
    }
    *out++ = a + 4 * b + 16 * c + 64 * late + 128 * later + 256 * previous;

    uint32_t sum = 0;
    for (int32_t i = (int32_t)n; i >= -2; i -= 3)
        sum = sum * 5 + (uint32_t)(i / 2);
    *out++ = sum;
    for (uint8_t i = (uint8_t)(250 + n % 6); i != 3; i++)
        sum += i;
    *out++ = sum;
    for (uint32_t i = n; i < 100; i--)
        sum += i % 4;
    *out++ = sum;
    for (uint32_t i = 0; i < 300; i++)
        sum = sum * 31 + in[i % INPUTS];
    *out++ = sum;
    for (uint32_t i = 1; i < n; i++)
        out[i] = out[i - 1] + in[i % INPUTS];
}
