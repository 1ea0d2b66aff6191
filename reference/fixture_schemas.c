/* Turns each schema of fixture into a call of an operator. The conventions of those who published the files,
 * such as which basis a query is in, are known here and nowhere else. */
#include "reference/fixture_reader.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

/* The tolerance for the published files, which state none. */
#define DEFAULT_TOLERANCE 2e-5
#define ISTFT_TOLERANCE 5e-4
#define REQUIRED NAN

static fixture_case *add_case(fixture_reader *r, const char *operator_name, const char *suffix) {
    fixture_case *c = ARENA_NEW(r->memory, fixture_case);
    *c = (fixture_case){.file = r->file,
                        .name = arena_printf(r->memory, "%s%s", r->name, suffix),
                        .operator_name = operator_name,
                        .call = {.memory = r->memory}};
    LIST_PUSH(r->memory, *r->cases, c);
    return c;
}

static void set_constant(fixture_case *c, const char *name, const char *value) {
    LIST_PUSH(c->call.memory, c->constants, (manifest_setting){name, value});
}

static void set_head_dim(fixture_reader *r, fixture_case *c, const char *key) {
    set_constant(c, key, arena_printf(r->memory, "%" PRId64, fixture_int(r, key, REQUIRED)));
}

static void pass_int(fixture_reader *r, fixture_case *c, const char *name, const char *key,
                     double otherwise) {
    trial_add_int(&c->call, name, fixture_int(r, key, otherwise));
}

static void pass_array(fixture_reader *r, fixture_case *c, const char *name, const char *key,
                       fixture_element element) {
    const fixture_array array = fixture_read_array(r, key, element);
    memcpy(trial_add_input(&c->call, name, array.size)->bytes, array.bytes, array.size);
}

static void expect_floats(fixture_reader *r, fixture_case *c, const char *name, const char *key,
                          double tolerance) {
    const fixture_array array = fixture_read_array(r, key, FIXTURE_FLOATS);
    trial_expect_near(&c->call, trial_add_output(&c->call, name, array.size), array.bytes,
                      fixture_number(r, "tol", tolerance));
    if (array.size == 0) c->operator_name = NULL;
}

/* In the files the residual is an option of one format; here it makes a second format. */
static const char *with_residual(fixture_reader *r, const char *format) {
    return !strcmp(format, "q4_polar") && fixture_int(r, "use_qjl", 0) ? "q4_polar_qjl" : format;
}

/* ggml's own decoders leave these formats in the stored basis. */
static bool stays_rotated(const char *format) {
    return !strcmp(format, "tbq3_tcq") || !strcmp(format, "turbo3_split");
}

static void pass_head_counts(fixture_reader *r, fixture_case *c, const char *tokens_key) {
    pass_int(r, c, "n_heads", "n_heads", 1);
    pass_int(r, c, "n_kv_heads", "n_kv_heads", 1);
    pass_int(r, c, "n_positions", "n_q_pos", 1);
    pass_int(r, c, "n_tokens", tokens_key, REQUIRED);
}

/* ---- Scores */

typedef struct {
    const char *format, *basis, *tokens_key, *query_key;
    const char *keys_suffix; /* of "k_blocks" and "expected_scores" */
    const char *name_suffix;
} score_layout;

static void add_score(fixture_reader *r, score_layout layout) {
    fixture_case *c = add_case(r, "score", layout.name_suffix ? layout.name_suffix : "");
    const char *suffix = layout.keys_suffix ? layout.keys_suffix : "";
    set_constant(c, "format", layout.format);
    set_head_dim(r, c, "head_dim");
    set_constant(c, "q_basis", layout.basis);
    pass_head_counts(r, c, layout.tokens_key);
    pass_array(r, c, "q", layout.query_key, FIXTURE_FLOATS);
    pass_array(r, c, "k", arena_printf(r->memory, "k_blocks%s", suffix), FIXTURE_BYTES);
    expect_floats(r, c, "scores", arena_printf(r->memory, "expected_scores%s", suffix), DEFAULT_TOLERANCE);
}

/* A published file names neither its format nor its basis. */
static void read_turbo(fixture_reader *r, const char *published_format) {
    add_score(r, (score_layout){.format = fixture_string(r, "format", published_format),
                                .basis = fixture_string(r, "q_basis", "stored"),
                                .tokens_key = "n_kv",
                                .query_key = "q"});
}

