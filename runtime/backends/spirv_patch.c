/* Inserts instructions into a SPIR-V module, each in the section that the specification gives it. */
#include "runtime/backends/spirv_patch.h"

#include "runtime/error.h"

#include <spirv/unified1/spirv.h>
#include <stdlib.h>
#include <string.h>

enum { VERSION_WORD = 1, BOUND_WORD = 3, HEADER_WORDS = 5, ROOM_WORDS = 256 };
/* From here on, an entry point lists its buffers. */
enum { VERSION_1_4 = 0x10400 };

typedef struct {
    uint32_t *words;
    size_t count;
    size_t at; /* where the next instruction goes */
} module;

static uint32_t opcode_at(const module *m, size_t at) {
    return m->words[at] & UINT16_MAX;
}

static size_t length_at(const module *m, size_t at) {
    return m->words[at] >> 16;
}

#define EACH_INSTRUCTION(m, at) for (size_t at = HEADER_WORDS; (at) < (m)->count; (at) += length_at(m, at))

bool ekrt_spirv_is_whole(const ekrt_blob *code) {
    const module m = {(void *)code->bytes, code->size / 4, 0};
    if (code->size % 4 || m.count <= HEADER_WORDS || m.words[0] != SpvMagicNumber) return false;
    size_t at = HEADER_WORDS, last = at;
    for (; at < m.count && length_at(&m, at); at += length_at(&m, at))
        last = at;
    return at == m.count && opcode_at(&m, last) == SpvOpFunctionEnd;
}

/* Any number will do for `wanted`'s zeros. Returns the place of the first match, or 0. */
static size_t find_words(const module *m, const uint32_t *wanted, size_t count) {
    EACH_INSTRUCTION(m, at) {
        bool matches = opcode_at(m, at) == wanted[0] && length_at(m, at) >= count;
        for (size_t i = 1; matches && i < count; i++)
            matches = !wanted[i] || m->words[at + i] == wanted[i];
        if (matches) return at;
    }
    return 0;
}

static void insert_words(module *m, const uint32_t *words, size_t count) {
    memmove(m->words + m->at + count, m->words + m->at, (m->count - m->at) * sizeof *words);
    memcpy(m->words + m->at, words, count * sizeof *words);
    m->at += count;
    m->count += count;
}

static void insert_instruction(module *m, const uint32_t *words, size_t count) {
    insert_words(m, words, count);
    m->words[m->at - count] |= (uint32_t)count << 16;
}

#define WORDS(...) (const uint32_t[]){__VA_ARGS__}, sizeof((const uint32_t[]){__VA_ARGS__}) / sizeof(uint32_t)
#define FIND(m, ...) find_words(m, WORDS(__VA_ARGS__))
#define INSERT(m, ...) insert_instruction(m, WORDS(__VA_ARGS__))

/* Makes room, and finds the entry point's function. */
static ekrt_status open_module(ekrt_blob *code, module *m, uint32_t *entry) {
    char *grown = realloc(code->bytes, code->size + ROOM_WORDS * sizeof(uint32_t));
    if (!grown) return EKRT_NO_MEMORY();
    code->bytes = grown;
    *m = (module){(void *)grown, code->size / 4, 0};
    const size_t declared = FIND(m, SpvOpEntryPoint, 0, 0);
    *entry = declared ? m->words[declared + 2] : 0;
    if (*entry && FIND(m, SpvOpFunction, 0, *entry, 0, 0) && FIND(m, SpvOpMemoryModel) &&
        FIND(m, SpvOpTypeVoid))
        return EKRT_OK;
    return EKRT_FAIL(EKRT_BAD_BUNDLE, "its SPIR-V has no entry point");
}

