/* An interpreter for the text of a kernel's asm statements, so that a mistake in that text shows too. It
 * takes instructions with guards, labels and branches, and registers declared by name. */
#include "ptx.h"

#include <ctype.h>
#include <fnmatch.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_OPERANDS = 140, MAX_SLOTS = 174, MAX_STATEMENTS = 24, MAX_WORD = 112, MAX_PROGRAMS = 256 };
enum { UNGUARDED = -1 };

typedef struct {
    const ptx_instruction *instruction; /* null for a branch, whose operand is its label */
    uint8_t slots[PTX_MAX_VALUES], count, results;
    int guard;
    bool negated;
} statement;

/* Slots hold the asm statement's operands, and after them whatever else its text names: a register, a number,
 * or a label, whose value is the index of its statement. */
typedef struct {
    const char *text;
    char names[MAX_SLOTS][MAX_WORD];
    uint64_t initial[MAX_SLOTS];
    uint32_t slot_count, statement_count;
    statement statements[MAX_STATEMENTS];
} program;

/* ---- Reading */

typedef struct {
    program *into;
    const char *at;
} parser;

static _Noreturn void refuse(const parser *p, const char *what, const char *detail) {
    fault("the emulator cannot run the PTX \"%s\": %s%s", p->into->text, what, detail);
}

static bool take(parser *p, char symbol) {
    while (isspace((unsigned char)*p->at))
        p->at++;
    if (*p->at != symbol) return false;
    p->at += symbol != '\0';
    return true;
}

static void take_word(parser *p, char word[MAX_WORD]) {
    take(p, '\0');
    size_t length = 0;
    for (const char *at = p->at; length < MAX_WORD - 1; length++) {
        const bool scope = at[length] == ':' && (at[length + 1] == ':' || (length && at[length - 1] == ':'));
        if (!at[length] || !(scope || isalnum((unsigned char)at[length]) || strchr("._%$-", at[length])))
            break;
        word[length] = at[length];
    }
    if (!length) refuse(p, "it expected a word at ", p->at);
    word[length] = '\0';
    p->at += length;
}

static uint8_t slot_named(parser *p, const char *word) {
    program *code = p->into;
    if (word[0] == '%' && isdigit((unsigned char)word[1])) {
        const unsigned long operand = strtoul(word + 1, NULL, 10);
        if (operand >= MAX_OPERANDS) refuse(p, "there is no operand ", word);
        return (uint8_t)operand;
    }
    if (word[0] == '%') refuse(p, "it does not know the register ", word);
    for (uint32_t slot = MAX_OPERANDS; slot < code->slot_count; slot++)
        if (!strcmp(code->names[slot], word)) return (uint8_t)slot;
    if (code->slot_count == MAX_SLOTS) refuse(p, "it has too many names", "");
    const bool is_float = word[0] == '0' && tolower((unsigned char)word[1]) == 'f';
    memcpy(code->names[code->slot_count], word, strlen(word) + 1);
    code->initial[code->slot_count] = is_float ? strtoull(word + 2, NULL, 16) : strtoull(word, NULL, 0);
    return (uint8_t)code->slot_count++;
}

static uint8_t take_slot(parser *p) {
    char word[MAX_WORD];
    take_word(p, word);
    return slot_named(p, word);
}

static void add_value(parser *p, statement *s, uint8_t slot) {
    if (s->count == PTX_MAX_VALUES) refuse(p, "an instruction has too many operands", "");
    s->slots[s->count++] = slot;
}

/* Returns the operand's character in a shape. */
static char take_operand(parser *p, statement *s) {
    const uint8_t before = s->count;
    const bool is_address = take(p, '['), is_vector = !is_address && take(p, '{');
    do
        add_value(p, s, take_slot(p));
    while (take(p, is_vector ? ',' : '|'));
    if (is_address) add_value(p, s, take(p, '+') ? take_slot(p) : slot_named(p, "0"));
    if ((is_address && !take(p, ']')) || (is_vector && !take(p, '}')))
        refuse(p, "a bracket is open at ", p->at);
    if (!before) s->results = s->count;
    return (char)(is_address ? 'a' : s->count - before > 9 ? '+' : '0' + s->count - before);
}

static const ptx_instruction *find_instruction(const parser *p, const char *name, const char *shape) {
    static const ptx_instruction *const tables[] = {ptx_arithmetic, ptx_copies, ptx_warpgroups};
    for (size_t i = 0; i < COUNT_OF(tables); i++)
        for (const ptx_instruction *each = tables[i]; each->name; each++)
            if (fnmatch(each->shape, shape, 0) == 0 && fnmatch(each->name, name, 0) == 0) return each;
    refuse(p, "with these operands, it does not know ", name);
}

