/* Members at any byte, and what the compiler predefines about bytes. */
#define NAME packed
#include "serial.h"

typedef struct __attribute__((packed)) {
    uint8_t tag;
    uint32_t word;
    uint16_t halves[2];
} record;

static void program(const uint32_t *in, uint32_t *out) {
    const record *records = (const record *)in, *moved = (const record *)((const char *)in + in[7] % 20);
    memcpy(out++, &records[0].word, sizeof(uint32_t));
    memcpy(out++, &records[in[6] % 3].word, sizeof(uint32_t));
    memcpy(out++, moved->halves, sizeof moved->halves);
    *out++ = moved->word + records[1].halves[in[5] % 2];
    ((record *)out)[1].word = in[0];
    memcpy(&((record *)out)->word, in + 1, sizeof(uint32_t));
    out += 5;

#if __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__
    *out++ = 1;
#elif __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ && __CHAR_BIT__ == 8
    *out++ = 2;
#endif
}