static void read_qjl(fixture_reader *r, const char *format) {
    add_score(r, (score_layout){format, "stored", "n_tokens", "q_sketch", NULL, NULL});
}

static void read_polar(fixture_reader *r, const char *format) {
    add_score(r, (score_layout){with_residual(r, format), "natural", "n_rows", "q", NULL, NULL});
}

static void read_polar_preht(fixture_reader *r, const char *format) {
    add_score(r, (score_layout){format, "natural", "n_rows", "q", NULL, ".q"});
    add_score(r, (score_layout){format, "stored", "n_rows", "hq", NULL, ".hq"});
    add_score(r, (score_layout){"q4_polar_qjl", "natural", "n_rows", "q", "_qjl", ".q_qjl"});
    add_score(r, (score_layout){"q4_polar_qjl", "stored", "n_rows", "hq", "_qjl", ".hq_qjl"});
}

static void read_attn_score(fixture_reader *r, const char *format) {
    add_score(r, (score_layout){.format = with_residual(r, fixture_string(r, "format", format)),
                                .basis = fixture_string(r, "q_basis", "natural"),
                                .tokens_key = "n_kv",
                                .query_key = "q"});
}

/* ---- Attention */

static fixture_case *add_attention(fixture_reader *r, const char *k_format, const char *v_format,
                                   const char *query_key, const char *scale_key) {
    fixture_case *c = add_case(r, "attention", "");
    set_constant(c, "k_format", k_format);
    set_constant(c, "v_format", with_residual(r, v_format));
    set_head_dim(r, c, "head_dim");
    if (fixture_has(r, "v_head_dim")) set_head_dim(r, c, "v_head_dim");
    pass_head_counts(r, c, "n_kv");
    trial_add_float(&c->call, "scale", (float)fixture_number(r, scale_key, REQUIRED));
    pass_int(r, c, "causal", "causal", 0);
    pass_int(r, c, "q_pos_base", "q_pos_base", 0);
    pass_array(r, c, "q", query_key, FIXTURE_FLOATS);
    pass_array(r, c, "k", "k_blocks", FIXTURE_BYTES);
    pass_array(r, c, "v", "v_blocks", FIXTURE_BYTES);
    expect_floats(r, c, "out", "expected_out", DEFAULT_TOLERANCE);
    return c;
}

static void read_fused(fixture_reader *r, const char *v_format) {
    set_constant(add_attention(r, "qjl1_256", v_format, "q_sketch", "sm_scale"), "q_basis", "stored");
}

static void read_flash(fixture_reader *r, const char *none) {
    const char *k_format = fixture_string(r, "k_format", none),
               *v_format = fixture_string(r, "v_format", none);
    fixture_case *c = add_attention(r, k_format, v_format, "q", "scale");
    if (stays_rotated(k_format)) set_constant(c, "q_basis", "stored");
    if (stays_rotated(v_format)) set_constant(c, "out_basis", "stored");
    trial_add_float(&c->call, "max_bias", (float)fixture_number(r, "max_bias", 0));
    trial_add_float(&c->call, "logit_softcap", (float)fixture_number(r, "logit_softcap", 0));
    if (fixture_has(r, "mask_f16")) pass_array(r, c, "mask", "mask_f16", FIXTURE_SHORTS);
    if (fixture_has(r, "sinks")) pass_array(r, c, "sinks", "sinks", FIXTURE_FLOATS);
}

/* ---- Rows */

static fixture_case *add_row(fixture_reader *r, const char *operator_name, const char *format) {
    fixture_case *c = add_case(r, operator_name, "");
    set_constant(c, "format", format);
    trial_add_int(&c->call, "n_rows", 1);
    trial_add_int(&c->call, "n_indices", 1);
    pass_int(r, c, "row_length", "n", REQUIRED);
    return c;
}

static void read_decode(fixture_reader *r, const char *none) {
    const char *format = with_residual(r, fixture_string(r, "format", none));
    fixture_case *c = add_row(r, "get_rows", format);
    if (stays_rotated(format)) set_constant(c, "basis", "stored");
    c->needs_subnormals = !strcmp(format, "mxfp4") && !strcmp(r->name, "subnormal_scale");
    pass_array(r, c, "rows", "blocks", FIXTURE_BYTES);
    expect_floats(r, c, "values", "expected", DEFAULT_TOLERANCE);
}