static void take_statement(parser *p) {
    statement s = {.guard = UNGUARDED};
    if (take(p, '@')) {
        s.negated = take(p, '!');
        s.guard = take_slot(p);
    }
    char name[MAX_WORD], shape[PTX_MAX_VALUES + 2] = "";
    take_word(p, name);
    if (take(p, ':')) {
        p->into->initial[slot_named(p, name)] = p->into->statement_count;
        return;
    }
    if (!strcmp(name, ".reg")) {
        p->at += strcspn(p->at, ";");
        return;
    }
    for (size_t i = 0; !take(p, ';'); i++) {
        if (i && !take(p, ',')) refuse(p, "it expected a comma at ", p->at);
        shape[i] = take_operand(p, &s);
    }
    if (fnmatch("bra*", name, 0) != 0) s.instruction = find_instruction(p, name, shape);
    if (s.instruction && s.instruction->results != PTX_FIRST_OPERAND)
        s.results = (uint8_t)s.instruction->results;
    if (p->into->statement_count == MAX_STATEMENTS) refuse(p, "it has too many instructions", "");
    p->into->statements[p->into->statement_count++] = s;
}

/* By the address of their text, which is a literal. */
static program *known[MAX_PROGRAMS];

void ptx_forget(void) {
    for (size_t i = 0; i < MAX_PROGRAMS; i++) {
        free(known[i]);
        known[i] = NULL;
    }
}

static const program *program_of(const char *text) {
    size_t place = (uintptr_t)text / 32 % MAX_PROGRAMS;
    for (size_t tries = 0; known[place]; place = (place + 1) % MAX_PROGRAMS) {
        if (known[place]->text == text) return known[place];
        if (++tries == MAX_PROGRAMS) fault("the kernel has over %d asm statements", MAX_PROGRAMS);
    }
    parser p = {known[place] = calloc(1, sizeof(program)), text};
    if (!p.into) fault("out of memory");
    p.into->text = text;
    p.into->slot_count = MAX_OPERANDS;
    while (!take(&p, '\0'))
        if (!take(&p, '{') && !take(&p, '}') && !take(&p, ';')) take_statement(&p);
    return p.into;
}

/* ---- Running */

static void execute(const program *code, uint64_t *slots, int line) {
    for (uint32_t slot = MAX_OPERANDS; slot < code->slot_count; slot++)
        slots[slot] = code->initial[slot];
    for (uint64_t next = 0; next < code->statement_count;) {
        const statement *s = &code->statements[next++];
        if (s->guard != UNGUARDED && (slots[s->guard] != 0) == s->negated) continue;
        if (!s->instruction) {
            next = slots[s->slots[0]];
            continue;
        }
        ptx_step step;
        step.line = line;
        step.count = s->count;
        for (uint32_t i = 0; i < s->count; i++)
            step.values[i] = slots[s->slots[i]];
        s->instruction->run(&step);
        for (uint32_t i = 0; i < s->results; i++)
            slots[s->slots[i]] = step.values[i];
    }
}

/* Both of these serve little-endian hosts, and avoid memcpy, which the sanitizer makes slow. */
static uint64_t load_operand(const void *from, char type) {
    uint64_t value = 0;
    if (type == 'l')
        __builtin_memcpy(&value, from, sizeof(uint64_t));
    else if (type == 'h')
        __builtin_memcpy(&value, from, sizeof(uint16_t));
    else
        __builtin_memcpy(&value, from, sizeof(uint32_t));
    return value;
}

static void store_operand(void *to, char type, uint64_t value) {
    if (type == 'l')
        __builtin_memcpy(to, &value, sizeof(uint64_t));
    else if (type == 'h')
        __builtin_memcpy(to, &value, sizeof(uint16_t));
    else
        __builtin_memcpy(to, &value, sizeof(uint32_t));
}

static uint64_t take_input(va_list *arguments, char type) {
    if (type == 'l') return va_arg(*arguments, uint64_t);
    if (type != 'f') return va_arg(*arguments, uint32_t);
    const float value = (float)va_arg(*arguments, double);
    return load_operand(&value, type);
}

void ek_ptx(const char *text, int line, ...) {
    uint64_t slots[MAX_SLOTS];
    void *outputs[MAX_OPERANDS];
    char types[MAX_OPERANDS];
    uint32_t output_count = 0;
    va_list arguments;
    va_start(arguments, line);
    const char *constraint = va_arg(arguments, const char *);
    for (uint32_t i = 0; constraint && i < MAX_OPERANDS; i++, constraint = va_arg(arguments, const char *)) {
        if (constraint[0] != '=' && constraint[0] != '+') {
            slots[i] = take_input(&arguments, constraint[0]);
            continue;
        }
        /* Outputs come first. */
        outputs[output_count] = va_arg(arguments, void *);
        types[output_count++] = constraint[1];
        slots[i] = constraint[0] == '+' ? load_operand(outputs[i], types[i]) : UINT64_MAX;
    }
    va_end(arguments);
    execute(program_of(text), slots, line);
    for (uint32_t i = 0; i < output_count; i++)
        store_operand(outputs[i], types[i], slots[i]);
}
