/* One step of one pass, as a request to libekrt. */
#ifndef TOOLS_PATHS_MODEL_REQUEST_H
#define TOOLS_PATHS_MODEL_REQUEST_H

#include "tools/paths/model.h"

enum { STEP_MAX_ARGUMENTS = 64 };

typedef struct {
    ekrt_request request; /* its instance is null if the step's `when` does not hold */
    ekrt_argument arguments[STEP_MAX_ARGUMENTS];
    model_buffer *buffers[STEP_MAX_ARGUMENTS]; /* null for a scalar */
} step_request;

/* Evaluates the step's formulas, for the pass that the model's variables describe. */
bool step_request_make(model *m, const route_step *s, step_request *r);
/* Asks the device, and checks what it answers against the buffers. Notes what the step needs, and any remap.
 */
bool step_request_check(model *m, const route_step *s, const step_request *r);

#endif
