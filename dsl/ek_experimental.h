/* Primitives for fast generic kernels. Unlike <ek.h>, these may change in any release. */
#ifndef EK_EXPERIMENTAL_H
#define EK_EXPERIMENTAL_H

#include <ek.h>

/* ---- The target and tuning */

typedef enum {
    EK_TEAM_WIDTH,   /* the width that this variant's teams should have */
    EK_SUBGROUPS,    /* whether teams are subgroups, with barriers of their own */
    EK_SERIAL_LANES, /* whether a workgroup is a loop on a CPU */
    EK_LANE_LIMIT,   /* the most lanes and shared bytes that any device of this variant could allow */
    EK_SHARED_LIMIT,
    EK_NARROW_SHARED,   /* whether shared memory has 8- and 16-bit accesses */
    EK_MATRICES,        /* whether matrix products and pairs of halves are instructions */
    EK_ASYNC_COPIES,    /* whether ek_copy_async returns before its bytes arrive */
    EK_WARPGROUPS,      /* whether some devices have them: a plan then asks ek_device(EK_HAS_WARPGROUPS) */
    EK_BUFFER_LIMIT,    /* the buffers and large constant tables that a kernel may have */
    EK_VECTORS_OF_16,   /* how many a CPU's registers hold */
    EK_TIGHT_REGISTERS, /* whether its compiler spills kernels that nearly fill a lane's 256 */
    EK_BYTE_DOTS, /* whether ek_bytes_dot is an instruction. Asking gives an instance Vulkan's variant for
                     that */
    EK_SHUFFLES,  /* whether shuffles and votes are instructions, which WGSL has without those barriers */
    EK_SHARED_PRODUCTS, /* whether some devices have them: a plan then asks ek_device(EK_HAS_SHARED_PRODUCTS)
                         */
} ek_target_fact;

uint32_t ek_target(ek_target_fact fact);

/* A value fixed at generation: the instance's `--set key=value`, or else `otherwise`. */
uint32_t ek_option(const char *key, uint32_t otherwise);
/* An option whose values from 0 to count - 1 all give the right result, so that `ekgen tune` may try them. */
uint32_t ek_choice(const char *key, uint32_t otherwise, uint32_t count);
/* In a plan, a value that the caller or a device profile may override. `ekgen tune` tries its multiples. */
ek_int ek_tunable(const char *key, ek_int otherwise);

/* Marks a kernel's parameter whose numbers and null pointers, where the plan knows them at generation, are
 * constants of the kernel and are not passed. They then count against no limit on arguments. */
#define EK_FOLDED EK_MARK_("folded")

/* Whether x is known at generation. */
bool ek_known(uint32_t x);

typedef enum { EK_EXACT, EK_FAST } ek_precision;

/* ---- Instructions */

/* The hardware's approximations, to about 22 bits. The sine and cosine are good to 2^-11, and only within
 * ±pi. Subnormals may flush. */
float ek_native_exp2(float x);
float ek_native_log2(float x);
float ek_native_reciprocal(float x);
float ek_native_sin(float x);
float ek_native_cos(float x);
/* (a & mask) ^ b, kept as one instruction where there is one. */
uint32_t ek_and_xor(uint32_t a, uint32_t mask, uint32_t b);
/* The low word of high:low >> (count % 32). */
uint32_t ek_funnel_shift(uint32_t low, uint32_t high, uint32_t count);
/* Has the kernel's long loops keep each lane's invariant integers in registers, whatever the driver thinks.
 */
void ek_pin_invariants(void);
/* Asks a CPU to bring a buffer's byte into its cache, or CUDA into L2. It is no access, so it may lie past
 * the buffer's end, and come before ek_await_previous_launch. */
void ek_prefetch(const void *place);
/* x, with a promise that all lanes of the team have the same. */
uint32_t ek_team_uniform_u32(uint32_t x);
float ek_team_uniform_f32(float x);

/* ---- Wide vectors: a CPU's SIMD registers, which exist only where ek_target(EK_SERIAL_LANES).
 *
 * Sums, differences, products, shifts, bitwise operators and casts between the two types are one instruction
 * with AVX2, and two with NEON. Other operators work element by element. In memory they need no alignment. */

typedef float ek_f32x8 __attribute__((vector_size(32)));
typedef uint32_t ek_u32x8 __attribute__((vector_size(32)));

