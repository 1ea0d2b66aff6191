/* Runs clang's parser in a world that is the same on every host, and passes on its messages. */
#include "codegen/front/reader.h"
#include "support/files.h"

#include <errno.h>
#include <string.h>

enum { MAX_WARNINGS = 20 };

/* What to do about those of clang's errors that have a particular cause in a DSL file. */
static const struct {
    const char *symptom, *help;
} advice[] = {
    {"file not found",
     "a DSL file can include <ek.h>, files of its own, and assert.h, float.h, limits.h, math.h, "
     "stdalign.h, stdbool.h, stddef.h, stdint.h, stdio.h, stdlib.h and string.h"},
    {"#include nested too deeply", "give the header an include guard"},
    {"bracket nesting level", "name some of the parts, as variables or functions"},
    {"byte order mark", "save the file as UTF-8"},
    {"unknown type name", "check the spelling, and that the file starts with #include <ek.h>"},
    {"undeclared function", "define the function above its first use; docs/language.md lists those built in"},
    {"incompatible function pointer",
     "a format has float decode(const BLOCK *, uint32_t) and void encode(const float *, BLOCK *); "
     "under EK_FORMAT_WITH_PARAMS(NAME, P, ...), each also takes a last const P *"},
    {"field designator", "check the member's name; docs/language.md lists those of EK_FORMAT"},
    {"ek_f16'", "ek_f16 is not a number: convert with ek_f16_to_f32 and ek_f32_to_f16"},
    {"ek_bf16'", "ek_bf16 is not a number: convert with ek_bf16_to_f32 and ek_f32_to_bf16"},
    {"variable-sized object", "fill the array with a loop"},
    {"does not return a value", "end every path with a return"},
};

/* The host's side of a file may include headers that we lack, so it is only skimmed, for its declarations. */
static CXTranslationUnit run_clang(reader *r, struct CXUnsavedFile *contents, bool as_host) {
    const char *const arguments[] = {
        "-xc",
        "-std=gnu11",
        "--target=x86_64-unknown-unknown",
        "-fsigned-char",
        "-fbracket-depth=256",
        /* None of the host's headers or library functions. */
        "-nostdinc",
        "-ffreestanding",
        /* The macros that describe C's types and extensions stay, as the host compiler has them too. Those
         * that would invite a processor's intrinsics or types go. */
        "-U__x86_64__",
        "-U__x86_64",
        "-U__amd64__",
        "-U__amd64",
        "-U__MMX__",
        "-U__SSE__",
        "-U__SSE2__",
        "-U__SSE_MATH__",
        "-U__SSE2_MATH__",
        "-U__SIZEOF_INT128__",
        "-U__FLT16_MAX__",
        "-U__FLT16_MANT_DIG__",
        "-U__clang__",
        "-U__clang_major__",
        "-U__clang_minor__",
        "-D__FLOAT_WORD_ORDER__=__BYTE_ORDER__",
        "-D__STDC_IEC_559__",
        "-Wundef",
        as_host ? "-UEK_COMPILER" : "-DEK_COMPILER",
        arena_printf(r->scratch, "-I%s", r->library),
        arena_printf(r->scratch, "-I%s/include", r->library),
        arena_printf(r->scratch, "-I%s/../integrations", r->library), /* for the files of built-in ABIs */
        as_host ? "-ferror-limit=0" : "-ferror-limit=8",
        "-Werror=return-type",
        "-Werror=deprecated-non-prototype",
    };
    CXTranslationUnit translation = NULL;
    const unsigned skim = CXTranslationUnit_KeepGoing | CXTranslationUnit_SkipFunctionBodies;
    clang_parseTranslationUnit2(r->index, r->path, arguments, COUNT_OF(arguments), contents, contents ? 1 : 0,
                                as_host ? skim : CXTranslationUnit_None, &translation);
    return translation;
}

static const char *find_help(reader *r, CXDiagnostic diagnostic, const char *message) {
    if (clang_getDiagnosticNumFixIts(diagnostic) == 1) {
        CXSourceRange range;
        const char *fix = take_string(r->scratch, clang_getDiagnosticFixIt(diagnostic, 0, &range));
        const bool inserts = clang_equalLocations(clang_getRangeStart(range), clang_getRangeEnd(range));
        if (*fix) return arena_printf(r->scratch, inserts ? "insert '%s'" : "write '%s'", fix);
    }
    for (size_t i = 0; i < COUNT_OF(advice); i++) {
        if (strstr(message, advice[i].symptom)) return advice[i].help;
    }
    return NULL;
}

/* Notes that point into our headers would only show how a macro works. */
static void report_notes(reader *r, CXDiagnostic diagnostic) {
    CXDiagnosticSet notes = clang_getChildDiagnostics(diagnostic);
    for (unsigned i = 0; i < clang_getNumDiagnosticsInSet(notes); i++) {
        CXDiagnostic note = clang_getDiagnosticInSet(notes, i);
        const source_location at = read_location(r, clang_getDiagnosticLocation(note));
        const char *message = take_string(r->scratch, clang_getDiagnosticSpelling(note));
        const bool is_plumbing = strstr(message, "expanded from") ||
                                 strstr(message, "in file included from") ||
                                 strstr(message, "-fbracket-depth");
        if (at.file && !at.file->library && !is_plumbing) diag_report(r->diag, DIAG_NOTE, at, "%s", message);
        clang_disposeDiagnostic(note);
    }
}

