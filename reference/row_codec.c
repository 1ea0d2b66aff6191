/* Runs both sides on the tester's own inputs, and turns a difference into the names of fields. */
#include "reference/row_codec.h"

#include "reference/operators/encoder_inputs.h"
#include "support/watch.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

/* ggml's largest block, which its functions may assert that a row is a multiple of. */
enum { SUPER_BLOCK = 256, FEWEST_VALUES = 4096, FEWEST_ROWS = 16 };
/* Their buffers are this many times too large, so that blocks of another size are a finding and not a crash.
 */
enum { SLACK = 8 };
/* The bound of `get_rows`. */
#define DECODE_CONSTANT 8

typedef struct {
    arena *memory;
    const row_codec *theirs;
    native_format *format;
    int64_t length;      /* natural values in a row, which is what one call takes */
    int64_t floats;      /* as many, in their basis */
    int64_t bytes, rows; /* of a row; in all */
    subject subject;
    trial trial;
    generator generator;
} comparison;

static void begin(comparison *c, arena *memory, const row_codec *theirs, const char *words) {
    native_format *format = theirs->format;
    *c = (comparison){memory,
                      theirs,
                      format,
                      .length = format->encode_span,
                      .subject.format = format,
                      .trial.memory = memory};
    while (c->length % SUPER_BLOCK || c->length < 2 * (int64_t)format->encode_span)
        c->length += format->encode_span;
    c->floats = format_length_in(format, theirs->basis, c->length);
    c->bytes = format_row_bytes(format, c->length);
    c->rows = FEWEST_VALUES / c->length > FEWEST_ROWS ? FEWEST_VALUES / c->length : FEWEST_ROWS;
    c->generator = (generator){&c->trial, &c->subject, recipe_parse(memory, words),
                               random_start(format->shelf->seed, words)};
}

static void watch_function(const char *name) {
    watch_begin("the function", name,
                "it must take (input, output, int64_t count), and blocks of the format's size");
}

static const float *decode_theirs(arena *memory, const comparison *c, const uint8_t *row) {
    uint8_t *blocks = memcpy(arena_alloc(memory, SLACK * (size_t)c->bytes), row, (size_t)c->bytes);
    const size_t size = SLACK * (size_t)c->floats * sizeof(float);
    float *values = memset(arena_alloc(memory, size), TRIAL_POISON, size);
    watch_function(c->theirs->decoder_name);
    c->theirs->decoder(blocks, values, c->length);
    watch_end();
    return values;
}

static uint8_t *encode_theirs(const comparison *c, const float *values) {
    const size_t size = (size_t)c->floats * sizeof(float);
    const float *given = memcpy(arena_alloc(c->memory, SLACK * size), values, size);
    uint8_t *row = arena_alloc(c->memory, SLACK * (size_t)c->bytes);
    watch_function(c->theirs->encoder_name);
    c->theirs->encoder(given, row, c->length);
    watch_end();
    return row;
}

static const measured *decode_ours(arena *memory, const comparison *c, ek_basis basis, const uint8_t *row,
                                   int64_t length) {
    measured *stored = ARENA_ARRAY(memory, measured, format_length_in(c->format, EK_STORED, length));
    format_decode(c->format, c->format->params, row, length, stored);
    return basis == EK_STORED ? stored
                              : basis_to_natural(memory, c->format, c->format->params, stored, length);
}

/* ---- Naming bytes */

/* The length of "qs" in "qs[3]". */
static int field_length(const char *name) {
    const char *bracket = strrchr(name, '[');
    return (int)(bracket && name[strlen(name) - 1] == ']' ? (size_t)(bracket - name) : strlen(name));
}

static bool same_field(const char *a, const char *b) {
    return field_length(a) == field_length(b) && !strncmp(a, b, (size_t)field_length(a));
}

/* `masks` has the chosen bits of each byte of a block. Gives "d, qs[2] (bits 0x0f), qh[0] to qh[3]". */
static const char *name_bits(const comparison *c, const uint8_t *masks) {
    const char *const *names = c->theirs->byte_names;
    const uint32_t bytes = c->format->definition->bytes;
    text out = {.memory = c->memory};
    for (uint32_t first = 0, last; first < bytes; first = last + 1) {
        last = first;
        if (!masks[first]) continue;
        while (last + 1 < bytes && masks[last + 1] && same_field(names[first], names[last + 1]))
            last++;
        text_printf(&out, "%s%s", out.length ? ", " : "", names[first]);
        if (strcmp(names[first], names[last]) != 0) text_printf(&out, " to %s", names[last]);
        if (first == last && masks[first] != UINT8_MAX) text_printf(&out, " (bits 0x%02x)", masks[first]);
    }
    return out.length ? out.chars : "nothing in its block";
}