/* a * b + c, rounded once where that is an instruction. */
ek_f32x8 ek_multiply_add(ek_f32x8 a, ek_f32x8 b, ek_f32x8 c);
/* a > b ? a : b */
ek_f32x8 ek_larger(ek_f32x8 a, ek_f32x8 b);
/* table[indices[i] % 8] */
ek_f32x8 ek_permute(ek_f32x8 table, ek_u32x8 indices);
/* choices[i] >> 31 ? a[i] : b[i] */
ek_f32x8 ek_blend(ek_u32x8 choices, ek_f32x8 a, ek_f32x8 b);
/* {a0 + a1, a2 + a3, b0 + b1, b2 + b3, a4 + a5, a6 + a7, b4 + b5, b6 + b7} */
ek_f32x8 ek_pair_sums(ek_f32x8 a, ek_f32x8 b);
/* {a0 + a4, a1 + a5, a2 + a6, a3 + a7, b0 + b4, b1 + b5, b2 + b6, b3 + b7} */
ek_f32x8 ek_half_sums(ek_f32x8 a, ek_f32x8 b);
/* (float)(int32_t)x[i] */
ek_f32x8 ek_to_floats(ek_u32x8 x);
/* Eight packed bytes, 16-bit integers or binary16 numbers, lowest first. */
ek_u32x8 ek_widen_bytes(ek_u32x2 packed);
ek_u32x8 ek_widen_shorts(ek_u32x4 packed);
ek_f32x8 ek_widen_halves(ek_u32x4 packed);

/* Vectors of sixteen are one register with AVX-512, and two or four elsewhere. They have the same operators.
 */
typedef float ek_f32x16 __attribute__((vector_size(64)));
typedef uint32_t ek_u32x16 __attribute__((vector_size(64)));

ek_f32x16 ek_multiply_add_16(ek_f32x16 a, ek_f32x16 b, ek_f32x16 c);
ek_f32x16 ek_larger_16(ek_f32x16 a, ek_f32x16 b);
ek_f32x16 ek_to_floats_16(ek_u32x16 x);
/* x itself. As far as its elements were computed alike, and without branches, vector instructions now do
 * that. */
ek_f32x16 ek_packed(ek_f32x16 x);
ek_u32x8 ek_join_fours(ek_u32x4 low, ek_u32x4 high);
ek_u32x16 ek_join_eights(ek_u32x8 low, ek_u32x8 high);
/* Of a vector's four groups of four elements: {a0, a2, b0, b2}, and {a1, a3, b1, b3}. */
ek_u32x16 ek_even_fours(ek_u32x16 a, ek_u32x16 b);
ek_u32x16 ek_odd_fours(ek_u32x16 a, ek_u32x16 b);
/* Within each four elements: {a0, b0, a1, b1}; {a2, b2, a3, b3}; and the bytes of a that those of b name,
 * from 0 to 15. */
ek_u32x16 ek_zip_low(ek_u32x16 a, ek_u32x16 b);
ek_u32x16 ek_zip_high(ek_u32x16 a, ek_u32x16 b);
ek_u32x16 ek_lookup_bytes(ek_u32x16 a, ek_u32x16 b);
/* The bytes of `yes` where those of `tests` are not 0, and else those of `no`. */
ek_u32x16 ek_blend_bytes(ek_u32x16 tests, ek_u32x16 yes, ek_u32x16 no);
/* These two are slow unless EK_VECTORS_OF_16 is 32. The bytes of high:low that the low seven bits of those of
 * `index` name; and for each byte of `starts`, the eight bits from that one on of its two elements of a,
 * which wrap around. */
ek_u32x16 ek_lookup_128(ek_u32x16 low, ek_u32x16 high, ek_u32x16 index);
ek_u32x16 ek_pick_fields(ek_u32x16 a, ek_u32x16 starts);
/* c plus the products of each element's four unsigned bytes of a with the signed ones of b, which are not
 * -128. For the first, a's are below 128, which is cheaper on some processors. */
ek_u32x16 ek_small_dot(ek_u32x16 a, ek_u32x16 b, ek_u32x16 c);
ek_u32x16 ek_unsigned_dot(ek_u32x16 a, ek_u32x16 b, ek_u32x16 c);

/* Byte i of the result is the byte of high:low that hex digit i of `selector` names, from 0 to 7. The
 * selector must be known at generation. */
uint32_t ek_permute_bytes(uint32_t low, uint32_t high, uint32_t selector);

/* ---- Pairs of halves, and matrices
 *
 * A pair is two binary16 values in a word, the first in its low bits. Results round to the nearest. Without
 * EK_MATRICES all this still works, slowly. */

