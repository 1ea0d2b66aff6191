/* Reads a module's declarations. SPIR-V puts decorations before types, and types before their users, so one
 * pass is enough. The numbers are those of the SPIR-V specification, section 3. */
#include "reference/spirv.h"

#include <spirv/unified1/spirv.h>
#include <string.h>

enum { HEADER_WORDS = 5, LARGEST_BOUND = 0x3fffff };

/* What is known of one id. */
typedef struct {
    uint64_t decorations; /* a bit for each; SpvDecorationOffset stands for its members' */
    uint32_t bytes;       /* of a type or a constant; it saturates */
    uint32_t value;       /* of a constant; for a pointer type, its pointee */
    uint32_t set, number; /* its binding, spec id, stride or built-in: no id has two of them */
    uint32_t last_member, last_offset;
    uint32_t members, read_only_members, write_only_members;
} id_facts;

typedef struct {
    arena *memory;
    spirv_interface *interface;
    id_facts *ids;
    uint32_t bound;
    const uint32_t *operands; /* of the current instruction */
    uint32_t operand_count;
    uint32_t entry, size_ids[3];
} module_reader;

/* An operand that is missing, or an id out of range, reads as 0, which is no id. */
static uint32_t operand(const module_reader *r, uint32_t index) {
    return index < r->operand_count ? r->operands[index] : 0;
}

static id_facts *facts_of(const module_reader *r, uint32_t id) {
    return &r->ids[id < r->bound ? id : 0];
}

static id_facts *operand_facts(const module_reader *r, uint32_t index) {
    return facts_of(r, operand(r, index));
}

static bool has(const id_facts *facts, uint32_t decoration) {
    return facts->decorations >> decoration & 1;
}

static void decorate(const module_reader *r) {
    id_facts *target = operand_facts(r, 0);
    const uint32_t decoration = operand(r, 1);
    if (decoration <= SpvDecorationOffset) target->decorations |= UINT64_C(1) << decoration;
    if (decoration == SpvDecorationDescriptorSet) target->set = operand(r, 2);
    if (decoration == SpvDecorationBinding || decoration == SpvDecorationSpecId ||
        decoration == SpvDecorationArrayStride || decoration == SpvDecorationBuiltIn)
        target->number = operand(r, 2);
}

static void decorate_member(const module_reader *r) {
    id_facts *target = operand_facts(r, 0);
    target->read_only_members += operand(r, 2) == SpvDecorationNonWritable;
    target->write_only_members += operand(r, 2) == SpvDecorationNonReadable;
    if (operand(r, 2) != SpvDecorationOffset || operand(r, 3) < target->last_offset) return;
    target->decorations |= UINT64_C(1) << SpvDecorationOffset;
    target->last_member = operand(r, 1);
    target->last_offset = operand(r, 3);
}

static uint64_t struct_bytes(const module_reader *r, const id_facts *type) {
    if (has(type, SpvDecorationOffset))
        return (uint64_t)type->last_offset + operand_facts(r, 1 + type->last_member)->bytes;
    uint64_t sum = 0;
    for (uint32_t i = 1; i < r->operand_count; i++)
        sum += operand_facts(r, i)->bytes;
    return sum;
}

static void define_type(const module_reader *r, uint32_t opcode) {
    id_facts *type = operand_facts(r, 0);
    const uint64_t element = has(type, SpvDecorationArrayStride) ? type->number : operand_facts(r, 1)->bytes;
    uint64_t bytes;
    switch (opcode) {
    case SpvOpTypeBool: bytes = 4; break;
    case SpvOpTypeInt:
    case SpvOpTypeFloat: bytes = operand(r, 1) / 8; break;
    case SpvOpTypeArray: bytes = element * operand_facts(r, 2)->value; break;
    case SpvOpTypeStruct:
        type->members = r->operand_count - 1;
        bytes = struct_bytes(r, type);
        break;
    default: bytes = element * operand(r, 2);
    }
    type->bytes = bytes < UINT32_MAX ? (uint32_t)bytes : UINT32_MAX;
}

static void define_constant(const module_reader *r) {
    id_facts *constant = operand_facts(r, 1);
    constant->value = operand(r, 2);
    if (has(constant, SpvDecorationSpecId))
        LIST_PUSH(r->memory, r->interface->specs, {constant->number, operand_facts(r, 0)->bytes, false});
}

