/* switch: falling through, a default in the middle, nesting, and jumps out of it. */
#define NAME switches
#include "serial.h"

static uint32_t fall_through(int32_t x) {
    uint32_t trace = 0;
    switch (x) {
    case -3: trace += 1; __attribute__((fallthrough));
    case 0:
    case 1: trace += 10; break;
    case 2: return 5;
    default: trace += 100; __attribute__((fallthrough));
    case 3: {
        const uint32_t twice = trace * 2;
        if (x == 4) break;
        trace = twice + 1000;
    }
    }
    return trace + 10000;
}

static uint32_t interpret(const uint32_t *in) {
    uint32_t state = 1;
    for (uint32_t i = 0; i < INPUTS; i++) {
        switch (in[i] % 7) {
        case 0: continue;
        case 1:
            for (uint32_t j = 0; j < 5; j++) {
                if (++state % 4 == 0) break;
            }
            state += 7;
            break;
        case 2:
            switch (state % 3) {
            case 0: state *= 5; break;
            case 1: continue;
            default: state += 2;
            }
            state ^= 8;
            break;
        case 3:
            if (state > 30) return state + 1000;
            break;
        default: break;
        }
        state = state * 2 + i;
    }
    return state;
}

static void program(const uint32_t *in, uint32_t *out) {
    out[0] = fall_through((int32_t)(in[0] % 10) - 4);
    out[1] = interpret(in);
    switch (awkward_word(in[1])) {
    case 0xffffffff: out[2] = 1; break;
    case 0x80000000: out[2] = 2; break;
    case 30 ... 33: out[2] = 3;
    }
    switch ((int8_t)awkward_word(in[2])) {
        uint32_t declared_first;
    case -1:
        declared_first = 4;
        out[3] = declared_first;
        break;
    case -128: out[3] = 5;
    }
    switch (out[4]++) {
    default: out[5] = 6;
    }
}
