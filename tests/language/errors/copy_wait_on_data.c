/* A wait whose count is known only at run time. */
#include <ek_experimental.h>

EK_KERNEL kernel(uint32_t n) {
    ek_copy_wait(n);
}
