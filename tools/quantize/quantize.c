/* ekgen quantize: writes a model's tensors one after another, and reports what each lost. */
#include "tools/quantize/quantize.h"

#include "support/json_layout.h"
#include "support/progress.h"
#include "support/terminal.h"

#include <errno.h>
#include <math.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>

enum { QUANTIZE_SCHEMA = 1, COPIED_AT_ONCE = 1 << 24, BAR_WIDTH = 30 };

/* ---- An interrupt ends the work at the next step, so that the unfinished file is removed */

static const int interrupts[] = {SIGINT, SIGTERM, SIGHUP};
static volatile sig_atomic_t interruption;

static void note_interrupt(int number) {
    interruption = number;
}

/* One that is ignored, as under nohup, stays so. */
static void handle_interrupts(void (*handler)(int)) {
    for (size_t i = 0; i < COUNT_OF(interrupts); i++)
        if (signal(interrupts[i], handler) == SIG_IGN) signal(interrupts[i], SIG_IGN);
}

/* ---- Writing */

typedef struct {
    quantized_model *model;
    row_coder coder;
    file_stream file;
    uint64_t done, total; /* bytes of the input */
    uint64_t written;
} model_writer;

static bool cannot_write(const model_writer *w) {
    progress_clear();
    return !workspace_fail(w->model->work, "cannot write %s: %s", w->model->options->output, strerror(errno));
}

static bool write_bytes(model_writer *w, const void *bytes, uint64_t size) {
    w->written += size;
    return !interruption && (file_stream_write(&w->file, bytes, size) || cannot_write(w));
}

/* After the input's bytes from `at` on have been used. */
static void advance(model_writer *w, const model_tensor *t, uint64_t at, uint64_t size) {
    static const char bar[] = "##############################..............................";
    w->done += size;
    tensors_forget(&w->model->gguf.mappings, t->source.bytes + at, size);
    tensors_forget(&w->model->set.mappings, t->source.bytes + at, size);
    const double share = (double)w->done / (double)w->total;
    progress_show("[%.*s] %3.0f%% %s", BAR_WIDTH, bar + BAR_WIDTH - (int)(share * BAR_WIDTH), 100 * share,
                  terminal_plain(w->model->work->memory, t->source.name));
}

static bool copy_tensor(model_writer *w, const model_tensor *t) {
    for (uint64_t at = 0; at < t->size; at += COPIED_AT_ONCE) {
        const uint64_t size = t->size - at < COPIED_AT_ONCE ? t->size - at : COPIED_AT_ONCE;
        if (!write_bytes(w, t->source.bytes + at, size)) return false;
        advance(w, t, at, size);
    }
    return true;
}

static bool encode_tensor(model_writer *w, model_tensor *t) {
    const uint64_t length = row_length_of(t), rows = tensor_count(&t->source) / length,
                   matrix_rows = t->source.rank > 2 ? t->source.shape[t->source.rank - 2] : rows;
    squared_sums sums = {0};
    for (uint64_t row = 0, count = 0; row < rows; row += count) {
        count = matrix_rows - row % matrix_rows;
        if (count > w->coder.most_values / length) count = w->coder.most_values / length;
        if (!coder_encode(&w->coder, t, row, count, &sums) ||
            !write_bytes(w, w->coder.blocks, bytes_in(t->to, count * length)))
            return false;
        advance(w, t, bytes_in(t->from, row * length), bytes_in(t->from, count * length));
    }
    t->error = sums.errors > 0 ? sqrt(sums.errors / sums.values) : 0;
    return true;
}

static const char *type_name(const model_tensor *t) {
    return t->from ? t->from->name : t->source.type ? t->source.type->name : "other";
}

static void print_tensor(const quantized_model *m, const model_tensor *t, int width) {
    progress_clear();
    printf("%-*s %-18s %-8s %-8s", width, terminal_plain(m->work->memory, t->source.name),
           tensor_shape_text(m->work->memory, t->source.shape, t->source.rank), type_name(t), t->to->name);
    printf(" %#9.3g\n", t->error);
}

static bool write_model(model_writer *w) {
    quantized_model *m = w->model;
    uint64_t alignment = 1;
    const text header = quantized_model_header(m, &alignment);
    const void *zeros = arena_alloc(m->work->memory, alignment);
    int width = (int)strlen("TENSOR");
    for (const model_tensor *t = m->tensors.items; t < m->tensors.items + m->tensors.count; t++) {
        w->total += t->size;
        if (t->to && (int)strlen(t->source.name) > width) width = (int)strlen(t->source.name);
    }
    if (!m->options->json)
        printf("%-*s %-18s %-8s %-8s %9s\n", width, "TENSOR", "SHAPE", "FROM", "TO", "ERROR");
    if (!write_bytes(w, header.chars, header.length)) return false;
    for (model_tensor *t = m->tensors.items; t < m->tensors.items + m->tensors.count; t++) {
        if (!(t->to ? encode_tensor(w, t) : copy_tensor(w, t)) ||
            !write_bytes(w, zeros, (0 - w->written) % alignment))
            return false;
        if (t->to && !m->options->json) print_tensor(m, t, width);
    }
    progress_clear();
    return file_stream_finish(&w->file) || cannot_write(w);
}

/* ---- The report */

static void report(const model_writer *w) {
    const quantized_model *m = w->model;
    cJSON *json = cJSON_CreateObject();
    cJSON_AddNumberToObject(json, "schema", QUANTIZE_SCHEMA);
    cJSON_AddNumberToObject(json, "bytes", (double)w->written);
    cJSON *list = cJSON_AddArrayToObject(json, "tensors");
    double values = 0, bytes = 0;
    uint32_t copied = 0;
    for (const model_tensor *t = m->tensors.items; t < m->tensors.items + m->tensors.count; t++) {
        cJSON *entry = cJSON_CreateObject();
        cJSON_AddItemToArray(list, entry);
        cJSON_AddStringToObject(entry, "name", t->source.name);
        cJSON_AddStringToObject(entry, "from", type_name(t));
        cJSON_AddStringToObject(entry, "to", t->to ? t->to->name : type_name(t));
        cJSON_AddNumberToObject(entry, "bytes", (double)output_size(t));
        cJSON_AddNumberToObject(entry, "error", t->error);
        values += (double)tensor_count(&t->source);
        bytes += (double)output_size(t);
        copied += !t->to;
    }
    if (m->options->json) {
        print_json(json);
        return;
    }
    cJSON_Delete(json);
    printf("\nEach error is its L2 norm over the tensor's. %u other tensors were copied.\n", copied);
    printf("Wrote %s: %.1f MiB, %.2f bits for each value.\n", m->options->output,
           (double)w->written / (1 << 20), 8 * bytes / values);
}

int quantize_run(workspace *work, const quantize_options *options) {
    quantized_model model = {.work = work, .options = options};
    model_writer w = {.model = &model};
    if (build_load(work) && quantized_model_open(&model) && choose_tensor_formats(&model) &&
        coder_open(&w.coder, &model)) {
        quantized_model_keep_params(&model);
        handle_interrupts(note_interrupt);
        if ((file_stream_open(&w.file, work->memory, options->output) || cannot_write(&w)) && write_model(&w))
            report(&w);
        file_stream_abandon(&w.file);
        handle_interrupts(SIG_DFL);
    }
    coder_close(&w.coder);
    quantized_model_close(&model);
    if (interruption) {
        progress_clear();
        directory_remove_temporaries();
        raise(interruption);
    }
    return work->status;
}
