/* Tells `ekgen explain` which look-up a kernel was built with. None of this generates code. */
#ifndef EK_TILE_DECODE_REPORT_H
#define EK_TILE_DECODE_REPORT_H

#include "tile/decode/cpu.h"
#include "tile/decode/f16.h"

/* A primitive. All its arguments are known at generation. */
void ek_report_lookup(const char *operand, const char *method, uint32_t run_length, uint32_t table_bytes);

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
