/* Draws a block, and describes it in JSON. */
#include "tools/explain/block_map.h"
#include "compiler/members.h"

#include <stdio.h>
#include <string.h>

enum { BIT_COLUMNS = 8, LEADING_ROWS = 4, MOST_UNREAD_SHOWN = 12 };

/* ---- Members */

static block_scalar scalar_at(const block_map *map, uint32_t byte) {
    return block_scalar_at(map->memory, map->format->block, byte);
}

/* A block that is no struct is its own only member. */
static ast_field top_member(const block_map *map, uint32_t byte) {
    const ast_type *block = map->format->block;
    return block->fields.count ? *member_at(block, byte) : (ast_field){.name = "the block", .type = block};
}

static uint32_t end_of(ast_field member) {
    return member.offset + member.type->size;
}

static const char *role_of(const block_map *map, const bit_use *use) {
    return !use->readers ? "unread" : !map->analysed ? "read" : use->in_code ? "code" : "scale";
}

static const char *range_text(arena *memory, uint32_t first, uint32_t last) {
    return first == last ? arena_printf(memory, "%u", first) : arena_printf(memory, "%u-%u", first, last);
}

static const char *member_contents(const block_map *map, ast_field member) {
    static const char *const roles[] = {"scale", "code", "read", "unread"};
    text contents = {.memory = map->memory};
    for (size_t i = 0; i < COUNT_OF(roles); i++) {
        uint32_t bits = 0;
        for (uint32_t bit = 8 * member.offset; bit < 8 * end_of(member); bit++)
            bits += !strcmp(role_of(map, &map->uses[bit]), roles[i]);
        if (bits) text_printf(&contents, "%s%u %s", contents.length ? ", " : "", bits, roles[i]);
    }
    return text_string(&contents);
}

static int widen(int width, const char *string) {
    return (int)strlen(string) > width ? (int)strlen(string) : width;
}

void block_map_print_members(const block_map *map) {
    int name_width = widen(0, "MEMBER"), type_width = widen(0, "TYPE");
    for (uint32_t byte = 0; byte < map->format->bytes; byte = end_of(top_member(map, byte))) {
        name_width = widen(name_width, top_member(map, byte).name);
        type_width = widen(type_width, top_member(map, byte).type->spelling);
    }
    printf("%-9s %-*s  %-*s  %9s  %s\n", "BYTES", name_width, "MEMBER", type_width, "TYPE", "PER VALUE",
           "BITS");
    for (uint32_t byte = 0; byte < map->format->bytes; byte = end_of(top_member(map, byte))) {
        const ast_field member = top_member(map, byte);
        printf("%-9s %-*s  %-*s  %9.4g  %s\n", range_text(map->memory, member.offset, end_of(member) - 1),
               name_width, member.name, type_width, member.type->spelling,
               8.0 * member.type->size / map->format->values, member_contents(map, member));
    }
}

/* ---- Bits. A *stretch* is neighbouring bits that are used alike. */

static bool is_one_code(const bit_use *use) {
    return use->readers == 1 && use->in_code;
}

static uint32_t stretch_length(const block_map *map, uint32_t first, uint32_t end) {
    const bit_use *x = &map->uses[first];
    uint32_t length = 1;
    for (; first + length < end; length++) {
        const bit_use *y = x + length;
        if (x->readers != y->readers || x->first != y->first || x->last != y->last ||
            x->in_code != y->in_code || (is_one_code(x) && y->code_bit != x->code_bit + length))
            break;
    }
    return length;
}

/* The fullest label that fits. */
static const char *stretch_label(const block_map *map, const bit_use *use, uint32_t length) {
    arena *memory = map->memory;
    const size_t room = length * BIT_COLUMNS - 1;
    if (!use->readers) return "unread";
    const char *values = use->readers == use->last - use->first + 1
                             ? arena_printf(memory, "v%s", range_text(memory, use->first, use->last))
                             : arena_printf(memory, "%u of v%u-%u", use->readers, use->first, use->last);
    const char *label = values;
    if (is_one_code(use))
        label = length == 1
                    ? arena_printf(memory, "%s[%u]", values, use->code_bit)
                    : arena_printf(memory, "%s[%u:%u]", values, use->code_bit + length - 1, use->code_bit);
    else if (map->analysed && !use->in_code)
        label = arena_printf(memory, "scale of %s", values);
    return strlen(label) <= room ? label : strlen(values) <= room ? values : "several";
}

/* The highest bit comes first. */
static const char *draw_byte(const block_map *map, uint32_t byte) {
    const char *row = "";
    for (uint32_t bit = 8 * byte, length; bit < 8 * byte + 8; bit += length) {
        length = stretch_length(map, bit, 8 * byte + 8);
        const char *label = stretch_label(map, &map->uses[bit], length);
        const int spare = (int)(length * BIT_COLUMNS - 1 - strlen(label));
        row = arena_printf(map->memory, "%*s%s%*s|%s", spare / 2, "", label, spare - spare / 2, "", row);
    }
    return row;
}

typedef struct {
    const char *bytes, *name, *drawing;
    uint32_t member; /* its offset */
} map_row;

typedef LIST(map_row) map_rows;

/* The bytes of one number share a row if they look alike. */
static map_rows draw_rows(const block_map *map) {
    map_rows rows = {0};
    for (uint32_t byte = 0, next; byte < map->format->bytes; byte = next) {
        const block_scalar scalar = scalar_at(map, byte);
        const char *drawing = draw_byte(map, byte);
        next = byte + 1;
        while (next < scalar.offset + scalar.bytes && !strcmp(draw_byte(map, next), drawing))
            next++;
        LIST_PUSH(
            map->memory, rows,
            {range_text(map->memory, byte, next - 1), scalar.name, drawing, top_member(map, byte).offset});
    }
    return rows;
}

