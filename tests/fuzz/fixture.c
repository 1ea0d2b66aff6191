/* Fuzzes the reader of fixtures. */
#include "reference/fixture.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    arena memory = {0};
    fixture_list cases = {0};
    const char *error = fixtures_load(&memory, fuzz_file("fixture.json", bytes, size), &cases);
    assert(error || cases.count);
    arena_release(&memory);
    return 0;
}
