/* Finds fixture files and reads their JSON. */
#include "reference/fixture_reader.h"

#include "support/files.h"
#include "support/suggest.h"

#include <errno.h>
#include <math.h>
#include <string.h>

/* Stops a cycle of links. */
enum { DEEPEST_DIRECTORY = 8 };

/* The object in which to look for the key. */
static const cJSON *holder(const fixture_reader *r, const char *key) {
    return cJSON_GetObjectItemCaseSensitive(r->entry, key) ? r->entry : r->root;
}

bool fixture_has(fixture_reader *r, const char *key) {
    string_list *asked = cJSON_GetObjectItemCaseSensitive(holder(r, key), key) ? &r->present : &r->absent;
    if (!string_list_has(asked, key)) LIST_PUSH(r->memory, *asked, arena_string(r->memory, key));
    return ekrt_member(holder(r, key), key);
}

/* Files may hold notes of their own. But a key that nothing reads, and that resembles one whose default was
 * taken, was meant for that one. */
static void check_unread_keys(fixture_reader *r, const cJSON *object) {
    const cJSON *member;
    cJSON_ArrayForEach(member, object) {
        const char *key = member->string;
        if (!key || string_list_has(&r->present, key) || !strcmp(key, "name")) continue;
        const char *meant = suggest_nearest(key, &r->absent);
        for (uint32_t i = 0; i < r->absent.count; i++)
            if (strstr(key, r->absent.items[i]) || (strlen(key) > 2 && strstr(r->absent.items[i], key)))
                meant = r->absent.items[i];
        if (meant) fixture_reject(r, "nothing reads \"%s\"; did you mean \"%s\"?", key, meant);
    }
}

static void read_entry(fixture_reader *r) {
    r->present.count = r->absent.count = 0;
    fixture_read_entry(r);
    check_unread_keys(r, r->entry);
    check_unread_keys(r, r->root);
}

const char *fixture_string(fixture_reader *r, const char *key, const char *otherwise) {
    if (!fixture_has(r, key) && otherwise) return otherwise;
    return arena_string(r->memory, ekrt_read_string(&r->json, holder(r, key), key));
}

double fixture_number(fixture_reader *r, const char *key, double otherwise) {
    if (!fixture_has(r, key) && !isnan(otherwise)) return otherwise;
    return ekrt_read_number(&r->json, holder(r, key), key);
}

int64_t fixture_int(fixture_reader *r, const char *key, double otherwise) {
    if (!fixture_has(r, key) && !isnan(otherwise)) return (int64_t)otherwise;
    const cJSON *value = ekrt_member(holder(r, key), key);
    return cJSON_IsBool(value) ? cJSON_IsTrue(value)
                               : ekrt_read_integer(&r->json, holder(r, key), key, -INT32_MAX, INT32_MAX);
}

static bool store_element(const cJSON *item, fixture_element element, uint8_t *to) {
    if (!cJSON_IsNumber(item)) return false;
    const double number = item->valuedouble;
    if (element == FIXTURE_FLOATS) {
        const float real = (float)number;
        memcpy(to, &real, sizeof real);
        return isfinite(real);
    }
    if (number != floor(number) || number < 0 || number >= 1 << 8 * element) return false;
    const uint16_t whole = (uint16_t)number;
    memcpy(to, &whole, element);
    return true;
}

fixture_array fixture_read_array(fixture_reader *r, const char *key, fixture_element element) {
    static const char *const kinds[] = {
        [FIXTURE_BYTES] = "byte", [FIXTURE_SHORTS] = "16-bit pattern", [FIXTURE_FLOATS] = "finite float"};
    fixture_has(r, key);
    const cJSON *items = ekrt_read_array(&r->json, holder(r, key), key), *item;
    fixture_array array = {arena_alloc(r->memory, (size_t)cJSON_GetArraySize(items) * element + 1), 0};
    cJSON_ArrayForEach(item, items) {
        if (!store_element(item, element, (uint8_t *)array.bytes + array.size))
            fixture_reject(r, "%s[%zu] is not a %s", key, (size_t)(array.size / element), kinds[element]);
        array.size += element;
    }
    return array;
}

static void read_entries(fixture_reader *r) {
    const cJSON *entries = cJSON_GetObjectItemCaseSensitive(r->root, "cases"), *entry;
    if (!entries) {
        read_entry(r);
        return;
    }
    if (!cJSON_IsArray(entries) || !entries->child) fixture_reject(r, "\"cases\" must be an array of cases");
    int index = 0;
    cJSON_ArrayForEach(entry, entries) {
        if (r->json.status != EKRT_OK) return;
        const char *name = cJSON_GetStringValue(cJSON_GetObjectItemCaseSensitive(entry, "name"));
        r->entry = entry;
        r->name = name ? arena_string(r->memory, name) : arena_printf(r->memory, "%d", index);
        r->json.file = arena_printf(r->memory, "%s: case %s", r->file, r->name);
        index++;
        read_entry(r);
    }
}

static const char *load_file(arena *memory, const char *path, fixture_list *cases) {
    arena temporary = {0};
    size_t length = 0;
    const char *source = file_read(&temporary, path, &length);
    struct ekrt_block *owned = NULL;
    fixture_reader r = {.memory = memory,
                        .file = arena_string(memory, path),
                        .name = "only",
                        .cases = cases,
                        .json = {.file = path, .owned = &owned}};
    if (!source) fixture_reject(&r, "%s", strerror(errno));
    cJSON *root = source ? ekrt_parse_document(&r.json, source, length) : NULL;
    r.root = r.entry = root;
    if (r.json.status == EKRT_OK) read_entries(&r);
    cJSON_Delete(root);
    ekrt_blocks_free(owned);
    arena_release(&temporary);
    return r.json.status == EKRT_OK ? NULL : arena_string(memory, ekrt_error());
}

static const char *load_directory(arena *memory, const char *path, int depth, fixture_list *cases) {
    string_list names = {0};
    if (!directory_list(memory, path, &names)) return arena_printf(memory, "%s: %s", path, strerror(errno));
    const char *error = NULL;
    for (uint32_t i = 0; i < names.count && !error; i++) {
        const char *child = path_join(memory, path, names.items[i]);
        if (names.items[i][0] == '.') continue;
        if (directory_exists(child) && depth < DEEPEST_DIRECTORY)
            error = load_directory(memory, child, depth + 1, cases);
        else if (path_ends_with(child, ".json"))
            error = load_file(memory, child, cases);
    }
    return error;
}

const char *fixtures_load(arena *memory, const char *path, fixture_list *cases) {
    if (!directory_exists(path)) return load_file(memory, path, cases);
    const uint32_t before = cases->count;
    const char *error = load_directory(memory, path, 0, cases);
    return error || cases->count > before ? error : arena_printf(memory, "%s holds no .json file", path);
}
