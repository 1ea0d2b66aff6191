/* Facts about the host's processor. */
#ifndef RUNTIME_BACKENDS_PROCESSOR_H
#define RUNTIME_BACKENDS_PROCESSOR_H

#include <stddef.h>
#include <stdint.h>

/* The processors that this process may run on. */
uint32_t ekrt_processor_count(void);
/* The manifest_feature bits of its SIMD instructions. */
uint32_t ekrt_processor_features(void);
void ekrt_processor_name(char *name, size_t capacity);
/* Such as "x86_64". */
void ekrt_processor_architecture(char *name, size_t capacity);
/* The size of the last-level cache, or a guess where the system does not say. */
uint64_t ekrt_processor_cache_bytes(void);
uint64_t ekrt_host_memory_bytes(void);

#endif
