/* Kernels: workgroups, teams, shared memory and vectors. Include <ek.h>, not this file. */
#ifndef EK_KERNEL_H
#define EK_KERNEL_H

#include <stdbool.h>
#include <stdint.h>

/* An entry point. Pointer parameters are buffers; scalar parameters are push constants. */
#define EK_KERNEL EK_MARK_("kernel") __attribute__((unused)) static void
/* A parameter whose value is known at generation. */
#define EK_CONST EK_MARK_("const")
/* The value of an operator's EK_CONST parameter in an instance that does not give one. */
#define EK_DEFAULT(value) EK_MARK_("default=" EK_TEXT_(value))
/* A uint32_t parameter that is set when the pipeline is created. */
#define EK_SPEC(value) EK_MARK_("spec=" EK_TEXT_(value))
/* A local variable that the workgroup shares. An array's length may depend on EK_CONST and EK_SPEC. */
#define EK_SHARED EK_MARK_("shared")

/* Before a loop whose trip count is known at generation: repeat its body instead of looping. */
#ifdef EK_COMPILER
#define EK_UNROLL _Pragma("unroll")
#else
#define EK_UNROLL
#endif

/* Vectors take C's operators element by element, and [i]. In memory they are aligned to their size. */
typedef float ek_f32x2 __attribute__((vector_size(8)));
typedef float ek_f32x4 __attribute__((vector_size(16)));
typedef uint32_t ek_u32x2 __attribute__((vector_size(8)));
typedef uint32_t ek_u32x4 __attribute__((vector_size(16)));

#ifdef EK_COMPILER
#define EK_PRIMITIVE_(declaration, ...) declaration;
#else
/* Natively a workgroup is one lane, which lets the host compiler build a workgroup-wide encoder. */
#define EK_PRIMITIVE_(declaration, ...)                                                                      \
    static inline declaration {                                                                              \
        __VA_ARGS__;                                                                                         \
    }
#endif

/* A kernel starts by stating its workgroup in one of two ways; without either it has one lane.
 * `lanes` and `teams` may depend on EK_SPEC. A team's width is a power of two up to 32. Where teams are
 * not subgroups, a kernel whose teams take different paths gets one team: see ek_team_count. */
EK_PRIMITIVE_(void ek_workgroup(uint32_t lanes), (void)lanes)
EK_PRIMITIVE_(void ek_workgroup_of_teams(uint32_t teams, uint32_t width), (void)teams, (void)width)

/* From here on the kernel's float arithmetic gives exactly C's results: nothing is fused or reordered,
 * and division and square roots round correctly. */
EK_PRIMITIVE_(void ek_strict(void), return)

/* The workgroup's place in the grid, and the grid's size, along axis 0, 1 or 2. */
EK_PRIMITIVE_(uint32_t ek_group_id(uint32_t axis), (void)axis; return 0)
EK_PRIMITIVE_(uint32_t ek_group_count(uint32_t axis), (void)axis; return 1)
/* This lane's index in its workgroup, and their number. */
EK_PRIMITIVE_(uint32_t ek_local_id(void), return 0)
EK_PRIMITIVE_(uint32_t ek_local_size(void), return 1)
/* Every lane of the workgroup arrives, and then sees what the others wrote before. */
EK_PRIMITIVE_(void ek_barrier(void), return)

EK_PRIMITIVE_(uint32_t ek_team_id(void), return 0)
EK_PRIMITIVE_(uint32_t ek_team_count(void), return 1)
EK_PRIMITIVE_(uint32_t ek_team_width(void), return 1)
/* This lane's index in its team. */
EK_PRIMITIVE_(uint32_t ek_lane(void), return 0)

/* Team operations: all lanes of a team must reach them together. Lane numbers wrap at the width. */
EK_PRIMITIVE_(void ek_team_barrier(void), return)
EK_PRIMITIVE_(uint32_t ek_shuffle_u32(uint32_t x, uint32_t lane), (void)lane; return x)
EK_PRIMITIVE_(float ek_shuffle_f32(float x, uint32_t lane), (void)lane; return x)
EK_PRIMITIVE_(uint32_t ek_shuffle_xor_u32(uint32_t x, uint32_t mask), (void)mask; return x)
EK_PRIMITIVE_(float ek_shuffle_xor_f32(float x, uint32_t mask), (void)mask; return x)
/* Bit i is lane i's vote. */
EK_PRIMITIVE_(uint32_t ek_team_ballot(bool vote), return vote)
EK_PRIMITIVE_(bool ek_team_any(bool vote), return vote)
EK_PRIMITIVE_(uint32_t ek_team_sum_u32(uint32_t x), return x)
EK_PRIMITIVE_(uint32_t ek_team_or_u32(uint32_t x), return x)
EK_PRIMITIVE_(float ek_team_sum_f32(float x), return x)
EK_PRIMITIVE_(float ek_team_max_f32(float x), return x)

/* Atomic updates of a word in a buffer or in shared memory. Each returns the old value. */
#define EK_ATOMIC_(name, result)                                                                             \
    EK_PRIMITIVE_(uint32_t ek_atomic_##name(uint32_t *word, uint32_t x), const uint32_t old = *word;         \
                  *word = (result); return old)
EK_ATOMIC_(add, old + x)
EK_ATOMIC_(min, x < old ? x : old)
EK_ATOMIC_(max, x > old ? x : old)
EK_ATOMIC_(and, (old & x))
EK_ATOMIC_(or, old | x)
EK_ATOMIC_(xor, old ^ x)
EK_ATOMIC_(exchange, x)

/* How far a pointer is past a place where a 16-byte vector may be accessed. */
EK_PRIMITIVE_(uint32_t ek_misalignment(const void *p), return (uint32_t)((uintptr_t)p % 16))

#endif
