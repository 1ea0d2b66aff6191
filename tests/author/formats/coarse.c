/* Formats whose errors can be worked out by hand. */
#include <ek.h>

typedef struct {
    int8_t code;
} whole;

static float whole_decode(const whole *b, uint32_t i) {
    return b->code;
}

static void whole_encode(const float *x, whole *b) {
    b->code = (int8_t)*x;
}

EK_FORMAT(whole, .values = 1, .decode = whole_decode, .encode = whole_encode);

typedef whole stepped;

typedef struct {
    float step;
} stepping;

static float stepped_decode(const stepped *b, uint32_t i, const stepping *p) {
    return p->step * b->code;
}

static void stepped_encode(const float *x, stepped *b, const stepping *p) {
    b->code = (int8_t)(*x / p->step);
}

EK_FORMAT_WITH_PARAMS(stepped, stepping, .values = 1, .decode = stepped_decode, .encode = stepped_encode);
