/* Tells `ekgen explain` which look-up a kernel was built with. None of this generates code. */
#ifndef EK_TILE_DECODE_REPORT_H
#define EK_TILE_DECODE_REPORT_H

#include "tile/decode/cpu.h"
#include "tile/decode/f16.h"

/* A primitive. All its arguments are known at generation. */
void ek_report_lookup(const char *operand, const char *method, uint32_t run_length, uint32_t table_bytes);

/* Counts the instructions that lead from loaded bytes to these results, which stand for so many values. */
void ek_report_cost(const char *operand, const float *results, uint32_t count, uint32_t values);

static inline bool costs_are_wanted(void) {
    return ek_option("report_costs", 0);
}

/* Decodes a run that only the device knows the number of. Nothing uses the values, so no code comes of it. */
static inline void report_cost(const char *operand, const decoder *d, const uint8_t *memory) {
    float values[RUN_MAX_LENGTH];
    decoder_values(d, (row_place){memory, 0, 0}, ek_local_id(), values);
    ek_report_cost(operand, values, d->row->length, d->row->length);
}

static inline void report_cpu_cost(const char *operand, const cpu_decoder *d, const uint8_t *memory) {
    const cpu_format *f = d->format;
    float firsts[RUN_MAX_LENGTH / SIMD_WIDTH];
    if (f->method == CPU_SLOW) {
        firsts[0] =
            ek_decode(f->row.format, memory, ek_group_id(0) % ek_stored_values(f->row.format), d->params);
        ek_report_cost(operand, firsts, 1, 1);
        return;
    }
    EK_UNROLL for (uint32_t vector = 0; vector < f->vectors; vector++) {
        const ek_f32x8 values =
            ek_pair_sums(cpu_values(d, (run_place){memory, 0}, vector), splat_f32x8(0.0f));
        firsts[vector] = values[0];
    }
    ek_report_cost(operand, firsts, f->vectors, f->row.length);
}

static inline const char *lookup_name(lookup_kind kind) {
    switch (kind) {
    case LOOKUP_BEST:
    case LOOKUP_DIRECT: break;
    case LOOKUP_SPLICE: return "splice";
    case LOOKUP_SHUFFLE: return "shuffle";
    case LOOKUP_SINGLES: return "level table";
    case LOOKUP_PAIRS: return "pair table";
    case LOOKUP_QUERY: return "query table";
    case LOOKUP_POINT_BYTES: return "byte points";
    case LOOKUP_POINTS: return "point table";
    case LOOKUP_FP8: return "conversion";
    }
    return "formula";
}

static inline void report_lookup(const char *operand, const row_runs *row, const lookup *how) {
    ek_report_lookup(operand, row->code_bits ? lookup_name(how->kind) : "decode", row->length,
                     how->table_bytes);
}

static inline void report_f16(const char *operand, const row_runs *row, const f16_lookup *h) {
    switch (h->kind) {
    case F16_BEST:
    case F16_FP8:
    case F16_FLOATS: report_lookup(operand, row, &h->how); break;
    case F16_POINTS: ek_report_lookup(operand, "half points", row->length, h->how.table_bytes); break;
    case F16_RAW: ek_report_lookup(operand, "half copy", row->length, 0); break;
    case F16_SPLICE: ek_report_lookup(operand, "half splice", row->length, 0); break;
    case F16_MASK: ek_report_lookup(operand, "half mask", row->length, 0); break;
    case F16_TABLE: ek_report_lookup(operand, "half table", row->length, h->how.table_bytes); break;
    }
}

static inline void report_cpu(const char *operand, const cpu_format *f) {
    switch (f->method) {
    case CPU_SLOW: ek_report_lookup(operand, "decode", f->row.length, 0); break;
    case CPU_DIRECT: ek_report_lookup(operand, "formula", f->row.length, 0); break;
    case CPU_TABLE: ek_report_lookup(operand, "permute", f->row.length, 0); break;
    case CPU_POINTS:
        ek_report_lookup(operand, points_are_bytes(&f->row) ? "byte points" : "formula", f->row.length, 0);
        break;
    case CPU_MINIFLOAT: ek_report_lookup(operand, "minifloat", f->row.length, 0); break;
    case CPU_SPLICE: ek_report_lookup(operand, "splice", f->row.length, 0); break;
    }
}

#endif
