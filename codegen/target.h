/* What the compiler must know about the code it is generating for. Emitters supply these. */
#ifndef CODEGEN_TARGET_H
#define CODEGEN_TARGET_H

#include <stdbool.h>
#include <stdint.h>

typedef struct {
    const char *name;         /* "vulkan" */
    const char *variant;      /* "subgroup" */
    const char *instructions; /* a feature that the processor must have for this variant's SIMD, or null */
    bool only_for_dots;       /* it differs from a later variant only in its integer dot products */
    bool only_if_asked;       /* it is left out unless a kernel asks whether there are byte_dots */
    bool only_if_crowded;   /* it is left out unless the first variant needs most of its shared memory in any
                               launch */
    uint32_t least_vector;  /* the shortest vectors that gain from it */
    uint32_t vectors_of_16; /* that its registers hold */
    uint32_t team_width;    /* of its subgroups, or the width that the library's kernels should emulate */
    bool subgroups;         /* teams of team_width lanes are subgroup instructions */
    bool wider_subgroups;   /* a subgroup may also hold several teams */
    bool no_team_barriers;  /* even so, only a whole workgroup can wait at a barrier */
    bool serial_lanes;      /* a workgroup is a loop over its lanes, on a CPU */
    bool byte_addressed;    /* shared memory, private memory and tables take accesses of any width */
    bool narrow_buffers;    /* buffers take 8- and 16-bit accesses */
    bool without_bytes;     /* of those, only 16-bit loads: a byte is read with its neighbour */
    bool whole_bindings;    /* a view starts where its binding does, so no offset is pushed */
    bool unaligned;         /* an access need not be aligned */
    bool exact_division;    /* float division, square root and fma round correctly */
    bool exact_half;        /* widening binary16 is an instruction that keeps subnormals */
    bool permutes_bytes;    /* picking four of eight bytes is an instruction */
    bool matrices;          /* it has matrix units and pairs of halves, and serves only `fast` instances */
    bool shared_products;   /* some of its devices take matrices only from shared memory */
    bool byte_dots;         /* the dot product of four bytes is an instruction */
    bool async_copies;      /* buffers can be copied to shared memory in the background */
    bool warpgroups;        /* some of its devices have wgmma, mbarriers and bulk copies */
    bool overlaps_launches; /* a kernel can start before the one before it has ended */
    bool proves_uniformity; /* its compiler refuses a barrier in flow that it cannot prove uniform */
    bool checks_constants;  /* arithmetic on spec constants may not wrap, nor divide by zero, even unused */
    bool ascii_names;       /* its identifiers have only ASCII letters, digits and _ */
    bool separate_scratch;  /* a kernel cannot write one area of scratch if it binds another beside it */
    bool tight_registers;   /* its compiler spills kernels that nearly fill a lane's 256 */
    bool prints;            /* it has printf, if only in the emulator */
    uint32_t vector_lanes;  /* the widest vector arithmetic; wider is done element by element */
    uint32_t max_inline_table; /* bytes; a larger table becomes a buffer. 0 means no limit */
    /* What a kernel may count on. */
    uint32_t max_lanes, max_shared_bytes, max_bindings, max_push_bytes;
    uint32_t max_nesting;       /* of ifs and loops, in its language; 0 means no limit */
    uint32_t max_stack_bytes;   /* for the private memory of serial lanes; 0 means no limit */
    uint32_t max_private_bytes; /* of one lane's arrays and the tables in the text; 0 means no limit */
} target_facts;

/* Whether a variant needs special units or optional features. An instance may lack such a variant. */
static inline bool variant_is_special(const target_facts *facts) {
    return facts->instructions || facts->matrices || facts->only_if_asked || facts->no_team_barriers;
}

#endif
