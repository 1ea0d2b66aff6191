/* An asynchronous copy into a lane's own variable. */
#include <ek_experimental.h>

EK_KERNEL kernel(const ek_u32x4 *in, ek_u32x4 *out) {
    ek_u32x4 mine;
    ek_copy_async(&mine, in);
    out[0] = mine;
}