uint32_t ek_pack_halves(float low, float high);
uint32_t ek_halves_multiply(uint32_t a, uint32_t b);
uint32_t ek_halves_subtract(uint32_t a, uint32_t b);
/* a * b + c, rounded once where that is an instruction. */
uint32_t ek_halves_fma(uint32_t a, uint32_t b, uint32_t c);
/* The two E4M3 numbers in a word's low bytes, as a pair. It is one instruction on CUDA from sm_89. */
uint32_t ek_halves_of_e4m3(uint32_t bytes);

/* c plus the products of the four signed bytes of a with those of b. */
int32_t ek_bytes_dot(uint32_t a, uint32_t b, int32_t c);

/* A team of 32 lanes computes A * B + C, for a 16 x 16 A and a 16 x 8 B of halves. Lane 4g + t holds
 *
 *     a[i]: the pair A[g + 8 * (i % 2)][2t + 8 * (i / 2)] and the next in its row
 *     b[i]: the pair B[2t + 8 * i][g] and the next in its column
 *     c[i], and the result: C[g + 8 * (i / 2)][2t + i % 2] */
ek_f32x4 ek_matrix_multiply_add(ek_u32x4 a, ek_u32x2 b, ek_f32x4 c);

/* ---- Shared products
 *
 * RDNA3 and Intel's GPUs spread a matrix over their lanes in other ways, and cannot run
 * ek_matrix_multiply_add. Their operands come from shared memory, in *lines* of four vectors, which start
 * EK_LINE_VECTORS apart. These need EK_SHARED_PRODUCTS. */

enum { EK_LINE_VECTORS = 5 };

/* A team of 32 lanes adds A * B to `sums`, which have a vector for each 8 columns. Each of A's 16 rows, and
 * each of B's columns, is a line of 32 halves. `columns` is a multiple of 16. Only the device knows which
 * sums a lane has. */
void ek_shared_multiply_add(ek_f32x4 *sums, uint32_t columns, const ek_u32x4 *a, const ek_u32x4 *b);
/* The team stores the 16 columns of sums[0] and sums[1], with a line of floats for each row. */
void ek_store_sums(ek_u32x4 *lines, const ek_f32x4 *sums);

/* ---- Asynchronous copies
 *
 * A lane starts copies of 16 aligned bytes, commits those that it has started as a group, and waits until at
 * most `pending_groups` of its latest groups are unfinished. Other lanes see the bytes after a barrier that
 * follows the wait. Without EK_ASYNC_COPIES a copy is a load and a store. */

void ek_copy_async(void *shared, const void *buffer);
/* For bytes whose neighbours this workgroup will copy soon: they stay in the nearest cache. */
void ek_copy_async_cached(void *shared, const void *buffer);
void ek_copy_commit(void);
/* The count may depend on EK_SPEC parameters, but not on data. */
void ek_copy_wait(uint32_t pending_groups);
/* A barrier for some of a workgroup's teams, as CUDA's bar.sync. It needs EK_ASYNC_COPIES. `id` is from 0 to
 * 14, and the number of `teams` may depend on EK_SPEC parameters. */
void ek_named_barrier(uint32_t id, uint32_t teams);

/* ---- Warpgroups, mbarriers and bulk copies
 *
 * These are instructions of NVIDIA's sm_90, and need EK_WARPGROUPS. A *warpgroup* is four teams of 32 lanes,
 * from a multiple of four on. */

/* The warpgroup starts to compute A * B in the background, and adds that to `sums` or, without `adds`,
 * replaces them. Each team has its own 16 rows of A and of the sums, laid out as for ek_matrix_multiply_add:
 * a[i] has the 16 depths of step i, and sums[j] the 8 columns from 8j on. `columns` is a multiple of 8, up to
 * 256.
 *
 * B is in shared memory, in *lines* of 64 halves. A line has one column's depths or, if `transposed`, one
 * depth's columns. Eight lines lie together, at a multiple of 1024 bytes within the kernel's first shared
 * array, and are swizzled: line i has its 16-byte chunk j at place i ^ j. The strides are those between such
 * groups, in bytes. */
void ek_warpgroup_start(ek_f32x4 *sums, uint32_t columns, bool adds, const ek_u32x4 *a, uint32_t steps,
                        const void *b, uint32_t depth_stride, uint32_t column_stride, bool transposed);
/* Waits until at most `pending` of the latest products are unfinished. Only then may B change, or `sums` be
 * used other than by another product. */
