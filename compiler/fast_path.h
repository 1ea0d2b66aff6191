/* Telling an author what keeps a format off the fast path. */
#ifndef COMPILER_FAST_PATH_H
#define COMPILER_FAST_PATH_H

#include "codegen/analysis/findings.h"
#include "compiler/build.h"

/* Adds the remark, its source line and its advice. `opening` starts the message. */
void report_remark(diagnostics *diag, diag_severity severity, const char *opening, format_remark remark);

/* Refuses each format of these instances that is on the slow path. False after reporting. */
bool require_fast_path(workspace *work, const instance_list *instances);

#endif