static void define_variable(const module_reader *r) {
    const id_facts *variable = operand_facts(r, 1), *type = facts_of(r, operand_facts(r, 0)->value);
    const uint32_t storage = operand(r, 2);
    if (storage == SpvStorageClassPushConstant) r->interface->push_bytes = type->bytes;
    if (storage == SpvStorageClassWorkgroup) r->interface->shared_bytes += type->bytes;
    if (!has(variable, SpvDecorationBinding)) return;
    LIST_PUSH(
        r->memory, r->interface->bindings,
        {.set = variable->set,
         .number = variable->number,
         .is_storage_buffer = type->members && (storage == SpvStorageClassStorageBuffer ||
                                                has(type, SpvDecorationBufferBlock)),
         .read_only = has(variable, SpvDecorationNonWritable) || type->read_only_members == type->members,
         .write_only = has(variable, SpvDecorationNonReadable) || type->write_only_members == type->members});
}

static void read_entry_point(module_reader *r) {
    if (r->entry || r->operand_count < 3 || operand(r, 0) != SpvExecutionModelGLCompute) return;
    r->entry = operand(r, 1);
    r->interface->entry =
        arena_printf(r->memory, "%.*s", (int)(4 * (r->operand_count - 2)), (const char *)(r->operands + 2));
}

/* All three ways to give the workgroup's size have it in the operands from 2 on. */
static void read_sizes(const module_reader *r, uint32_t sizes[3]) {
    for (uint32_t axis = 0; axis < 3; axis++)
        sizes[axis] = operand(r, 2 + axis);
}

static void read_instruction(module_reader *r, uint32_t opcode) {
    switch (opcode) {
    case SpvOpCapability: LIST_PUSH(r->memory, r->interface->capabilities, operand(r, 0)); break;
    case SpvOpEntryPoint: read_entry_point(r); break;
    case SpvOpExecutionMode:
    case SpvOpExecutionModeId:
        if (operand(r, 0) != r->entry) break;
        if (operand(r, 1) == SpvExecutionModeLocalSize) read_sizes(r, r->interface->workgroup);
        if (operand(r, 1) == SpvExecutionModeLocalSizeId) read_sizes(r, r->size_ids);
        break;
    case SpvOpDecorate: decorate(r); break;
    case SpvOpMemberDecorate: decorate_member(r); break;
    case SpvOpTypeBool:
    case SpvOpTypeInt:
    case SpvOpTypeFloat:
    case SpvOpTypeVector:
    case SpvOpTypeMatrix:
    case SpvOpTypeArray:
    case SpvOpTypeStruct: define_type(r, opcode); break;
    case SpvOpTypePointer: operand_facts(r, 0)->value = operand(r, 2); break;
    case SpvOpConstant:
    case SpvOpSpecConstantTrue:
    case SpvOpSpecConstantFalse:
    case SpvOpSpecConstant: define_constant(r); break;
    case SpvOpConstantComposite:
    case SpvOpSpecConstantComposite:
        if (has(operand_facts(r, 1), SpvDecorationBuiltIn) &&
            operand_facts(r, 1)->number == SpvBuiltInWorkgroupSize)
            read_sizes(r, r->size_ids);
        break;
    case SpvOpVariable: define_variable(r); break;
    default: break;
    }
}

static void resolve_workgroup(const module_reader *r) {
    if (!r->size_ids[0]) return;
    for (int axis = 0; axis < 3; axis++)
        r->interface->workgroup[axis] = facts_of(r, r->size_ids[axis])->value;
    const id_facts *lanes = facts_of(r, r->size_ids[0]);
    for (uint32_t i = 0; i < r->interface->specs.count && has(lanes, SpvDecorationSpecId); i++)
        r->interface->specs.items[i].is_lanes = r->interface->specs.items[i].id == lanes->number;
}

const char *spirv_read_interface(arena *memory, const void *bytes, size_t size, spirv_interface *interface) {
    const uint32_t *words = bytes;
    const size_t count = size / sizeof *words;
    if (count <= HEADER_WORDS || words[0] != SpvMagicNumber || words[3] > LARGEST_BOUND)
        return "it is not SPIR-V";
    *interface = (spirv_interface){.version = words[1]};
    module_reader r = {.memory = memory, .interface = interface, .bound = words[3]};
    r.ids = ARENA_ARRAY(memory, id_facts, r.bound + 1);
    uint32_t opcode = 0;
    for (size_t at = HEADER_WORDS, length; at < count; at += length) {
        length = words[at] >> 16;
        opcode = length && length <= count - at ? words[at] & UINT16_MAX : 0;
        if (!opcode) break;
        r.operands = words + at + 1;
        r.operand_count = (uint32_t)length - 1;
        read_instruction(&r, opcode);
    }
    if (size % sizeof *words || opcode != SpvOpFunctionEnd) return "its SPIR-V is cut short or damaged";
    if (!r.entry) return "it is not a compute shader";
    resolve_workgroup(&r);
    return NULL;
}
