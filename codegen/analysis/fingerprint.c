/* A format's fingerprint: a hash of its sizes, its basis, the tables that decoding reads, and what it decodes
 * from a few fixed blocks. It does not depend on how `decode` is spelled, nor on the compiler's rules. */
#include "codegen/analysis/analysis.h"

#include <math.h>
#include <string.h>

enum { PROBES = 4 };

typedef struct {
    specialiser *s;
    const format_info *format;
    uint64_t hash, random;
} hasher;

/* FNV-1a */
static void mix(hasher *h, uint64_t bits) {
    for (int byte = 0; byte < 8; byte++)
        h->hash = (h->hash ^ (bits >> 8 * byte & 255)) * 0x100000001b3;
}

static value random_memory(hasher *h, uint32_t bytes) {
    uint8_t *data = arena_alloc(h->s->memory, bytes + 1);
    for (uint32_t i = 0; i < bytes; i++) {
        h->random = h->random * 6364136223846793005u + 1442695040888963407u;
        data[i] = (uint8_t)(h->random >> 56);
    }
    return object_address(h->s, object_for_root(h->s, ir_table(h->s->b, "block", data, bytes)));
}

static void mix_decoded_values(void *context) {
    hasher *h = context;
    const value params = random_memory(h, h->format->params_bytes);
    for (int probe = 0; probe < PROBES; probe++) {
        const value block = random_memory(h, h->format->bytes);
        for (uint32_t i = 0; i < h->format->stored; i++) {
            const ir_node *decoded = decode_value(h->s, h->format, block, i, params);
            mix(h, ir_is_const(decoded) && !isnan(ir_real_value(decoded)) ? decoded->bits : 0);
        }
    }
}

const char *format_fingerprint(program *p, const format_info *format) {
    arena memory = {0};
    diagnostics quiet = {.messages = {.memory = &memory}};
    hasher h = {specialiser_for_expressions(p, &memory), format, 0xcbf29ce484222325, 1};
    h.s->max_steps *= PROBES;
    h.s->diag = &quiet; /* a faulty decoder is reported by the kernels that call it */
    diag_try(&quiet, mix_decoded_values, &h);
    /* The constants that were reached are the descriptor and the tables of its basis and its decoder. */
    for (uint32_t i = 0; i < h.s->constants.count; i++) {
        const object *o = h.s->constants.items[i];
        for (uint32_t j = 0; !o->string && j < o->layout->leaves.count; j++) {
            const leaf *part = &o->layout->leaves.items[j];
            /* From this member on, a descriptor says nothing of what a block means. */
            if (part->type->kind == AST_POINTER && part->member && !strcmp(part->member, "encode_weighted"))
                break;
            if (o->cells[j].node && part->type->kind != AST_POINTER) mix(&h, o->cells[j].node->bits);
        }
    }
    arena_release(&memory);
    return arena_printf(p->memory, "%016llx", (unsigned long long)h.hash);
}
