/* Formats: what the bytes of a block mean. Include <ek.h>, not this file. */
#ifndef EK_FORMAT_H
#define EK_FORMAT_H

#include <stddef.h>
#include <stdint.h>

/* Which coordinates a vector is given in: the model's own, or those of a block's values. */
typedef enum { EK_NATURAL, EK_STORED } ek_basis;

typedef enum {
    EK_STEP_END,
    EK_STEP_DIAGONAL,
    EK_STEP_HADAMARD,
    EK_STEP_GAIN,
    EK_STEP_PERMUTE,
    EK_STEP_BLOCK_MATRIX,
    EK_STEP_PROJECTION
} ek_step_kind;

typedef enum {
    EK_ELEMENT_F32,
    EK_ELEMENT_I8,
    EK_ELEMENT_U8,
    EK_ELEMENT_I16,
    EK_ELEMENT_U16,
    EK_ELEMENT_I32,
    EK_ELEMENT_U32,
    EK_ELEMENT_UNSUPPORTED
} ek_element;

/* One linear step from the natural basis towards the stored one. It maps each `inputs` consecutive
 * values to `outputs` values. Its table is `table`, or, where that is null, the member of the format's
 * parameters at `params_offset`. */
typedef struct {
    ek_step_kind kind;
    uint32_t inputs, outputs;
    float gain;
    const void *table;
    uint32_t params_offset, table_bytes;
    ek_element element;
} ek_basis_step;

enum { EK_MAX_BASIS_STEPS = 8 };

/* Where a step takes a table, write an array's name, or a parameter struct and its member:
 * EK_DIAGONAL(signs), EK_DIAGONAL(my_params, signs). */

/* y[i] = table[i] * x[i] */
#define EK_DIAGONAL(...) EK_STEP_(DIAGONAL, EK_LENGTH_(__VA_ARGS__), EK_LENGTH_(__VA_ARGS__), __VA_ARGS__)
/* y[i] = x[table[i]] */
#define EK_PERMUTE(...) EK_STEP_(PERMUTE, EK_LENGTH_(__VA_ARGS__), EK_LENGTH_(__VA_ARGS__), __VA_ARGS__)
/* y[i] = sum over j of table[i * n + j] * x[j] */
#define EK_BLOCK_MATRIX(n, ...) EK_STEP_(BLOCK_MATRIX, n, n, __VA_ARGS__)
/* y[j] = sum over i < n of x[i] * table[i * m + j], for j < m */
#define EK_PROJECTION(n, m, ...) EK_STEP_(PROJECTION, n, m, __VA_ARGS__)
/* The orthonormal Walsh-Hadamard transform of n values, n a power of two. */
#define EK_HADAMARD(n) {.kind = EK_STEP_HADAMARD, .inputs = (n), .outputs = (n)}
/* y[i] = g * x[i] */
#define EK_GAIN(g) {.kind = EK_STEP_GAIN, .inputs = 1, .outputs = 1, .gain = (g)}

#define EK_STEP_(step, n, m, ...)                                                                            \
    {.kind = EK_STEP_##step,                                                                                 \
     .inputs = (n),                                                                                          \
     .outputs = (m),                                                                                         \
     EK_BY_COUNT_(__VA_ARGS__, EK_MEMBER_PLACE_, EK_ARRAY_PLACE_, )(__VA_ARGS__),                            \
     .table_bytes = sizeof(EK_ARRAY_(__VA_ARGS__)),                                                          \
     .element = EK_ELEMENT_(EK_ARRAY_(__VA_ARGS__)[0])}