void ek_warpgroup_wait(ek_f32x4 *sums, uint32_t columns, uint32_t pending);
/* Lets warpgroups see this lane's earlier stores to shared memory, after the next barrier or mbarrier. */
void ek_fence_async_proxy(void);
/* Each lane of the warpgroup goes on with `count` registers, a multiple of 8, as with setmaxnreg. Lanes start
 * with equal shares of 65,536, and a claim waits until other warpgroups have released enough. */
void ek_claim_registers(uint32_t count);
void ek_release_registers(uint32_t count);

/* A barrier in shared memory at which arriving and waiting are apart. Each of its *phases* ends when `count`
 * lanes have arrived. One lane initialises it, before a barrier of the workgroup. */
typedef ek_u32x2 ek_mbarrier;

void ek_mbarrier_init(ek_mbarrier *mbarrier, uint32_t count);
void ek_mbarrier_arrive(ek_mbarrier *mbarrier);
/* Waits until the latest phase with this parity has ended. The first has parity 0. */
void ek_mbarrier_wait(ek_mbarrier *mbarrier, uint32_t parity);
/* One lane arrives, and starts a copy for which the phase then waits too. All is in multiples of 16 bytes. */
void ek_copy_bulk(void *shared, const void *buffer, uint32_t bytes, ek_mbarrier *mbarrier);

/* ---- Overlapping launches
 *
 * A kernel that awaits may start early, once every workgroup of the one before it has allowed that or ended.
 * Each of its lanes must await before it touches a buffer, and some lane must in every launch, or the next
 * kernel could overtake both. The exception is a buffer that the caller promises no launch writes, such as
 * weights: the emulator lets a kernel read early while its EK_SPEC `prefetches` is not 0. Only CUDA on sm_90
 * and newer starts it early. */

void ek_allow_next_launch(void);
void ek_await_previous_launch(void);

/* ---- What format analysis found
 *
 * The compiler rewrites a format's `decode`, where it can, as
 *
 *     value[i] = scale[0] * (level(code[i]) - zero) * weight[0][i] + sum(t > 0) scale[t] * weight[t][i]
 *
 * where a code is some bits of the block, `level` is the same function for every i, weights are constants,
 * and the scales and the zero point are anything else that several values share.
 *
 * One code may also decode a *point* of up to 8 values, its *members*, as in a vector codebook. Each member
 * then has a `level` of its own, and is negated if an odd number of its *sign bits* are set.
 *
 * A *run* is `length` values that share their scales, in *slots* ordered as their codes are stored. A point
 * takes a power of two of neighbouring slots, of which the last may be *empty*. A run's codes and signs lie
 * in a few *segments*, stretches of bits, at places that are the same for every run. A *period* is the fewest
 * whole blocks that hold whole runs; runs and values are numbered within it. */

typedef enum {
    EK_CODE_BITS,     /* 0 if the analysis failed, and then nothing else here may be used */
    EK_TERMS,         /* the number of scales */
    EK_WEIGHTED,      /* whether weight[0][i] depends on i */
    EK_LEVELS_FINITE, /* whether that is known of every code's level */
    EK_LEVELS_AFFINE, /* whether level(code) = level(flip) + slope * (code ^ flip), exactly */
    EK_AFFINE_FLIP,
    EK_LEVELS_HALF,    /* whether a code is a binary16 number, and its own level */
    EK_ONE_SCALE,      /* whether a whole block has the same scale[0] */
    EK_SCALES_HALF,    /* whether every scale[0] is stored as a binary16 number */
    EK_HAS_ZERO_POINT, /* if not, it is 0 */
    EK_TERMS_CANCEL,   /* whether a value may be much smaller than its terms, or than its level */
    EK_LEVELS_KNOWN,   /* whether they are few, and known at generation; never so of points */
    EK_POINT_SLOTS,    /* 1 if there are no points */
    EK_POINT_VALUES,
    EK_HAS_EMPTY_SLOTS,
    EK_POINT_BOOKS,       /* a point is the sum of this many, each picked by an equal share of its code */
    EK_MANTISSA_BITS,     /* 0 unless a code is a minifloat: a sign, an exponent, and these bits */
    EK_FINITE_MAGNITUDES, /* of a minifloat. Larger ones are infinite, or NaN if their mantissa is not 0 */
    EK_SCALES_WIDE,       /* whether ek_run_scales applies */
} ek_format_fact;

