/* Turns the options that describe a shape into each operator's cases. */
#include "cli/workload.h"

#include "reference/benchmark.h"
#include "support/count.h"

#include <inttypes.h>
#include <string.h>

enum { LARGEST_COUNT = 1 << 30 };

/* ---- Options */

static bool parse_counts(cli *self, const char *option, const string_list *typed, size_list *counts) {
    for (uint32_t i = 0; i < typed->count; i++)
        if (!check_number_list(self, option, typed->items[i])) return false;
    const string_list parts = split_at_commas(self->memory, typed);
    for (uint32_t i = 0; i < parts.count; i++) {
        int64_t count = 0;
        if (!count_parse(parts.items[i], &count) || count < 1 || count > LARGEST_COUNT) {
            cli_misuse(self, "%s takes whole numbers from 1 to %d, not '%s'", option, LARGEST_COUNT,
                       parts.items[i]);
            return false;
        }
        LIST_PUSH(self->memory, *counts, count);
    }
    return true;
}

static bool parse_size(cli *self, workload_options *o) {
    if (!o->size) return true;
    char *rest = arena_string(self->memory, o->size);
    o->size_name = strsep(&rest, "=");
    if (!rest || !setting_is_word(o->size_name)) {
        cli_misuse(self, "--size takes NAME=N[,N...], not '%s'", o->size);
        return false;
    }
    const char *typed = rest;
    return parse_counts(self, "--size", &(string_list){.items = &typed, .count = 1}, &o->sizes);
}

bool workload_parse(cli *self, const cli_option *own, size_t count, workload_options *o) {
    const cli_option shared[] = {
        {"--heads", "N", "query heads (32)", .integer = &o->heads, .minimum = 1, .maximum = LARGEST_COUNT},
        {"--kv-heads", "N", "KV heads (8, or the most that divide the heads)", .integer = &o->kv_heads,
         .minimum = 1, .maximum = LARGEST_COUNT},
        {"--kv", "N[,N...]", "cached tokens (32768 in bench; several in tune)", .list = &o->kv},
        {"--positions", "N", "query positions (1), or columns of mul_mv (its tile's) or mul_mm (512)",
         .integer = &o->positions, .minimum = 1, .maximum = LARGEST_COUNT},
        {"--layout", "head-major|token-major", "of the caches (head-major)", .string = &o->layout},
        {"--mask", "none|zero|causal|window|random", "what attention hides; a window is 512 tokens (none)",
         .string = &o->mask},
        {"--rows", "R[,R...]", "rows of a product, get_rows or set_rows (4096 in bench; several in tune)",
         .list = &o->rows},
        {"--cols", "C", "their length (14336 for mul_mv, 4096 for mul_mm, else 1024)", .integer = &o->columns,
         .minimum = 1, .maximum = LARGEST_COUNT},
        {"--size", "NAME=N[,N...]", "for any other operator: the argument that varies, and its values",
         .string = &o->size},
        {"--case", "WORDS", "more about the case, as for verify", .string = &o->words},
    };
    cli_option *all = ARENA_ARRAY(self->memory, cli_option, count + COUNT_OF(shared));
    memcpy(all, own, count * sizeof *own);
    memcpy(all + count, shared, sizeof shared);
    *o = (workload_options){.layout = "head-major", .words = "", .heads = 32};
    if (!cli_parse(self, all, count + COUNT_OF(shared))) return false;
    for (int64_t kv_heads = 8; !o->kv_heads; kv_heads--)
        if (o->heads % kv_heads == 0) o->kv_heads = kv_heads;
    if (o->heads % o->kv_heads) {
        cli_misuse(self, "--heads must be a multiple of --kv-heads");
        return false;
    }
    return parse_counts(self, "--kv", &o->kv, &o->token_counts) &&
           parse_counts(self, "--rows", &o->rows, &o->row_counts) && parse_size(self, o);
}

/* ---- Cases */

static void describe_heads(text *words, const workload_options *o, const subject *s) {
    text_printf(words,
                "n_heads=%" PRId64 " n_kv_heads=%" PRId64 " n_positions=%" PRId64 " n_batch=1 layout=%s",
                o->heads, o->kv_heads, o->positions ? o->positions : 1, o->layout);
    if (!o->mask || s->model != &attention_model) return;
    text_printf(words, strcmp(o->mask, "causal") ? " mask=%s" : " %s=1", o->mask);
    if (!strcmp(o->mask, "window")) text_add(words, " window=512");
}

static int64_t describe_rows(text *words, const workload_options *o, const subject *s) {
    const bool streams = s->model == &mul_mv_model, tiles = s->model == &mul_mm_model;
    const int64_t length = o->columns ? o->columns : streams ? 14336 : tiles ? 4096 : 1024;
    text_printf(words, "row_length=%" PRId64, length);
    const int64_t columns = o->positions ? o->positions : tiles ? 512 : subject_int(s, "tile_columns");
    if (streams || tiles) text_printf(words, " n_columns=%" PRId64, columns);
    return length;
}

static const char *other_case(arena *memory, const workload_options *o, const subject *s) {
    const ekrt_device_info info = describe_device(s->where.device);
    if (s->model == &bandwidth_model) return benchmark_bandwidth_case(memory, &info);
    if (s->model == &istft_model) return "n_frames=48000";
    return s->instance->case_count && !*o->words ? s->instance->cases[0] : "";
}

workload workload_of(arena *memory, const workload_options *o, const workload_defaults *defaults,
                     const subject *s) {
    workload w = {.more = o->words};
    text words = {.memory = memory};
    if (s->model == &score_model || s->model == &attention_model) {
        describe_heads(&words, o, s);
        w.size_name = "n_tokens";
        w.sizes = o->token_counts.count ? o->token_counts : defaults->token_counts;
    } else if (s->format) {
        w.row_length = describe_rows(&words, o, s);
        w.size_name = "n_rows";
        w.sizes = o->row_counts.count ? o->row_counts : defaults->row_counts;
    } else {
        text_add(&words, other_case(memory, o, s));
        w.size_name = o->size_name;
        w.sizes = o->sizes;
        if (!w.size_name) LIST_PUSH(memory, w.sizes, 0);
    }
    w.shape = text_string(&words);
    return w;
}

const char *workload_case(arena *memory, const workload *w, int64_t size) {
    text words = {.memory = memory};
    text_add(&words, w->shape);
    if (*w->more) text_printf(&words, "%s%s", words.length ? " " : "", w->more);
    if (w->size_name) text_printf(&words, "%s%s=%" PRId64, words.length ? " " : "", w->size_name, size);
    return text_string(&words);
}

const char *workload_label(arena *memory, const workload *w, int64_t size) {
    if (w->row_length) return arena_printf(memory, "%" PRId64 "x%" PRId64, size, w->row_length);
    return w->size_name ? arena_printf(memory, "%" PRId64, size) : "-";
}

ekrt_device *keep_if_fit_for_timing(cli *self, ekrt_device *device) {
    if (!describe_device(device).validation) return device;
    cli_fail(self, "a validation or tracing layer is active, and would distort the times; "
                   "unset VK_INSTANCE_LAYERS and VK_LOADER_LAYERS_ENABLE");
    ekrt_device_close(device);
    return NULL;
}

ekrt_device *open_timed_device(cli *self, const char *target, const ekrt_device_options *options) {
    ekrt_device *device = NULL;
    if (ekrt_device_open(target, options, &device) == EKRT_OK) return keep_if_fit_for_timing(self, device);
    cli_fail(self, "cannot run %s: %s", target, ekrt_error());
    return NULL;
}
