/* Computes ggml's nodes with a bundle's kernels, in place. docs/ggml.md is its manual.
 *
 * Compile ekggml.c with your program, and link libekrt and your own ggml. An adapter is for
 * one thread and one stream at a time, because its launches share their scratch memory. */
#ifndef EKGGML_H
#define EKGGML_H

#include "ekrt.h"

#ifdef __cplusplus
extern "C" {
#endif

struct ggml_tensor;
typedef struct ekggml ekggml;

/* The device and the bundle are both for "c" or both for "cuda", and must outlive the adapter. Returns null
 * only when memory runs out. */
ekggml *ekggml_create(ekrt_device *device, const ekrt_bundle *bundle);
/* Its launches must have finished. */
void ekggml_destroy(ekggml *adapter);

/* Whether ekggml_compute can take the node, whose tensors need have no memory yet. It compiles nothing. */
bool ekggml_supports(ekggml *adapter, const struct ggml_tensor *node);
/* On "cuda" this queues the work on `stream`, a CUstream or null for the device's, and does not wait for it.
 * A node that ekggml_supports refuses gives EKRT_UNSUPPORTED, and is left as it was. */
ekrt_status ekggml_compute(ekggml *adapter, const struct ggml_tensor *node, void *stream);
/* Why the last node was refused, or failed. */
const char *ekggml_error(const ekggml *adapter);

#ifdef __cplusplus
}
#endif

#endif
