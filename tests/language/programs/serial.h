/* Makes an operator, NAME, of a serial program, with the host compiler's build of it as the reference.
 *
 * The program reads INPUTS random words and writes up to OUTPUTS. It runs in many lanes on run-time data, and
 * once on constants, where the specialiser computes as much as it can, and once on spec constants, which
 * leaves that to the target's compiler. */
#include "inputs.h"

enum { INPUTS = 8, OUTPUTS = 48, LANES = 32 };

static void program(const uint32_t *in, uint32_t *out);

static const uint32_t constant_inputs[INPUTS] = {0xc0ffee11, 0xf2345078, 0x9abcdff0, 0x4f1e2d3c,
                                                 0x7b5a6978, 0x0796a4b4, 0xe3d2e1f5, 0x51c64e6d};

static void run_program(const uint32_t *in, uint32_t *out) {
#ifdef STRICT
    ek_strict();
#endif
    memset(out, 0, OUTPUTS * sizeof *out);
    program(in, out);
}

EK_KERNEL on_data(const uint32_t *in, uint32_t *out, uint32_t n) {
    ek_workgroup(LANES);
    const uint32_t i = ek_group_id(0) * LANES + ek_local_id();
    if (i < n) run_program(in + i * INPUTS, out + i * OUTPUTS);
}

EK_KERNEL on_constants(uint32_t *out) {
    run_program(constant_inputs, out);
}

#define SPEC_INPUTS(n)                                                                                       \
    (uint32_t)((n) * 0x1b873593 & 0xffffffff), (uint32_t)(n) % 2 * 0xf0000000, (uint32_t)(n)

static void run_on_specs(uint32_t *out, uint32_t a, uint32_t b, uint32_t c) {
    const uint32_t in[INPUTS] = {a, b, c, a * a, ~b, a ^ 0x100, c << 26, a + c};
    run_program(in, out);
}

EK_KERNEL on_specs(uint32_t *out, EK_SPEC(1) uint32_t a, EK_SPEC(2) uint32_t b, EK_SPEC(3) uint32_t c) {
    run_on_specs(out, a, b, c);
}

EK_OPERATOR NAME(const uint32_t *in, uint32_t *out, uint32_t *folded, ek_int n) {
    ek_extent(in, 4 * INPUTS * n);
    ek_extent(out, 4 * OUTPUTS * n);
    ek_extent(folded, 4 * 2 * OUTPUTS);
    ek_grid((n + LANES - 1) / LANES, 1, 1);
    on_data(in, out, (uint32_t)n);
    ek_grid(1, 1, 1);
    on_constants(folded);
    on_specs(folded + OUTPUTS, SPEC_INPUTS(n));
}

CASES(NAME, "n=4001");

#ifndef EK_COMPILER
void EK_JOIN_(NAME, _reference)(const uint32_t *in, uint32_t *out, uint32_t *folded, ek_int n) {
    for (ek_int i = 0; i < n; i++)
        run_program(in + i * INPUTS, out + i * OUTPUTS);
    run_program(constant_inputs, folded);
    run_on_specs(folded + OUTPUTS, SPEC_INPUTS(n));
}
#endif
