/* What a long memcpy or memset of memory becomes. `words` says that the pointers and the size allow words. */
#include <ek.h>

void ek_copy_memory(void *to, const void *from, uint32_t bytes, bool words) {
    for (uint32_t i = 0; i < (words ? bytes / 4 : bytes); i++) {
        if (words)
            ((uint32_t *)to)[i] = ((const uint32_t *)from)[i];
        else
            ((uint8_t *)to)[i] = ((const uint8_t *)from)[i];
    }
}

void ek_fill_memory(void *to, int byte, uint32_t bytes, bool words) {
    for (uint32_t i = 0; i < (words ? bytes / 4 : bytes); i++) {
        if (words)
            ((uint32_t *)to)[i] = (uint8_t)byte * 0x01010101u;
        else
            ((uint8_t *)to)[i] = (uint8_t)byte;
    }
}
