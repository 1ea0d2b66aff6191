/* Most changes to bytes break a JSON file's syntax, and never get past cJSON. These change its tree. */
#include "support/arena.h"

#include <cJSON.h>
#include <stdbool.h>
#include <string.h>

size_t LLVMFuzzerMutate(uint8_t *bytes, size_t size, size_t capacity);

typedef struct {
    cJSON *parent, *value;
} member;

typedef LIST(member) member_list;

static void list_members(arena *memory, cJSON *parent, member_list *members) {
    for (cJSON *value = parent->child; value; value = value->next) {
        LIST_PUSH(memory, *members, {parent, value});
        list_members(memory, value, members);
    }
}

static uint32_t draw(uint32_t *state, uint32_t count) {
    *state = *state * 1664525 + 1013904223;
    return (*state >> 8) % count;
}

static cJSON *nearby_value(const cJSON *value, uint32_t *state) {
    static const double edges[] = {0, 1, -1, 0.5, 255, 65536, 0x1p31, -0x1p31, 0x1p32, 0x1p53, 0x1p63, 1e300};
    if (cJSON_IsString(value)) {
        char string[128] = "";
        strncat(string, value->valuestring, sizeof string - 1);
        string[LLVMFuzzerMutate((uint8_t *)string, strlen(string), sizeof string - 1)] = '\0';
        return cJSON_CreateString(string);
    }
    if (cJSON_IsBool(value)) return cJSON_CreateBool(cJSON_IsFalse(value));
    const double base = draw(state, 2) ? value->valuedouble : edges[draw(state, COUNT_OF(edges))];
    return cJSON_CreateNumber(base + draw(state, 5) - 2);
}

static void replace(member old, cJSON *value) {
    cJSON_free(value->string);
    value->string = old.value->string;
    old.value->string = NULL;
    cJSON_ReplaceItemViaPointer(old.parent, old.value, value);
}

static bool change_tree(cJSON *root, uint32_t *state) {
    arena memory = {0};
    member_list members = {0};
    list_members(&memory, root, &members);
    const uint32_t count = members.count;
    const member chosen = count ? members.items[draw(state, count)] : (member){0};
    const member other = count ? members.items[draw(state, count)] : (member){0};
    arena_release(&memory);
    if (!count) return false;
    switch (draw(state, 8)) {
    case 0: cJSON_Delete(cJSON_DetachItemViaPointer(chosen.parent, chosen.value)); break;
    case 1: cJSON_AddItemToArray(chosen.parent, cJSON_Duplicate(chosen.value, true)); break;
    case 2: replace(chosen, cJSON_Duplicate(other.value, true)); break;
    default: replace(chosen, nearby_value(chosen.value, state));
    }
    return true;
}

size_t LLVMFuzzerCustomMutator(uint8_t *bytes, size_t size, size_t capacity, unsigned seed) {
    uint32_t state = seed;
    cJSON *root = draw(&state, 8) ? cJSON_ParseWithLength((const char *)bytes, size) : NULL;
    char *changed = root && change_tree(root, &state) ? cJSON_PrintUnformatted(root) : NULL;
    const size_t length = changed ? strlen(changed) : 0;
    const bool fits = changed && length < capacity;
    if (fits) memcpy(bytes, changed, length + 1);
    cJSON_free(changed);
    cJSON_Delete(root);
    return fits ? length : LLVMFuzzerMutate(bytes, size, capacity);
}