#define EK_BY_COUNT_(a, b, chosen, ...) chosen
#define EK_ARRAY_(...) EK_BY_COUNT_(__VA_ARGS__, EK_MEMBER_ARRAY_, EK_PLAIN_ARRAY_, )(__VA_ARGS__)
#define EK_MEMBER_ARRAY_(P, member) (((const P *)0)->member)
#define EK_PLAIN_ARRAY_(array) (array)
#define EK_MEMBER_PLACE_(P, member) .params_offset = offsetof(P, member)
#define EK_ARRAY_PLACE_(array) .table = (array)
#define EK_LENGTH_(...) (sizeof(EK_ARRAY_(__VA_ARGS__)) / sizeof(EK_ARRAY_(__VA_ARGS__)[0]))
#define EK_ELEMENT_(x)                                                                                       \
    _Generic((x),                                                                                            \
        float: EK_ELEMENT_F32,                                                                               \
        float *: EK_ELEMENT_F32,                                                                             \
        const float *: EK_ELEMENT_F32,                                                                       \
        int8_t: EK_ELEMENT_I8,                                                                               \
        uint8_t: EK_ELEMENT_U8,                                                                              \
        int16_t: EK_ELEMENT_I16,                                                                             \
        uint16_t: EK_ELEMENT_U16,                                                                            \
        int32_t: EK_ELEMENT_I32,                                                                             \
        uint32_t: EK_ELEMENT_U32,                                                                            \
        default: EK_ELEMENT_UNSUPPORTED)

/* What one value of a plane's member belongs to. */
typedef enum { EK_EACH_BLOCK, EK_EACH_ROW, EK_EACH_TENSOR } ek_plane_scope;

/* A *plane* is an array in which a checkpoint keeps one member of all a matrix's blocks. It is
 * [row][element], with the elements of a row's blocks in turn. Each line of it starts at a byte, and fills
 * its bytes from their low bits. */
typedef struct {
    const char *name;
    uint32_t offset, bytes; /* of the member */
    uint32_t
        bits; /* of an element: 1 to 8, 16 or 32. 0 means the member's if it has 2 or 4 bytes, or else 8 */
    uint32_t count; /* the elements in the member, from its low bits on. 0 means as many as fit */
    ek_plane_scope scope;
    uint32_t transposed; /* 1 makes it [element][row] */
    uint32_t order;      /* unless 0, hex digit i is the place of the i-th of each eight elements of a line */
} ek_plane;

enum { EK_MAX_PLANES = 4 };

#define EK_PLANE(BLOCK, member, ...)                                                                         \
    {.name = #member,                                                                                        \
     .offset = offsetof(BLOCK, member),                                                                      \
     .bytes = sizeof(((const BLOCK *)0)->member),                                                            \
     __VA_ARGS__}

/* The members of a format, over a block type. PARAMS is empty, or a last parameter with its comma. */
#define EK_FORMAT_MEMBERS_(BLOCK, P, ...)                                                                    \
    const char *name;                                                                                        \
    uint32_t bytes, alignment, params_bytes;                                                                 \
    uint32_t values;        /* natural values per block */                                                   \
    uint32_t stored;        /* stored values per block; 0 means `values` */                                  \
    uint32_t encode_blocks; /* blocks that one call of an encoder fills; 0 means 1 */                        \
    int32_t ggml_type;      /* 0 also where there is none */                                                 \
    float (*decode)(const BLOCK *, uint32_t __VA_ARGS__);                                                    \
    void (*encode)(const float *, BLOCK *__VA_ARGS__);                                                       \
    void (*encode_stored)(const float *, BLOCK *__VA_ARGS__);                                                \
    void (*encode_group)(const float *, BLOCK *__VA_ARGS__);                                                 \
    void (*defaults)(P *);                                                                                   \
    ek_basis_step basis[EK_MAX_BASIS_STEPS];                                                                 \
    void (*encode_weighted)(const float *, const float *, BLOCK *__VA_ARGS__);                               \
    ek_plane planes[EK_MAX_PLANES]

/* Any format, as a generic kernel sees it. Call its functions through ek_decode and ek_encode, which
 * pass parameters only to a format that takes them. */
