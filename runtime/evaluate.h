/* The values of a plan's nodes for one request on one device. */
#ifndef RUNTIME_EVALUATE_H
#define RUNTIME_EVALUATE_H

#include "runtime/error.h"
#include "runtime/manifest.h"

typedef struct {
    const manifest_instance *instance;
    const ekrt_argument *const *given; /* for each of the instance's arguments; null if it was left out */
    const ekrt_argument *tunings;      /* the first entry of kind EKRT_TUNING with a tunable's key sets it */
    size_t tuning_count;
    const ekrt_device_info *device;
} ekrt_plan_inputs;

typedef struct {
    int64_t number;
    const manifest_node *poison; /* the node where the poison arose, or null */
} ekrt_value;

/* `values` has room for each of the variant's nodes. */
void ekrt_evaluate(const manifest_variant *variant, const ekrt_plan_inputs *inputs, ekrt_value *values);

/* Appends what went wrong at a value's `poison`. */
void ekrt_explain_poison(char *message, size_t capacity, const manifest_node *poison,
                         const manifest_instance *instance, const ekrt_value *values);

#endif
