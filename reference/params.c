/* Makes up parameters for a format. Only the members that basis steps name have a known type; the other
 * words are taken for floats, which is what codebooks hold. */
#include "reference/format.h"

#include <math.h>
#include <string.h>

static uint32_t element_bytes(ek_element element) {
    if (element == EK_ELEMENT_I8 || element == EK_ELEMENT_U8) return 1;
    return element == EK_ELEMENT_I16 || element == EK_ELEMENT_U16 ? 2 : 4;
}

bool table_is_in_params(const ek_basis_step *step) {
    return step->table_bytes && !step->table;
}

static bool word_is_in_a_table(const ek_format *definition, uint32_t offset) {
    for (uint32_t i = 0; i < basis_step_count(definition); i++) {
        const ek_basis_step *step = &definition->basis[i];
        if (table_is_in_params(step) && offset + 4 > step->params_offset &&
            offset < step->params_offset + step->table_bytes)
            return true;
    }
    return false;
}

static void invent_table(const ek_basis_step *step, random_source *random, uint8_t *table) {
    const uint32_t bytes = element_bytes(step->element);
    const bool is_signed =
        step->element != EK_ELEMENT_U8 && step->element != EK_ELEMENT_U16 && step->element != EK_ELEMENT_U32;
    for (uint32_t i = 0; i < step->table_bytes / bytes; i++) {
        const int32_t other = is_signed ? -1 : 2, factor = random_below(random, 2) ? 1 : other;
        const int32_t whole = step->kind == EK_STEP_PERMUTE ? (int32_t)i : factor;
        const bool is_matrix = step->kind == EK_STEP_BLOCK_MATRIX || step->kind == EK_STEP_PROJECTION;
        const float real = is_matrix ? (float)(random_normal(random) / sqrt(step->inputs)) : (float)whole;
        memcpy(table + (size_t)i * bytes, step->element == EK_ELEMENT_F32 ? (const void *)&real : &whole,
               bytes);
    }
    random_shuffle(random, table, step->table_bytes / bytes, bytes);
}

void params_invent(const ek_format *definition, random_source *random, uint8_t *params) {
    const uint32_t words = definition->params_bytes / 4;
    for (uint32_t i = 0; i < words; i++) {
        /* Ascending, as encoders expect of a codebook, and with halves that are moderate 16-bit floats. */
        const float level = (float)(4 * (i + random_uniform(random) / 2) / words - 2);
        uint32_t bits;
        memcpy(&bits, &level, sizeof bits);
        bits = (bits & 0xffff0fffu) | 0x3000;
        memcpy(params + (size_t)i * 4, &bits, sizeof bits);
    }
    for (uint32_t i = 0; i < basis_step_count(definition); i++) {
        const ek_basis_step *step = &definition->basis[i];
        if (table_is_in_params(step)) invent_table(step, random, params + step->params_offset);
    }
}

void params_vary(const ek_format *definition, random_source *random, int64_t index, uint8_t *params) {
    static const float factors[] = {2, 0.5f, 1};
    for (uint32_t offset = 0; offset + 4 <= definition->params_bytes; offset += 4) {
        float word;
        memcpy(&word, params + offset, sizeof word);
        /* Small integers read as floats outside this range, and stay as they are. */
        if (!(fabsf(word) > 0x1p-20f && fabsf(word) < 0x1p20f) || word_is_in_a_table(definition, offset))
            continue;
        word *= factors[index % 3];
        memcpy(params + offset, &word, sizeof word);
    }
    for (uint32_t i = 0; i < basis_step_count(definition); i++) {
        const ek_basis_step *step = &definition->basis[i];
        const uint32_t bytes = element_bytes(step->element);
        if (table_is_in_params(step))
            random_shuffle(random, params + step->params_offset, step->table_bytes / bytes, bytes);
    }
}
