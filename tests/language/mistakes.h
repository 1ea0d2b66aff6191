/* What the programs of mistakes.txt start with. */
#include <ek_experimental.h>
#include <stdio.h>
#include <stdlib.h>

typedef struct {
    uint8_t codes[4];
} block;

#define DECODE(name, type, value)                                                                            \
    static float name(const type *b, uint32_t i) {                                                           \
        return value;                                                                                        \
    }

DECODE(decode, block, b->codes[i])

static void encode(const float *x, block *b) {
    b->codes[0] = (uint8_t)x[0];
}

#define REPEAT(i, n) EK_UNROLL for (int i = 0; i < (n); i++)

#define X4(...) __VA_ARGS__ __VA_ARGS__ __VA_ARGS__ __VA_ARGS__
#define X32(...) X4(X4(__VA_ARGS__ __VA_ARGS__))
#define X512(...) X32(X4(X4(__VA_ARGS__)))

/* LINK(name, last) for each of a chain of names, from the one after `last` to `name`. */
#define CHAIN2(LINK, name, last) LINK(name##a, last) LINK(name, name##a)
#define CHAIN4(LINK, name, last) CHAIN2(LINK, name##b, last) CHAIN2(LINK, name, name##b)
#define CHAIN8(LINK, name, last) CHAIN4(LINK, name##c, last) CHAIN4(LINK, name, name##c)
#define CHAIN16(LINK, name, last) CHAIN8(LINK, name##d, last) CHAIN8(LINK, name, name##d)
#define CHAIN32(LINK, name, last) CHAIN16(LINK, name##e, last) CHAIN16(LINK, name, name##e)
#define CHAIN64(LINK, name, last) CHAIN32(LINK, name##f, last) CHAIN32(LINK, name, name##f)