void block_map_print_bits(const block_map *map, bool whole) {
    const map_rows rows = draw_rows(map);
    int width = widen(0, "MEMBER");
    for (uint32_t i = 0; i < rows.count; i++)
        width = widen(width, rows.items[i].name);
    printf("%-9s %-*s ", "BYTES", width, "MEMBER");
    for (int bit = 7; bit >= 0; bit--)
        printf("%*s", bit == 7 ? BIT_COLUMNS - 1 : BIT_COLUMNS, arena_printf(map->memory, "bit %d", bit));
    printf("\n");
    for (uint32_t first = 0, end = 0; first < rows.count; first = end) {
        while (end < rows.count && rows.items[end].member == rows.items[first].member)
            end++;
        const bool shortened = !whole && end - first > LEADING_ROWS + 2;
        for (uint32_t i = first; i < end; i++) {
            if (shortened && i == first + LEADING_ROWS) {
                printf("...\n");
                i = end - 1;
            }
            printf("%-9s %-*s |%s\n", rows.items[i].bytes, width, rows.items[i].name, rows.items[i].drawing);
        }
    }
}

/* ---- Unread bits */

typedef struct {
    uint32_t first, count;
} bit_range;

typedef LIST(bit_range) bit_ranges;

/* None crosses from one member into the next. */
static bit_ranges find_unread(const block_map *map) {
    bit_ranges unread = {0};
    for (uint32_t bit = 0, length; bit < 8 * map->format->bytes; bit += length) {
        length = stretch_length(map, bit, 8 * end_of(top_member(map, bit / 8)));
        if (!map->uses[bit].readers) LIST_PUSH(map->memory, unread, {bit, length});
    }
    return unread;
}

static const char *unread_text(const block_map *map, bit_range range) {
    const uint32_t last = range.first + range.count - 1;
    const block_scalar from = scalar_at(map, range.first / 8), to = scalar_at(map, last / 8);
    const uint32_t low = range.first - 8 * from.offset, high = last - 8 * to.offset;
    const bool whole = low == 0 && high == 8 * to.bytes - 1;
    if (from.offset != to.offset)
        return whole
                   ? arena_printf(map->memory, "%s to %s", from.name, to.name)
                   : arena_printf(map->memory, "bit %u of %s to bit %u of %s", low, from.name, high, to.name);
    return whole ? from.name
                 : arena_printf(map->memory, "bit%s %s of %s", low == high ? "" : "s",
                                range_text(map->memory, low, high), from.name);
}

void block_map_print_unread(const block_map *map) {
    const bit_ranges unread = find_unread(map);
    uint32_t total = 0;
    for (uint32_t i = 0; i < unread.count; i++)
        total += unread.items[i].count;
    if (!total) {
        printf("decode reads every bit.\n");
        return;
    }
    printf("decode never reads %u of the %u bits, which cost %.4g per value:\n", total,
           8 * map->format->bytes, (double)total / map->format->values);
    for (uint32_t i = 0; i < unread.count && i < MOST_UNREAD_SHOWN; i++)
        printf("  %s\n", unread_text(map, unread.items[i]));
    if (unread.count > MOST_UNREAD_SHOWN)
        printf("  and %u more places, which --json lists\n", unread.count - MOST_UNREAD_SHOWN);
}

/* ---- JSON */

static cJSON *append_bits(const block_map *map, cJSON *array, bit_range range) {
    cJSON *entry = cJSON_CreateObject();
    cJSON_AddItemToArray(array, entry);
    cJSON_AddNumberToObject(entry, "first_bit", range.first);
    cJSON_AddNumberToObject(entry, "count", range.count);
    cJSON_AddStringToObject(entry, "member", scalar_at(map, range.first / 8).name);
    return entry;
}

static void describe_stretches(const block_map *map, cJSON *array, ast_field member) {
    for (uint32_t bit = 8 * member.offset, length; bit < 8 * end_of(member); bit += length) {
        const bit_use *use = &map->uses[bit];
        length = stretch_length(map, bit, 8 * end_of(member));
        cJSON *entry = append_bits(map, array, (bit_range){bit, length});
        cJSON_AddStringToObject(entry, "role", role_of(map, use));
        cJSON_AddNumberToObject(entry, "readers", use->readers);
        if (use->readers) cJSON_AddNumberToObject(entry, "first_value", use->first);
        if (use->readers) cJSON_AddNumberToObject(entry, "last_value", use->last);
        if (is_one_code(use)) cJSON_AddNumberToObject(entry, "code_bit", use->code_bit);
    }
}

void block_map_describe(const block_map *map, cJSON *json) {
    cJSON *members = cJSON_AddArrayToObject(json, "members"), *bits = cJSON_AddArrayToObject(json, "bits"),
          *unread = cJSON_AddArrayToObject(json, "unread");
    for (uint32_t byte = 0; byte < map->format->bytes; byte = end_of(top_member(map, byte))) {
        const ast_field member = top_member(map, byte);
        cJSON *entry = cJSON_CreateObject();
        cJSON_AddItemToArray(members, entry);
        cJSON_AddStringToObject(entry, "name", member.name);
        cJSON_AddStringToObject(entry, "type", member.type->spelling);
        cJSON_AddNumberToObject(entry, "offset", member.offset);
        cJSON_AddNumberToObject(entry, "bytes", member.type->size);
        describe_stretches(map, bits, member);
    }
    const bit_ranges ranges = find_unread(map);
    for (uint32_t i = 0; i < ranges.count; i++)
        append_bits(map, unread, ranges.items[i]);
}
