/* A label inside a loop. */
#include <ek.h>

EK_KERNEL kernel(uint32_t *out, uint32_t n) {
    switch (n) {
        while (out[0]--) {
        case 1: out[1]++;
        }
    }
}
