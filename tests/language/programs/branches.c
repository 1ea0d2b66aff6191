/* Conditions: early returns, and operators that skip their operands. */
#define NAME branches
#include "serial.h"

static uint32_t count(uint32_t *calls, uint32_t result) {
    *calls = *calls * 3 + 1 + result % 2;
    return result;
}

static uint32_t classify(uint32_t x, uint32_t *steps) {
    if (x % 2) return 1;
    ++*steps;
    if (x % 3) {
        if (x % 5 == 0) return 2;
        *steps += 10;
    } else if (x % 7 < 3) {
        *steps += 100;
        return 3;
    } else {
        x /= 3;
    }
    *steps += 1000;
    return x;
}

static void maybe_store(uint32_t *to, uint32_t x) {
    if (x & 4) return;
    *to = x;
}

static void program(const uint32_t *in, uint32_t *out) {
    const uint32_t a = in[0] % 3, b = in[1] % 3, c = in[2] % 3;
    uint32_t calls = 0;
    out[0] = count(&calls, a) && count(&calls, b);
    out[1] = count(&calls, b) || (count(&calls, c) && !count(&calls, a));
    out[2] = count(&calls, c) ? count(&calls, a + 4) : a ? count(&calls, 7) : (calls++, b);
    a ? (void)count(&calls, 1) : (void)0;
    out[3] = calls;
    out[4] = classify(in[3], &out[5]);
    uint32_t steps = 0;
    out[6] = classify(in[4], &steps);
    out[7] = steps;
    maybe_store(&out[8], in[5]);

    /* A guarded load must stay behind its guard. */
    const uint32_t index = in[6] % 2 ? in[6] % INPUTS : 0x3fffffff - in[6] % 1000;
    out[9] = index < INPUTS ? in[index] : 9;
    out[10] = index < INPUTS && in[index] % 2;

    uint32_t x = a, y = b;
    if (c == 1) {
        const uint32_t kept = x;
        x = y;
        y = kept;
    }
    out[11] = x * 4 + y;
    if (a == 0) return;
    out[12] = 12;
    if (b == a) {
        out[13] = 13;
        if (c) return;
    }
    out[14] = 14;
}