uint32_t ek_analysed(const ek_format *format, ek_format_fact fact);
float ek_level(const ek_format *format, uint32_t code, const void *params);
/* Eight at once: with wide operations, where the format's expression needs no others. */
ek_f32x8 ek_levels(const ek_format *format, ek_u32x8 codes, const void *params);
/* Of the finite levels, over `gain`, where they are known: the largest magnitude, the root mean square, and
 * that of their errors in binary16's precision. */
typedef enum { EK_LEVEL_PEAK, EK_LEVEL_RMS, EK_LEVEL_LOSS } ek_level_statistic;
float ek_level_size(const ek_format *format, ek_level_statistic which, float gain);
float ek_weight(const ek_format *format, uint32_t term, uint32_t value);

/* Without its sign. `code` is the book's share. It is 0 in a slot that is always empty. */
float ek_point_level(const ek_format *format, uint32_t book, uint32_t code, uint32_t slot,
                     const void *params);
/* If the points' levels are multiples of a power of two, at most 127 of it, that is their *unit*; otherwise
 * all these are 0. The largest magnitude, the root mean square and the mean, without signs, are in units. */
typedef enum { EK_POINT_UNIT, EK_POINT_PEAK, EK_POINT_RMS, EK_POINT_MEAN } ek_point_statistic;
float ek_point_size(const ek_format *format, ek_point_statistic which);
/* A word of the table [code][slot] of those multiples, each a byte with 128 added. */
uint32_t ek_point_bytes(const ek_format *format, uint32_t word);
ek_u32x2 ek_point_eight_bytes(const ek_format *format, uint32_t pair_of_words);
/* Where those bytes have at most 16 values, each has a *rank* of EK_RANK_BITS, 2 or 4; otherwise that is 0. A
 * point's ranks lie side by side, and a table of EK_RANK_BYTES has them as [byte][code], for at least 128
 * codes. If the code's top bit only adds EK_RANK_SHIFT to each level, the table is without that bit. */
typedef enum { EK_RANK_BITS, EK_RANK_BYTES, EK_RANK_SHIFT } ek_ranking_fact;
uint32_t ek_point_ranking(const ek_format *format, ek_ranking_fact fact);
uint32_t ek_rank_level(const ek_format *format, uint32_t rank);
ek_u32x16 ek_point_ranks(const ek_format *format, uint32_t vector);

/* The runs in a period, or 0 if the format has no runs of this length. */
uint32_t ek_run_count(const ek_format *format, uint32_t length);
uint32_t ek_run_value(const ek_format *format, uint32_t length, uint32_t run, uint32_t slot);
/* 0 for an empty slot, whose ek_run_value is that of its point's first. */
uint32_t ek_run_filled(const ek_format *format, uint32_t length, uint32_t run, uint32_t slot);
/* The term EK_ZERO_POINT gives that. */
float ek_run_scale(const ek_format *format, uint32_t length, uint32_t run, uint32_t term, const void *period,
                   const void *params);
/* The same for sixteen rows. Element r of words[w] has bytes 4w to 4w + 3 of row r, whose period starts `at`
 * bytes in. */
ek_f32x16 ek_run_scales(const ek_format *format, uint32_t length, uint32_t run, uint32_t term,
                        const ek_u32x16 *words, uint32_t at, const void *params);
/* The same number for the runs of a block that share their scales. */
uint32_t ek_run_group(const ek_format *format, uint32_t length, uint32_t run);
uint32_t ek_run_segments(const ek_format *format, uint32_t length);
uint32_t ek_segment_bits(const ek_format *format, uint32_t length, uint32_t segment);
/* The segment's first bit, counted from the period's. */
uint32_t ek_segment_start(const ek_format *format, uint32_t length, uint32_t run, uint32_t segment);
/* The least of all runs' starts modulo 8, or if `most` is 1, the greatest. */
uint32_t ek_segment_lead(const ek_format *format, uint32_t length, uint32_t segment, uint32_t most);
uint32_t ek_sign_bits(const ek_format *format, uint32_t length, uint32_t slot);
/* Where a bit of a slot's code is: EK_SEGMENT_SPAN * its segment + its place in that. The slot's sign bits
 * follow its code's last. */
uint32_t ek_code_bit(const ek_format *format, uint32_t length, uint32_t slot, uint32_t bit);
/* How many bits of the code, from that one on, lie side by side. */
uint32_t ek_code_stretch(const ek_format *format, uint32_t length, uint32_t slot, uint32_t bit);

enum { EK_MAX_TERMS = 3, EK_ZERO_POINT = EK_MAX_TERMS, EK_MAX_SEGMENTS = 4, EK_SEGMENT_SPAN = 1024 };

#endif
