/* See mock_metal.h. Every object is the same struct, and answers every message. */
#include "tests/runtime/mock_metal.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { POOL_OBJECTS = 64, STATUS_COMPLETED = 4, STATUS_ERROR = 5, TYPE_UINT = 33, SCOPE_BUFFERS = 1 };

typedef struct {
    unsigned references;
    char *contents; /* of a buffer or a string */
    mock_dispatch state;
    uintptr_t status;
    bool committed;
} object;

typedef struct {
    uintptr_t axes[3];
} size3;

/* On x86-64 this is returned where callers look for a word, and where they look for a double. */
typedef struct {
    uintptr_t word;
    double real;
} answer;

mock_metal_state mock_metal;

static object *pooled[POOL_OBJECTS];
static uintptr_t pooled_count;

static uintptr_t misuse(const char *what) {
    fprintf(stderr, "misuse of Metal: %s\n", what);
    mock_metal.misuses++;
    return 0;
}

/* ---- Ownership */

static object *create(const char *chars, size_t bytes) {
    object *made = calloc(1, sizeof *made);
    *made = (object){.references = 1,
                     .contents = chars ? strdup(chars) : aligned_alloc(256, bytes / 256 * 256 + 256)};
    mock_metal.live++;
    return made;
}

static void release(object *o) {
    if (--o->references) return;
    mock_metal.live--;
    free(o->contents);
    free(o);
}

static object *autorelease(object *o) {
    if (!mock_metal.open_pools || pooled_count == POOL_OBJECTS)
        misuse("there is no autorelease pool");
    else if (o)
        pooled[pooled_count++] = o;
    return o;
}

/* A copy of `from`'s state, unless this object is the one to fail. */
static object *try_to_create(const object *from, size_t bytes, object **error) {
    if (++mock_metal.made == mock_metal.failing_object) {
        if (error) *error = autorelease(create("the mock refuses", 0));
        return NULL;
    }
    object *made = create(NULL, bytes);
    if (from) made->state = from->state;
    return made;
}

uintptr_t objc_autoreleasePoolPush(void) {
    mock_metal.open_pools++;
    return pooled_count;
}

void objc_autoreleasePoolPop(uintptr_t start) {
    mock_metal.open_pools--;
    while (pooled_count > start)
        release(pooled[--pooled_count]);
}

const char *sel_registerName(const char *name) {
    return name;
}

object *objc_getClass(const char *name) {
    static object any_class;
    return strstr("NSString MTLCompileOptions MTLFunctionConstantValues MTLComputePipelineDescriptor", name)
               ? &any_class
               : NULL;
}

object *MTLCreateSystemDefaultDevice(void) {
    return create(NULL, 0);
}

object *MTLCopyAllDevices(void) {
    return create(NULL, 0);
}

/* ---- Messages */

#define IS(name) (strcmp(selector, name) == 0)

/* An argument is a number or a pointer. */
typedef union {
    uintptr_t number;
    object *object, **error;
    const char *chars;
} argument;

static object *make(object *self, const char *selector, const argument *a, bool *known) {
    *known = true;
    if (IS("new")) return create(NULL, 0);
    if (IS("retain")) return self->references++, self;
    if (IS("autorelease")) return autorelease(self);
    if (IS("stringWithUTF8String:")) return autorelease(create(a[0].chars, 0));
    if (IS("name")) return autorelease(create("Mock GPU", 0));
    if (IS("error")) return autorelease(create("the mock's page fault", 0));
    if (IS("localizedDescription")) return self;
    if (IS("objectAtIndex:")) return self;
    if (IS("newCommandQueue")) return try_to_create(NULL, 0, NULL);
    if (IS("newBufferWithLength:options:")) return try_to_create(NULL, a[0].number, NULL);
    if (IS("commandBuffer") || IS("computeCommandEncoder")) return autorelease(try_to_create(NULL, 0, NULL));
    if (IS("newLibraryWithSource:options:error:")) return try_to_create(NULL, 0, a[2].error);
    if (IS("newComputePipelineStateWithDescriptor:options:reflection:error:"))
        return try_to_create(a[0].object, 0, a[3].error);
    *known = IS("newFunctionWithName:constantValues:error:");
    object *function = *known ? try_to_create(a[1].object, 0, a[2].error) : NULL;
    if (function)
        snprintf(function->state.function, sizeof function->state.function, "%s", a[0].object->contents);
    return function;
}