static void report(reader *r, CXDiagnostic diagnostic) {
    const enum CXDiagnosticSeverity severity = clang_getDiagnosticSeverity(diagnostic);
    if (severity < CXDiagnostic_Warning) return;
    const char *message = take_string(r->scratch, clang_getDiagnosticSpelling(diagnostic));
    const source_file whole = {.path = r->path};
    source_location at = read_location(r, clang_getDiagnosticLocation(diagnostic));
    if (!at.file) at.file = &whole;
    diag_report(r->diag, severity == CXDiagnostic_Warning ? DIAG_WARNING : DIAG_ERROR, at, "%s", message);
    report_notes(r, diagnostic);
    const char *help = severity == CXDiagnostic_Warning ? NULL : find_help(r, diagnostic, message);
    if (help) diag_report(r->diag, DIAG_HELP, (source_location){0}, "%s", help);
}

/* C takes a name that is not defined for 0 in an #if. Where both sides of == are such names, as in a test of
 * BYTE_ORDER without its header, the host compiler may well take the other branch. `last` is the place of the
 * previous such name, and becomes this one's. */
static void check_undefined_name(reader *r, CXDiagnostic diagnostic, CXSourceLocation *last) {
    const CXSourceLocation place = clang_getDiagnosticLocation(diagnostic);
    const char *first = source_text_at(r, *last), *second = source_text_at(r, place);
    const int length = (int)strcspn(first, " \t=!)\r\n");
    const char *sign = first + length + strspn(first + length, " \t()");
    const bool compares = strncmp(sign, "==", 2) == 0 || strncmp(sign, "!=", 2) == 0;
    if (compares && sign + 2 + strspn(sign + 2, " \t()") == second) {
        diag_report(r->diag, DIAG_ERROR, read_location(r, *last),
                    "neither '%.*s' nor what it is compared with is defined, so both count as 0", length,
                    first);
        diag_report(r->diag, DIAG_HELP, (source_location){0},
                    "define them, or test defined() first; the byte order is in __BYTE_ORDER__");
    }
    *last = place;
}

/* Null, or why the file cannot be read. clang would only say that parsing failed. */
static const char *read_error(reader *r) {
    if (file_read_at_most(r->scratch, r->path, (size_t)MAX_SOURCE_MEBIBYTES << 20, NULL)) return NULL;
    if (errno != EFBIG) return strerror(errno);
    return arena_printf(r->scratch, "it is longer than the limit of %d MiB", MAX_SOURCE_MEBIBYTES);
}

bool parse_file(reader *r) {
    const char *error = read_error(r);
    if (!error) r->translation = run_clang(r, NULL, false);
    if (!r->translation) {
        diag_report(r->diag, DIAG_ERROR, (source_location){0}, "cannot read %s: %s", r->path,
                    error ? error : "libclang failed");
        return false;
    }
    const uint32_t errors = r->diag->errors;
    CXSourceLocation undefined = clang_getNullLocation();
    for (unsigned i = 0, warnings = 0; i < clang_getNumDiagnostics(r->translation); i++) {
        CXDiagnostic diagnostic = clang_getDiagnostic(r->translation, i);
        if (strcmp(take_string(r->scratch, clang_getDiagnosticOption(diagnostic, NULL)), "-Wundef") == 0)
            check_undefined_name(r, diagnostic, &undefined);
        else if (clang_getDiagnosticSeverity(diagnostic) != CXDiagnostic_Warning || warnings++ < MAX_WARNINGS)
            report(r, diagnostic);
        clang_disposeDiagnostic(diagnostic);
    }
    return r->diag->errors == errors;
}

int parse_host_parameter_count(reader *r, const char *function) {
    if (!r->host_translation) r->host_translation = run_clang(r, NULL, true);
    if (!r->host_translation) return -1;
    const cursor_list declarations = cursor_children(r, clang_getTranslationUnitCursor(r->host_translation));
    for (uint32_t i = 0; i < declarations.count; i++)
        if (!strcmp(take_string(r->scratch, clang_getCursorSpelling(declarations.items[i])), function))
            return clang_Cursor_getNumArguments(declarations.items[i]);
    return -1;
}

static bool has_errors(CXTranslationUnit translation) {
    bool found = false;
    for (unsigned i = 0; i < clang_getNumDiagnostics(translation); i++) {
        CXDiagnostic diagnostic = clang_getDiagnostic(translation, i);
        found |= clang_getDiagnosticSeverity(diagnostic) >= CXDiagnostic_Error;
        clang_disposeDiagnostic(diagnostic);
    }
    return found;
}

/* The `| 0` makes a float an error. */
bool parse_constant(reader *r, const char *expression, int64_t *value) {
    const int64_t *known = map_get(&r->defaults, expression, strlen(expression));
    if (known) {
        *value = *known;
        return true;
    }
    const source_file *source = read_file(r, clang_getFile(r->translation, r->path));
    const char *chars =
        arena_printf(r->scratch, "%s\n\nconst long ek_constant_ = (%s) | 0;\n", source->chars, expression);
    struct CXUnsavedFile contents = {r->path, chars, strlen(chars)};
    CXTranslationUnit translation = run_clang(r, &contents, false);
    if (!translation) return false;
    const cursor_list declarations = cursor_children(r, clang_getTranslationUnitCursor(translation));
    const bool is_constant =
        !has_errors(translation) && cursor_integer(declarations.items[declarations.count - 1], value);
    clang_disposeTranslationUnit(translation);
    if (is_constant)
        map_put(&r->defaults, expression, strlen(expression), arena_copy(r->scratch, value, sizeof *value));
    return is_constant;
}