static void read_encode(fixture_reader *r, const char *none) {
    const char *format = fixture_string(r, "format", none);
    fixture_case *c = add_row(r, "set_rows", format);
    c->needs_subnormals = !strcmp(format, "bf16") && !strcmp(r->name, "ties");
    pass_array(r, c, "values", "x", FIXTURE_FLOATS);
    const fixture_array expected = fixture_read_array(r, "expected_blocks", FIXTURE_BYTES);
    trial_argument *rows = trial_add_output(&c->call, "rows", expected.size);
    rows->expected_bytes = expected.bytes;
    /* No byte is right by having been left alone. */
    for (uint64_t i = 0; i < expected.size; i++)
        rows->bytes[i] = (uint8_t)~rows->expected_bytes[i];
    if (expected.size == 0) c->operator_name = NULL;
}

/* ---- iSTFT */

static void read_istft(fixture_reader *r, const char *none) {
    (void)none;
    fixture_case *c = add_case(r, "istft", "");
    const int64_t frames = fixture_int(r, "n_frames", REQUIRED),
                  bins = fixture_int(r, "n_fft", REQUIRED) / 2 + 1;
    pass_int(r, c, "n_fft", "n_fft", REQUIRED);
    pass_int(r, c, "hop", "hop_length", REQUIRED);
    pass_int(r, c, "window_length", "win_length", REQUIRED);
    trial_add_int(&c->call, "n_frames", frames);
    if (fixture_has(r, "window")) pass_array(r, c, "window", "window", FIXTURE_FLOATS);
    expect_floats(r, c, "out", "expected_pcm", ISTFT_TOLERANCE);
    if (!c->operator_name) return;

    const fixture_array magnitudes = fixture_read_array(r, "mag", FIXTURE_FLOATS);
    const fixture_array phases = fixture_read_array(r, "phase", FIXTURE_FLOATS);
    if (frames < 1 || (int64_t)(magnitudes.size / sizeof(float)) != frames * bins ||
        phases.size != magnitudes.size) {
        fixture_reject(r, "\"mag\" and \"phase\" must have %" PRId64 " values each", frames * bins);
        return;
    }
    float *pairs = (float *)trial_add_input(&c->call, "mag_phase", 2 * magnitudes.size)->bytes;
    for (int64_t i = 0; i < frames * bins; i++) {
        const int64_t from = i % bins * frames + i / bins; /* the files are bin-major */
        pairs[2 * i] = ((const float *)magnitudes.bytes)[from];
        pairs[2 * i + 1] = ((const float *)phases.bytes)[from];
    }
}

void fixture_read_entry(fixture_reader *r) {
    static const struct {
        const char *kernel;
        void (*read)(fixture_reader *r, const char *format);
        const char *format; /* the one that the schema implies, if any */
    } schemas[] = {
        {"turbo3", read_turbo, "turbo3_split"},
        {"turbo4", read_turbo, "tbq4_0"},
        {"turbo3_tcq", read_turbo, "tbq3_tcq"},
        {"qjl", read_qjl, "qjl1_256"},
        {"polar", read_polar, "q4_polar"},
        {"polar_preht", read_polar_preht, "q4_polar"},
        {"attn_score", read_attn_score, NULL},
        {"fused_attn_qjl_tbq", read_fused, "tbq3_0"},
        {"fused_attn_qjl_polar", read_fused, "q4_polar"},
        {"flash_attn_ext", read_flash, NULL},
        {"decode", read_decode, NULL},
        {"encode", read_encode, NULL},
        {"istft", read_istft, NULL},
    };
    /* The published iSTFT file names no kernel. */
    const char *kernel = fixture_string(r, "kernel", fixture_has(r, "n_fft") ? "istft" : NULL);
    for (size_t i = 0; i < COUNT_OF(schemas); i++) {
        if (strcmp(schemas[i].kernel, kernel) != 0) continue;
        schemas[i].read(r, schemas[i].format);
        return;
    }
    fixture_reject(r, "no schema has the \"kernel\" '%s'", kernel);
}