ekrt_status ekrt_spirv_keep_half_subnormals(ekrt_blob *code) {
    module m;
    uint32_t entry = 0, extension[7] = {SpvOpExtension};
    EKRT_TRY(open_module(code, &m, &entry));
    if (FIND(&m, SpvOpExecutionMode, entry, SpvExecutionModeDenormPreserve)) return EKRT_OK;
    m.at = FIND(&m, SpvOpEntryPoint);
    m.at += length_at(&m, m.at);
    INSERT(&m, SpvOpExecutionMode, entry, SpvExecutionModeDenormPreserve, 16);
    m.at = HEADER_WORDS;
    while (opcode_at(&m, m.at) == SpvOpCapability)
        m.at += length_at(&m, m.at);
    INSERT(&m, SpvOpCapability, SpvCapabilityDenormPreserve);
    memcpy(extension + 1, "SPV_KHR_float_controls", sizeof "SPV_KHR_float_controls");
    insert_instruction(&m, extension, EKRT_COUNT(extension));
    code->size = m.count * sizeof(uint32_t);
    return EKRT_OK;
}

ekrt_status ekrt_spirv_extend_modes(ekrt_blob *code, spirv_tied_widths tied) {
    module m;
    uint32_t entry = 0;
    EKRT_TRY(open_module(code, &m, &entry));
    const uint32_t modes[][2] = {{SpvExecutionModeDenormPreserve, tied.denormals},
                                 {SpvExecutionModeRoundingModeRTE, tied.rounding}};
    for (size_t i = 0; i < EKRT_COUNT(modes); i++) {
        m.at = FIND(&m, SpvOpExecutionMode, entry, modes[i][0], 16);
        for (uint32_t width = 32; m.at && width <= 64; width *= 2)
            if ((modes[i][1] & width) && !FIND(&m, SpvOpExecutionMode, entry, modes[i][0], width))
                INSERT(&m, SpvOpExecutionMode, entry, modes[i][0], width);
    }
    code->size = m.count * sizeof(uint32_t);
    return EKRT_OK;
}

/* ---- The loop guard */

static uint32_t new_id(module *m) {
    return m->words[BOUND_WORD]++;
}

typedef struct {
    uint32_t word, truth, word_pointer, numbers[3], buffer;
} guard_ids;

/* A module may declare each scalar type only once. */
static uint32_t scalar_type(module *m, bool is_word) {
    EACH_INSTRUCTION(m, at) {
        const uint32_t *type = m->words + at;
        if (is_word ? type[0] == (4 << 16 | SpvOpTypeInt) && type[2] == 32 && !type[3]
                    : type[0] == (2 << 16 | SpvOpTypeBool))
            return type[1];
    }
    const uint32_t id = new_id(m);
    if (is_word)
        INSERT(m, SpvOpTypeInt, id, 32, 0);
    else
        INSERT(m, SpvOpTypeBool, id);
    return id;
}

static guard_ids declare_guard(module *m) {
    const uint32_t block = new_id(m), block_pointer = new_id(m);
    guard_ids ids = {.word_pointer = new_id(m), .buffer = new_id(m)};
    m->at = HEADER_WORDS;
    while (opcode_at(m, m->at) < SpvOpTypeVoid || opcode_at(m, m->at) > SpvOpConstant)
        m->at += length_at(m, m->at);
    INSERT(m, SpvOpDecorate, block, SpvDecorationBlock);
    INSERT(m, SpvOpMemberDecorate, block, 0, SpvDecorationOffset, 0);
    INSERT(m, SpvOpMemberDecorate, block, 1, SpvDecorationOffset, sizeof(uint32_t));
    INSERT(m, SpvOpDecorate, ids.buffer, SpvDecorationDescriptorSet, 1);
    INSERT(m, SpvOpDecorate, ids.buffer, SpvDecorationBinding, 0);
    m->at = FIND(m, SpvOpFunction);
    ids.word = scalar_type(m, true);
    ids.truth = scalar_type(m, false);
    for (uint32_t i = 0; i < EKRT_COUNT(ids.numbers); i++) {
        ids.numbers[i] = new_id(m);
        INSERT(m, SpvOpConstant, ids.word, ids.numbers[i], i);
    }
    INSERT(m, SpvOpTypeStruct, block, ids.word, ids.word);
    INSERT(m, SpvOpTypePointer, block_pointer, SpvStorageClassStorageBuffer, block);
    INSERT(m, SpvOpTypePointer, ids.word_pointer, SpvStorageClassStorageBuffer, ids.word);
    INSERT(m, SpvOpVariable, block_pointer, ids.buffer, SpvStorageClassStorageBuffer);
    return ids;
}