static uintptr_t change(object *self, const char *selector, const argument *a) {
    mock_dispatch *state = &self->state;
    if (IS("release")) {
        release(self);
    } else if (IS("setConstantValue:type:atIndex:") && a[1].number == TYPE_UINT) {
        memcpy(&state->constants[a[2].number], a[0].chars, sizeof(uint32_t));
    } else if (IS("setComputeFunction:") || IS("setComputePipelineState:")) {
        *state = a[0].object->state;
    } else if (IS("setBuffer:offset:atIndex:") && a[0].object && a[1].number % 16 == 0) {
        state->buffers[a[2].number] = a[0].object->contents + a[1].number;
    } else if (IS("setBytes:length:atIndex:") && a[1].number <= sizeof state->inline_words) {
        memcpy(state->inline_words, a[0].chars, a[1].number);
        state->inline_slot = (uint32_t)a[2].number;
    } else if (IS("setThreadgroupMemoryLength:atIndex:") && a[0].number % 16 == 0) {
        state->shared_bytes = a[0].number;
    } else if (IS("memoryBarrierWithScope:") && mock_metal.concurrent && a[0].number == SCOPE_BUFFERS) {
        mock_metal.barriers++;
    } else if (IS("commit")) {
        self->committed = true;
    } else if (IS("waitUntilCompleted") && self->committed) {
        self->status = mock_metal.failing_commands ? STATUS_ERROR : STATUS_COMPLETED;
    } else if (!IS("endEncoding") && !IS("setFastMathEnabled:") && !IS("setMaxTotalThreadsPerThreadgroup:")) {
        return misuse(selector);
    }
    return 0;
}

static uintptr_t respond(object *self, const char *selector, const argument *a) {
    bool known = false;
    const object *made = make(self, selector, a, &known);
    if (known) return (uintptr_t)made;
    if (IS("contents") || IS("UTF8String")) return (uintptr_t)self->contents;
    /* A BOOL leaves rubbish in the rest of its register. */
    if (IS("supportsFamily:"))
        return 0xab00 | (a[0].number / 1000 == mock_metal.family / 1000 && a[0].number <= mock_metal.family);
    if (IS("count") || IS("hasUnifiedMemory")) return 1;
    if (IS("storageMode")) return 0;
    if (IS("status")) return self->status;
    if (IS("dispatchType")) return mock_metal.concurrent;
    if (IS("maxThreadgroupMemoryLength")) return 32768;
    if (IS("maxBufferLength")) return 1 << 30;
    if (IS("maxTotalThreadsPerThreadgroup")) return mock_metal.pipeline_lanes;
    if (IS("threadExecutionWidth")) return mock_metal.simd_width;
    return change(self, selector, a);
}

answer objc_msgSend(object *self, const char *selector, ...) {
    if (!self) return (answer){0};
    if (IS("GPUStartTime") || IS("GPUEndTime")) return (answer){.real = IS("GPUEndTime") ? 8.25 : 8};
    answer result = {0};
    va_list list;
    va_start(list, selector);
    if (IS("dispatchThreadgroups:threadsPerThreadgroup:")) {
        const size3 groups = va_arg(list, size3), lanes = va_arg(list, size3);
        memcpy(self->state.groups, groups.axes, sizeof groups);
        memcpy(self->state.lanes, lanes.axes, sizeof lanes);
        self->state.barriers_before = mock_metal.barriers;
        mock_metal.dispatches[mock_metal.dispatch_count++ % MOCK_DISPATCHES] = self->state;
    } else {
        argument arguments[4] = {0};
        size_t count = 0;
        for (const char *colon = strchr(selector, ':'); colon; colon = strchr(colon + 1, ':'))
            arguments[count++].number = va_arg(list, uintptr_t);
        result.word = respond(self, selector, arguments);
    }
    va_end(list);
    return result;
}
