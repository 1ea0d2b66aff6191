/* `emit --ggml-type`: the files ggml_FORMAT.h and ggml_FORMAT.c of a bundle for `c`. */
#ifndef EMITTERS_GGML_TYPE_H
#define EMITTERS_GGML_TYPE_H

#include "codegen/compile.h"

void ggml_type_print_header(text *out, const format_info *format);
void ggml_type_print_source(text *out, const format_info *format);

#endif
