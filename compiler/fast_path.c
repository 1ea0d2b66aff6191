/* emit --require-fast-path */
#include "compiler/fast_path.h"

void report_remark(diagnostics *diag, diag_severity severity, const char *opening, format_remark remark) {
    diag_report(diag, severity, remark.at, "%s: %s", opening, remark.message);
    diag_report(diag, DIAG_HELP, (source_location){0}, "%s", remark.advice);
}

static bool is_used(const instance_list *instances, const format_info *format) {
    for (const instance_spec *spec = instances->items; spec < instances->items + instances->count; spec++)
        if (settings_have_value(&spec->constants, format->name)) return true;
    return false;
}

bool require_fast_path(workspace *work, const instance_list *instances) {
    program *p = work->build->program;
    uint32_t slow = 0;
    for (uint32_t i = 0; i < p->formats.count; i++) {
        const format_info *format = p->formats.items[i];
        const format_remark obstacle =
            is_used(instances, format) ? format_examine(p, format).obstacle : (format_remark){0};
        if (!obstacle.message) continue;
        /* A mistake in `decode` stops the analysis too, and is the better thing to hear of. */
        if (format_bit_uses(p, format))
            report_remark(p->diag, DIAG_ERROR,
                          arena_printf(work->memory, "'%s' is on the slow path", format->name), obstacle);
        slow++;
    }
    build_flush(work);
    if (slow) workspace_fail(work, "--require-fast-path refuses %u format%s", slow, slow == 1 ? "" : "s");
    return !slow;
}
