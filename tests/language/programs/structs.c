/* Structs: nested, copied, passed, returned, and written as literals. */
#define NAME structs
#include "serial.h"

typedef struct {
    int8_t tag;
    uint16_t size;
    float weight;
} item;

typedef struct {
    item items[3];
    struct {
        uint32_t first, second;
    };
    bool is_set;
} box;

static item make_item(uint32_t random) {
    if (random % 5 == 0) return (item){.weight = 1.5f};
    return (item){(int8_t)random, (uint16_t)(random >> 8), small_float(random)};
}

static uint32_t digest(item it) {
    it.size++; /* in the copy only */
    return (uint32_t)it.tag * 31 + it.size * 7u + value_bits(it.weight);
}

static box swapped(box b) {
    return (box){{b.items[2], b.items[1], b.items[0]}, {b.second, b.first}, !b.is_set};
}

static void program(const uint32_t *in, uint32_t *out) {
    box b = {.items = {make_item(in[0]), [2] = make_item(in[1])}, .second = in[2]};
    *out++ = digest(b.items[0]);
    *out++ = b.items[0].size + digest(b.items[1]);
    b = swapped(b);
    *out++ = digest(b.items[0]) + b.first + b.is_set;
    const float weight = swapped(b).items[1].weight, both[] = {weight, swapped(b).items[0].weight};
    *out++ = value_bits(both[in[3] % 2]);
    *out++ = swapped(b).items[in[3] % 3].size;
    *out++ = digest(in[4] % 2 ? b.items[0] : make_item(in[5]));
    *out++ = (uint32_t)(in[4] % 3 ? b.items[0] : b.items[2]).tag;

    box copy = b;
    copy.items[in[6] % 3] = b.items[1] = make_item(in[7]);
    for (uint32_t i = 0; i < in[6] % 4; i++)
        copy = swapped(copy);
    for (uint32_t i = 0; i < 3; i++)
        *out++ = digest(copy.items[i]) - digest(b.items[i]);

    item it = make_item(in[2]);
    it = (item){.tag = (int8_t)it.size, .size = (uint16_t)it.tag};
    *out++ = digest(it);
    *out++ = (uint32_t)(sizeof(box) * 256 + offsetof(box, items[1].weight));

    /* In a buffer, between bytes that must stay as they are. */
    typedef struct __attribute__((packed, may_alias)) {
        uint8_t low;
        uint32_t word;
        int16_t high;
    } record;
    const record *from = (const record *)in + in[0] % 4;
    record *to = (record *)out;
    to[in[1] % 2] = *from;
    to[3].word = from->word + (uint32_t)from->high;
}
