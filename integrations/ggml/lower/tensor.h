/* The part of ggml's interface that lowering reads, restated so that one build serves upstream ggml,
 * llama.cpp's releases and the elizaOS fork. They number their operators and types differently, so those are
 * known by name. */
#ifndef INTEGRATIONS_GGML_LOWER_TENSOR_H
#define INTEGRATIONS_GGML_LOWER_TENSOR_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { TENSOR_AXES = 4, TENSOR_SOURCES = 10 };
enum { TENSOR_IS_OUTPUT = 2, TENSOR_IS_COMPUTED = 16 };

/* The numbers of the types that every ggml agrees on, and that kernels know without a format. */
enum { TYPE_F32 = 0, TYPE_F16 = 1, TYPE_I8 = 24, TYPE_I32 = 26, TYPE_I64 = 27, TYPE_BF16 = 30 };

/* The start of ggml's tensor. Axis 0 is the fastest; `ne` has the lengths, and `nb` the strides in bytes. */
typedef struct ggml_tensor {
    int type;
    struct ggml_backend_buffer *buffer;
    int64_t ne[TENSOR_AXES];
    size_t nb[TENSOR_AXES];
    int op;
    int32_t op_params[16];
    int32_t flags;
    struct ggml_tensor *src[TENSOR_SOURCES];
    struct ggml_tensor *view_src;
    size_t view_offs;
    void *data;
} tensor;

enum { BUFFER_HOLDS_WEIGHTS = 1 };

const char *ggml_op_name(int op);
const char *ggml_type_name(int type);
size_t ggml_type_size(int type);
int64_t ggml_blck_size(int type);
bool ggml_is_quantized(int type);
size_t ggml_tensor_overhead(void);
const char *ggml_backend_buffer_name(struct ggml_backend_buffer *buffer);
bool ggml_backend_buffer_is_host(struct ggml_backend_buffer *buffer);

#endif
