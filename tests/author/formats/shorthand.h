/* A format in a line or two: its name, its values, its members, and the body of its decoder. */
#include <ek.h>

#define FORMAT(name, count, members, ...)                                                                    \
    typedef struct {                                                                                         \
        members                                                                                              \
    } name;                                                                                                  \
    static float name##_decode(const name *b, uint32_t i){__VA_ARGS__} EK_FORMAT(name, .values = (count),    \
                                                                                 .decode = name##_decode)

#define F16(x) ek_f16_to_f32(x)
#define NIBBLE ek_bits(b->qs, 4 * i, 4)