typedef struct {
    EK_FORMAT_MEMBERS_(void, void, , const void *);
} ek_format;

/* Registers the struct type `NAME` as a format. The object's name, ek_format_NAME, is what the tester
 * looks up in the native build. */
#define EK_FORMAT(NAME, ...)                                                                                 \
    EK_MARK_("format") const struct {                                                                        \
        EK_FORMAT_MEMBERS_(NAME, void, );                                                                    \
    } ek_format_##NAME = {.name = #NAME, .bytes = sizeof(NAME), .alignment = _Alignof(NAME), __VA_ARGS__}

/* Defines a format whose functions take run-time data, as a last parameter of type `const P *`. */
#define EK_FORMAT_WITH_PARAMS(NAME, P, ...)                                                                  \
    EK_MARK_("format") const struct {                                                                        \
        EK_FORMAT_MEMBERS_(NAME, P, , const P *);                                                            \
    } ek_format_##NAME = {.name = #NAME,                                                                     \
                          .bytes = sizeof(NAME),                                                             \
                          .alignment = _Alignof(NAME),                                                       \
                          .params_bytes = sizeof(P),                                                         \
                          __VA_ARGS__}

/* A format registered in this file, as an argument for a generic kernel. */
#define EK_FORMAT_OF(NAME) ((const ek_format *)&ek_format_##NAME)

typedef void (*ek_encoder)(const float *, void *, const void *);

static inline uint32_t ek_stored_values(const ek_format *format) {
    return format->stored ? format->stored : format->values;
}

static inline uint32_t ek_encode_blocks(const ek_format *format) {
    return format->encode_blocks ? format->encode_blocks : 1;
}

/* Stored value i of a block. */
static inline float ek_decode(const ek_format *format, const void *block, uint32_t i, const void *params) {
    if (format->params_bytes) return format->decode(block, i, params);
    return ((float (*)(const void *, uint32_t))(void (*)(void))format->decode)(block, i);
}

/* Calls one of the format's encoders, which fills ek_encode_blocks(format) zeroed blocks. */
static inline void ek_encode(const ek_format *format, ek_encoder encoder, const float *x, void *blocks,
                             const void *params) {
    if (format->params_bytes)
        encoder(x, blocks, params);
    else
        ((void (*)(const float *, void *))(void (*)(void))encoder)(x, blocks);
}

/* The same for .encode_weighted, with each value's importance. */
static inline void ek_encode_weighted(const ek_format *format, const float *x, const float *importance,
                                      void *blocks, const void *params) {
    if (format->params_bytes)
        format->encode_weighted(x, importance, blocks, params);
    else
        ((void (*)(const float *, const float *, void *))(void (*)(void))format->encode_weighted)(
            x, importance, blocks);
}

static inline uint32_t ek_plane_bits(const ek_plane *plane) {
    return plane->bits ? plane->bits : plane->bytes == 2 || plane->bytes == 4 ? 8 * plane->bytes : 8;
}

static inline uint32_t ek_plane_count(const ek_plane *plane) {
    return plane->count ? plane->count : 8 * plane->bytes / ek_plane_bits(plane);
}

/* Entry i of a step's table. */
static inline float ek_step_entry(const ek_basis_step *step, const void *params, uint32_t i) {
    const void *table = step->table ? step->table : (const uint8_t *)params + step->params_offset;
    switch (step->element) {
    case EK_ELEMENT_I8: return (float)((const int8_t *)table)[i];
    case EK_ELEMENT_U8: return (float)((const uint8_t *)table)[i];
    case EK_ELEMENT_I16: return (float)((const int16_t *)table)[i];
    case EK_ELEMENT_U16: return (float)((const uint16_t *)table)[i];
    case EK_ELEMENT_I32: return (float)((const int32_t *)table)[i];
    case EK_ELEMENT_U32: return (float)((const uint32_t *)table)[i];
    default: return ((const float *)table)[i];
    }
}

#endif
