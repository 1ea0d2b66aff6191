/* Kernels say here which look-up they were built with, and `ekgen explain` shows it. docs/explain.md has the
 * names. None of this leaves any code. */
#ifndef EK_LIB_REPORT_H
#define EK_LIB_REPORT_H

#include "lib/halves.h"
#include "lib/serial_decode.h"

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
    }
    return "formula";
}

static inline void report_lookup(const char *operand, const row_runs *row, const lookup *how) {
    ek_report_lookup(operand, row->code_bits ? lookup_name(how->kind) : "decode", row->length,
                     how->table_bytes);
}

static inline void report_halves(const char *operand, const row_runs *row, const half_lookup *h) {
    switch (h->kind) {
    case HALVES_BEST:
    case HALVES_FLOATS: report_lookup(operand, row, &h->how); break;
    case HALVES_RAW: ek_report_lookup(operand, "half copy", row->length, 0); break;
    case HALVES_SPLICE: ek_report_lookup(operand, "half splice", row->length, 0); break;
    case HALVES_MASK: ek_report_lookup(operand, "half mask", row->length, 0); break;
    case HALVES_TABLE: ek_report_lookup(operand, "half table", row->length, h->how.table_bytes); break;
    }
}

static inline void report_serial(const char *operand, const serial_format *f) {
    switch (f->method) {
    case SERIAL_SLOW: ek_report_lookup(operand, "decode", f->row.length, 0); break;
    case SERIAL_DIRECT: ek_report_lookup(operand, "formula", f->row.length, 0); break;
    case SERIAL_TABLE: ek_report_lookup(operand, "permute", f->row.length, 0); break;
    case SERIAL_SPLICE: ek_report_lookup(operand, "splice", f->row.length, 0); break;
    }
}

#endif
