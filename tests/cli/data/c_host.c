/* A host that has only the C target's header and kernels. It is both C99 and C++. */
#include "ek_c.h"
#include "ek_vulkan.h"

enum { N = 70 };

static ek_view view_of(void *memory, size_t bytes) {
    const ek_view view = {(uintptr_t)memory, 0, bytes};
    return view;
}

int main(void) {
    static const ek_limits limits = {2, 1024, 65536, 65535, 65535, 65535, 1 << 30, 0, 0, 0, 0, 0};
    static float in[N], out[N], scratch[2 * N] __attribute__((aligned(16)));
    ek_c_affine_arguments arguments = ek_c_affine_defaults();
    static ek_plan plan;
    for (int i = 0; i < N; i++)
        in[i] = (float)i;
    arguments.in = view_of(in, sizeof in);
    arguments.out = view_of(out, sizeof out);
    arguments.n = N;
    arguments.new_ = 2;
    if (ek_c_affine_scalar_plan(&arguments, &limits, view_of(NULL, 0), &plan) != EK_PLAN_NEEDS_SCRATCH)
        return 1;
    printf("scratch %d\n", (int)plan.scratch_bytes);

    for (int round = 0; round < 2; round++) {
        if (round == 1) arguments.this_ = 0;
        if (ek_c_affine_scalar_plan(&arguments, &limits, view_of(scratch, sizeof scratch), &plan)) return 1;
        for (uint32_t i = 0; i < plan.launch_count; i++)
            ek_c_affine_scalar_run(&plan.launches[i], 0, ek_workgroups(&plan.launches[i]));
        printf("%g %g\n", out[0], out[N - 1]);
    }
    ek_c_affine_scale_scalar_push push;
    memcpy(&push, plan.launches[0].push, sizeof push);
    printf("push %u %g\n", push.n, push.factor);

    ek_c_affine_arguments unsure = arguments;
    unsure.ek_from_defaults = false;
    if (ek_c_affine_scalar_plan(&unsure, &limits, view_of(scratch, sizeof scratch), &plan) != EK_PLAN_REFUSED)
        return 1;
    puts(plan.refusal);

    for (arguments.n = -5; arguments.n < 2 * N; arguments.n += N + 6) {
        if (ek_c_affine_scalar_plan(&arguments, &limits, view_of(scratch, sizeof scratch), &plan) !=
            EK_PLAN_REFUSED)
            return 1;
        puts(plan.refusal);
    }
    return 0;
}