/* ---- Decoders */

/* The index of the first value that differs, or else the count. Adds the number that do to `*faults`. */
static int64_t find_difference(const comparison *c, const measured *ours, const float *theirs,
                               int64_t *faults) {
    int64_t first = c->floats;
    for (int64_t i = c->floats; i-- > 0;) {
        const expected_float expected = expect_measured(ours[i], DECODE_CONSTANT);
        if (!isfinite(expected.value) ? !isfinite(theirs[i])
                                      : fabs(theirs[i] - expected.value) <= expected.bound)
            continue;
        first = i;
        ++*faults;
    }
    return first;
}

/* Flips each bit of the value's block in turn, to see which of them each side reads. */
static const char *describe_dependence(const comparison *c, uint8_t *row, int64_t at) {
    const uint32_t bytes = c->format->definition->bytes;
    const ek_basis basis = c->theirs->basis;
    const int64_t block = at / format_length_in(c->format, basis, c->format->definition->values);
    const int64_t span = c->format->span, span_floats = format_length_in(c->format, basis, span);
    const uint8_t *span_start = row + at / span_floats * format_row_bytes(c->format, span);
    uint8_t *ours = arena_alloc(c->memory, bytes), *theirs = arena_alloc(c->memory, bytes);
    const double our_value = decode_ours(c->memory, c, basis, span_start, span)[at % span_floats].value;
    const float their_value = decode_theirs(c->memory, c, row)[at];
    for (uint32_t bit = 0; bit < 8 * bytes; bit++) {
        arena memory = {0};
        const uint8_t mask = (uint8_t)(1 << bit % 8);
        row[block * bytes + bit / 8] ^= mask;
        if (decode_ours(&memory, c, basis, span_start, span)[at % span_floats].value != our_value)
            ours[bit / 8] |= mask;
        if (decode_theirs(&memory, c, row)[at] != their_value) theirs[bit / 8] |= mask;
        row[block * bytes + bit / 8] ^= mask;
        arena_release(&memory);
    }
    const char *our_names = name_bits(c, ours), *their_names = name_bits(c, theirs);
    if (!strcmp(our_names, their_names)) return arena_printf(c->memory, "Both take it from %s", our_names);
    return arena_printf(c->memory, "The format takes it from %s; the function from %s", our_names,
                        their_names);
}

static bool agrees_in_the_other_basis(const comparison *c, const uint8_t *row, const float *theirs) {
    const ek_format *definition = c->format->definition;
    if (!basis_step_count(definition) || ek_stored_values(definition) != definition->values) return false;
    const ek_basis other = c->theirs->basis == EK_STORED ? EK_NATURAL : EK_STORED;
    int64_t faults = 0;
    return find_difference(c, decode_ours(c->memory, c, other, row, c->length), theirs, &faults) == c->floats;
}

static const char *compare_decoded(const comparison *c, uint8_t *const *rows) {
    const int64_t per_block = format_length_in(c->format, c->theirs->basis, c->format->definition->values);
    int64_t faults = 0, first_block_faults = 0;
    const char *first = NULL, *cause = NULL;
    for (int64_t r = 0; r < c->rows; r++) {
        const measured *ours = decode_ours(c->memory, c, c->theirs->basis, rows[r], c->length);
        const float *theirs = decode_theirs(c->memory, c, rows[r]);
        const int64_t at = find_difference(c, ours, theirs, &faults);
        first_block_faults += at < per_block;
        if (at == c->floats || first) continue;
        first = arena_printf(c->memory, "value %" PRId64 " of a block is %.9g by the format and %.9g by %s",
                             at % per_block, ours[at].value, (double)theirs[at], c->theirs->decoder_name);
        cause = agrees_in_the_other_basis(c, rows[r], theirs)
                    ? arena_printf(c->memory, "They agree with --basis %s",
                                   c->theirs->basis == EK_STORED ? "natural" : "stored")
                    : describe_dependence(c, rows[r], at);
    }
    if (!first) return NULL;
    if (!first_block_faults && 4 * faults > c->rows * c->floats)
        cause = arena_printf(
            c->memory, "A row's first block always agrees, so the function's blocks may not have %u bytes",
            c->format->definition->bytes);
    return arena_printf(c->memory, "%s (%" PRId64 " of %" PRId64 " differ). %s", first, faults,
                        c->rows * c->floats, cause);
}