/* kernel(); for (done = 0; done < trips; done++) continue; if (done != 2) stopped = 1; */
static uint32_t define_guard(module *m, const guard_ids *ids, uint32_t kernel) {
    enum {
        SELF,
        START,
        CALL,
        TRIPS_AT,
        TRIPS,
        LOOP,
        DONE,
        MORE,
        STEP,
        NEXT,
        AFTER,
        WHOLE,
        REPORT,
        STOPPED_AT,
        END,
        IDS
    };
    uint32_t id[IDS];
    for (uint32_t i = 0; i < IDS; i++)
        id[i] = new_id(m);
    const uint32_t *header = m->words + FIND(m, SpvOpFunction, 0, kernel, 0, 0), nothing = header[1],
                   type = header[4];
    m->at = m->count;
    INSERT(m, SpvOpFunction, nothing, id[SELF], 0, type);
    INSERT(m, SpvOpLabel, id[START]);
    INSERT(m, SpvOpFunctionCall, nothing, id[CALL], kernel);
    INSERT(m, SpvOpAccessChain, ids->word_pointer, id[TRIPS_AT], ids->buffer, ids->numbers[0]);
    INSERT(m, SpvOpLoad, ids->word, id[TRIPS], id[TRIPS_AT]);
    INSERT(m, SpvOpBranch, id[LOOP]);
    INSERT(m, SpvOpLabel, id[LOOP]);
    INSERT(m, SpvOpPhi, ids->word, id[DONE], ids->numbers[0], id[START], id[NEXT], id[STEP]);
    INSERT(m, SpvOpULessThan, ids->truth, id[MORE], id[DONE], id[TRIPS]);
    INSERT(m, SpvOpLoopMerge, id[AFTER], id[STEP], 0);
    INSERT(m, SpvOpBranchConditional, id[MORE], id[STEP], id[AFTER]);
    INSERT(m, SpvOpLabel, id[STEP]);
    INSERT(m, SpvOpIAdd, ids->word, id[NEXT], id[DONE], ids->numbers[1]);
    INSERT(m, SpvOpBranch, id[LOOP]);
    INSERT(m, SpvOpLabel, id[AFTER]);
    INSERT(m, SpvOpIEqual, ids->truth, id[WHOLE], id[DONE], ids->numbers[2]);
    INSERT(m, SpvOpSelectionMerge, id[END], 0);
    INSERT(m, SpvOpBranchConditional, id[WHOLE], id[END], id[REPORT]);
    INSERT(m, SpvOpLabel, id[REPORT]);
    INSERT(m, SpvOpAccessChain, ids->word_pointer, id[STOPPED_AT], ids->buffer, ids->numbers[1]);
    INSERT(m, SpvOpStore, id[STOPPED_AT], ids->numbers[1]);
    INSERT(m, SpvOpBranch, id[END]);
    INSERT(m, SpvOpLabel, id[END]);
    INSERT(m, SpvOpReturn);
    INSERT(m, SpvOpFunctionEnd);
    return id[SELF];
}

ekrt_status ekrt_spirv_guard_loops(ekrt_blob *code) {
    module m;
    uint32_t kernel = 0;
    EKRT_TRY(open_module(code, &m, &kernel));
    const guard_ids ids = declare_guard(&m);
    const uint32_t guard = define_guard(&m, &ids, kernel);
    EACH_INSTRUCTION(&m, at) {
        const uint32_t opcode = opcode_at(&m, at);
        if (opcode == SpvOpExecutionMode || opcode == SpvOpExecutionModeId) m.words[at + 1] = guard;
    }
    const size_t entry = FIND(&m, SpvOpEntryPoint, 0, 0);
    m.words[entry + 2] = guard;
    if (m.words[VERSION_WORD] >= VERSION_1_4) {
        m.at = entry + length_at(&m, entry);
        insert_words(&m, &ids.buffer, 1);
        m.words[entry] += 1 << 16;
    }
    code->size = m.count * sizeof(uint32_t);
    return EKRT_OK;
}
