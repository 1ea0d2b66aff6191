/* Stands in for libFuzzer in the ordinary suite: gives a target each file of a directory, whole and cut
 * short. */
#include "tests/fuzz/fuzz.h"

#include <stdlib.h>
#include <string.h>

/* From an allocation of just that size, so that a sanitizer sees a read past its end. */
static void replay(const char *input, size_t size) {
    uint8_t *copy = malloc(size);
    assert(copy);
    LLVMFuzzerTestOneInput(memcpy(copy, input, size), size);
    free(copy);
}

int main(int argc, char **argv) {
    enum { CUTS = 32 };
    string_list names = {0};
    if (argc != 2 || !directory_list(test_memory(), argv[1], &names) || !names.count) return EXIT_FAILURE;
    for (uint32_t i = 0; i < names.count; i++) {
        size_t size = 0;
        const char *input =
            file_read(test_memory(), path_join(test_memory(), argv[1], names.items[i]), &size);
        if (!input) return EXIT_FAILURE;
        fprintf(stderr, "%s\n", names.items[i]);
        for (size_t cut = 1; cut <= CUTS; cut++)
            replay(input, (size * cut + CUTS - 1) / CUTS);
    }
    return EXIT_SUCCESS;
}
