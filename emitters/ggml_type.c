/* The functions that ggml's tables of types point to, for a fork that adds a format as a real type. They call
 * the bundle's get_rows and set_rows through the host header. In the text, @ stands for the format's name. */
#include "emitters/ggml_type.h"

static const char header[] =
    "#pragma once\n\n"
    "#include <stddef.h>\n#include <stdint.h>\n\n"
    "#ifdef __cplusplus\nextern \"C\" {\n#endif\n\n"
    "void dequantize_row_@(const void *blocks, float *values, int64_t count);\n"
    "void ggml_vec_dot_@_f32(int count, float *sum, size_t bs, const void *blocks, size_t bx, const void "
    "*values, size_t by, int nrc);\n"
    "#if EK_@_ENCODES\n"
    "void quantize_row_@(const float *values, void *blocks, int64_t count);\n"
    "/* For ggml_quantize_chunk. */\n"
    "size_t quantize_@(const float *values, void *blocks, int64_t rows, int64_t row_length, const float "
    "*importance);\n"
    "#else\n#define quantize_row_@ NULL\n#endif\n\n"
    "#ifdef __cplusplus\n}\n#endif\n\n"
    "/* Its entries in ggml.c's type_traits, and in ggml-cpu.c's type_traits_cpu. */\n"
    "#define EK_TRAITS_@ {.type_name = \"@\", .blck_size = EK_@_VALUES, .type_size = EK_@_BYTES, "
    ".is_quantized = true, \\\n"
    "    .to_float = dequantize_row_@, .from_float_ref = quantize_row_@}\n"
    "#define EK_CPU_TRAITS_@ {.from_float = quantize_row_@, .vec_dot = ggml_vec_dot_@_f32, .vec_dot_type = "
    "GGML_TYPE_F32, .nrows = 1}\n";

static const char source[] =
    "#include \"ggml_@.h\"\n\n#include \"ek_c.h\"\n\n#include <stdio.h>\n#include <stdlib.h>\n\n"
    "static const ek_limits limits = {.compute_units = 1, .max_lanes = 1024, .max_shared = 1 << 20,\n"
    "    .max_groups_x = INT32_MAX, .max_groups_y = 65535, .max_groups_z = 65535, .max_loop_trips = "
    "INT32_MAX};\n\n"
    "/* ggml takes no error here, and aborts for its own. */\n"
    "#define CONVERT(instance, blocks, floats, count) \\\n"
    "    for (int64_t done = 0; done < count; done += EK_@_PART) { \\\n"
    "        instance##_arguments a = instance##_defaults(); \\\n"
    "        a.row_length = count - done < EK_@_PART ? count - done : EK_@_PART; \\\n"
    "        a.n_rows = a.n_indices = 1; \\\n"
    "        a.rows = (ek_view){(uintptr_t)blocks, done / EK_@_VALUES * EK_@_BYTES, a.row_length / "
    "EK_@_VALUES * EK_@_BYTES}; \\\n"
    "        a.values = (ek_view){(uintptr_t)floats, done * 4, a.row_length * 4}; \\\n"
    "        ek_plan plan; \\\n"
    "        if (instance##_scalar_plan(&a, &limits, (ek_view){0, 0, 0}, &plan) != EK_PLAN_OK) { \\\n"
    "            fprintf(stderr, \"@: %s\\n\", plan.refusal); \\\n"
    "            abort(); \\\n"
    "        } \\\n"
    "        for (uint32_t i = 0; i < plan.launch_count; i++) \\\n"
    "            instance##_scalar_run(&plan.launches[i], 0, ek_workgroups(&plan.launches[i])); \\\n"
    "    }\n\n"
    "void dequantize_row_@(const void *blocks, float *values, int64_t count) {\n"
    "    CONVERT(ek_c_get_rows_@, blocks, values, count)\n}\n\n"
    "void ggml_vec_dot_@_f32(int count, float *sum, size_t bs, const void *blocks, size_t bx, const void "
    "*values, size_t by, int nrc) {\n"
    "    (void)bs, (void)bx, (void)by, (void)nrc;\n"
    "    double total = 0;\n"
    "    for (int done = 0; done < count; done += EK_@_PART) {\n"
    "        float part[EK_@_PART];\n"
    "        const int length = count - done < EK_@_PART ? count - done : EK_@_PART;\n"
    "        dequantize_row_@((const char *)blocks + (size_t)done / EK_@_VALUES * EK_@_BYTES, part, "
    "length);\n"
    "        for (int i = 0; i < length; i++)\n"
    "            total += (double)part[i] * ((const float *)values)[done + i];\n"
    "    }\n"
    "    *sum = (float)total;\n}\n\n"
    "#if EK_@_ENCODES\n"
    "void quantize_row_@(const float *values, void *blocks, int64_t count) {\n"
    "    CONVERT(ek_c_set_rows_@, blocks, values, count)\n}\n\n"
    "size_t quantize_@(const float *values, void *blocks, int64_t rows, int64_t row_length, const float "
    "*importance) {\n"
    "    (void)importance;\n"
    "    quantize_row_@(values, blocks, rows * row_length);\n"
    "    return (size_t)(rows * row_length / EK_@_VALUES * EK_@_BYTES);\n}\n"
    "#endif\n";

static void add_named(text *out, const char *pattern, const char *name) {
    for (; *pattern; pattern++)
        text_printf(out, "%.*s", *pattern == '@' ? -1 : 1, *pattern == '@' ? name : pattern);
}

void ggml_type_print_header(text *out, const format_info *format) {
    enum { LEAST_PART = 2048 };
    const char *name = format->name;
    const uint32_t unit = format->span * format->encode_blocks;
    text_printf(out, "#define EK_%s_VALUES %u\n#define EK_%s_BYTES %u\n#define EK_%s_ENCODES %d\n", name,
                format->values, name, format->bytes, name, format->has_encoder);
    text_printf(out, "#define EK_%s_PART %u // the values that are converted at a time\n", name,
                (LEAST_PART + unit - 1) / unit * unit);
    add_named(out, header, name);
}

void ggml_type_print_source(text *out, const format_info *format) {
    add_named(out, source, format->name);
}
