/* A format's block, byte by byte: which member each belongs to, and which values read its bits. */
#ifndef TOOLS_EXPLAIN_BLOCK_MAP_H
#define TOOLS_EXPLAIN_BLOCK_MAP_H

#include "codegen/analysis/findings.h"

#include <cJSON.h>

typedef struct {
    arena *memory;
    const format_info *format;
    const bit_use *uses;
    bool analysed; /* so that codes can be told from scales */
} block_map;

void block_map_print_members(const block_map *map);
/* Unless `whole`, the middle of a long array is left out. */
void block_map_print_bits(const block_map *map, bool whole);
void block_map_print_unread(const block_map *map);
/* Adds "members", "bits" and "unread". */
void block_map_describe(const block_map *map, cJSON *json);

#endif
