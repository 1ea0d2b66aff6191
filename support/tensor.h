/* Arrays of numbers in safetensors, GGUF and .npy files. A function that can fail returns null on success,
 * else what is wrong. */
#ifndef SUPPORT_TENSOR_H
#define SUPPORT_TENSOR_H

#include "support/text.h"

enum { TENSOR_MAX_RANK = 8 };

typedef enum { TENSOR_FLOAT, TENSOR_BRAIN_FLOAT, TENSOR_SIGNED, TENSOR_UNSIGNED, TENSOR_OPAQUE } tensor_kind;

typedef struct {
    const char *name; /* as safetensors spells it: "F32" */
    tensor_kind kind;
    uint32_t bytes; /* 0 for a type that is not known, whose tensors can only be passed over */
} tensor_type;

/* Null if there is none. */
const tensor_type *tensor_type_named(const char *name);
const tensor_type *tensor_type_named_in_any_case(const char *name);
const tensor_type *tensor_type_of(tensor_kind kind, uint32_t bytes);

typedef struct {
    const char *name; /* empty in a .npy file */
    const tensor_type *type;
    uint32_t rank;
    uint64_t shape[TENSOR_MAX_RANK]; /* the slowest index first */
    const uint8_t *bytes;            /* dense and little-endian, but not aligned */
} tensor;

uint64_t tensor_count(const tensor *t);
uint64_t tensor_size(const tensor *t); /* in bytes */
/* Whether the shape comes to exactly `size` bytes, without overflow. */
bool tensor_has_size(const tensor *t, uint64_t size);
/* Element `index`, counting through all dimensions. NaN if the type is opaque. */
double tensor_value(const tensor *t, uint64_t index);
/* Such as "[4, 128]". */
const char *tensor_shape_text(arena *memory, const uint64_t *shape, uint32_t rank);

typedef struct {
    void *bytes;
    size_t size;
    uint64_t device, inode;
} tensor_mapping;

typedef LIST(tensor_mapping) tensor_mappings;

/* Maps a whole file for reading. The message does not name it. */
const char *tensors_map_file(const char *path, tensor_mapping *mapping);
bool mapping_is_of(const tensor_mapping *mapping, const char *path);
/* If these bytes are mapped, lets the system take their memory back. They can still be read. */
void tensors_forget(const tensor_mappings *mappings, const uint8_t *bytes, size_t size);
void tensors_unmap(tensor_mappings *mappings);

/* The key, in a model's metadata or settings, of the release of ekgen that quantised it. */
#define QUANTIZED_BY "ekgen.version"

/* One of the strings that safetensors calls metadata. */
typedef struct {
    const char *key, *value;
} tensor_note;

/* Start with {.memory = arena}. */
typedef struct {
    arena *memory;
    LIST(tensor) tensors;
    LIST(tensor_note) notes;
    tensor_mappings mappings;
} tensor_set;

/* Maps a file and adds its tensors: a .npy, GGUF or safetensors file, the .json index of a sharded one, or a
 * model's directory. The message names the file. Close the set either way. */
const char *tensors_open(tensor_set *set, const char *path);
void tensors_close(tensor_set *set);
/* Null if there is none. */
const tensor *tensors_find(const tensor_set *set, const char *name);
const char *tensors_find_note(const tensor_set *set, const char *key);
/* Sets or replaces one. */
void tensors_put_note(tensor_set *set, const char *key, const char *value);

/* These add the tensors of a file that is in memory, where it must stay. */
const char *safetensors_parse(tensor_set *set, const uint8_t *bytes, size_t size);
const char *npy_parse(tensor_set *set, const uint8_t *bytes, size_t size);

/* What precedes the bytes of these tensors, in their order. */
text safetensors_header(const tensor_set *set);
/* Creates or replaces the file at once. False, with errno set, on failure. */
bool safetensors_write(arena *memory, const char *path, const tensor *tensors, size_t count);

#endif