const char *row_codec_compare_decoders(arena *memory, const row_codec *theirs, const char *words) {
    comparison c;
    begin(&c, memory, theirs, words);
    const pool_kind kind = generate_data_kind(&c.generator);
    uint8_t **rows = ARENA_ARRAY(memory, uint8_t *, c.rows);
    for (int64_t r = 0; r < c.rows; r++) {
        rows[r] = arena_alloc(memory, (size_t)c.bytes);
        band_fill_row(pool_band(c.format, kind, &c.generator.random), c.format, &c.generator.random, rows[r],
                      c.length);
    }
    return compare_decoded(&c, rows);
}

/* ---- Encoders */

static const float *draw_row(const comparison *c, encoder_inputs *inputs) {
    float *values = ARENA_ARRAY(c->memory, float, c->floats);
    encoder_inputs_fill(inputs, c->format->params, values, c->length);
    return values;
}

const char *row_codec_compare_on_their_blocks(arena *memory, const row_codec *theirs, const char *words) {
    comparison c;
    begin(&c, memory, theirs, words);
    encoder_inputs inputs = encoder_inputs_start(&c.generator, theirs->basis);
    uint8_t **rows = ARENA_ARRAY(memory, uint8_t *, c.rows);
    for (int64_t r = 0; r < c.rows; r++)
        rows[r] = encode_theirs(&c, draw_row(&c, &inputs));
    return compare_decoded(&c, rows);
}

static double squared_error(const comparison *c, const uint8_t *row, const float *values) {
    const measured *decoded = decode_ours(c->memory, c, c->theirs->basis, row, c->length);
    double sum = 0;
    for (int64_t i = 0; i < c->floats; i++)
        sum += (decoded[i].value - values[i]) * (decoded[i].value - values[i]);
    return sum;
}

/* Tells a different choice among equals, such as at a tie, from a mistake. */
static const char *compare_errors(arena *memory, double ours, double theirs) {
    if (!isfinite(ours / theirs) || !isfinite(theirs / ours)) return ours == theirs ? ". Both are exact" : "";
    if (fabs(ours / theirs - 1) < 1e-3) return ". The two are equally accurate";
    return arena_printf(memory,
                        ". Decoded by the format, its own bytes have %.3g times the error of the function's",
                        sqrt(ours / theirs));
}

static bool holds_only_zeros(const comparison *c, const uint8_t *block) {
    const ek_format *definition = c->format->definition;
    const measured *stored = decode_ours(c->memory, c, EK_STORED, block, definition->values);
    for (uint32_t i = 0; i < ek_stored_values(definition); i++)
        if (stored[i].value != 0) return false;
    return true;
}

/* Under a scale of zero the codes mean nothing, and some encoders leave them as they find them. */
static void excuse_blocks_of_zeros(const comparison *c, const uint8_t *ours, uint8_t *theirs) {
    const uint32_t bytes = c->format->definition->bytes;
    for (int64_t at = 0; at < c->bytes; at += bytes)
        if (memcmp(ours + at, theirs + at, bytes) != 0 && holds_only_zeros(c, ours + at) &&
            holds_only_zeros(c, theirs + at))
            memcpy(theirs + at, ours + at, bytes);
}

const char *row_codec_compare_encoders(arena *memory, const row_codec *theirs, const char *words) {
    comparison c;
    begin(&c, memory, theirs, words);
    const uint32_t bytes = c.format->definition->bytes;
    encoder_inputs inputs = encoder_inputs_start(&c.generator, theirs->basis);
    uint8_t *ours = arena_alloc(memory, (size_t)c.bytes), *differing = arena_alloc(memory, bytes);
    const char *first = NULL;
    int64_t faults = 0;
    double our_error = 0, their_error = 0;
    for (int64_t r = 0; r < c.rows; r++) {
        const float *values = draw_row(&c, &inputs);
        uint8_t *row = encode_theirs(&c, values);
        format_encode(c.format, c.format->params, theirs->basis, values, c.length, ours);
        excuse_blocks_of_zeros(&c, ours, row);
        if (!memcmp(ours, row, (size_t)c.bytes)) continue;
        our_error += squared_error(&c, ours, values);
        their_error += squared_error(&c, row, values);
        for (int64_t i = 0; i < c.bytes; i++) {
            faults += i % bytes == 0 && memcmp(ours + i, row + i, bytes) != 0;
            differing[i % bytes] |= ours[i] ^ row[i];
            if (ours[i] != row[i] && !first)
                first = arena_printf(
                    memory, "%s, at byte %" PRId64 " of a block, is 0x%02x by the format and 0x%02x by %s",
                    theirs->byte_names[i % bytes], i % bytes, ours[i], row[i], theirs->encoder_name);
        }
    }
    if (!first) return NULL;
    return arena_printf(memory, "%s (%" PRId64 " of %" PRId64 " blocks differ, in %s)%s", first, faults,
                        c.rows * c.bytes / bytes, name_bits(&c, differing),
                        compare_errors(memory, our_error, their_error));
}
