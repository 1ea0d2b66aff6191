/* Shares a bundle's compilations among threads, then gathers the results in a fixed order. */
#include "emitters/binaries.h"

#include "emitters/tools.h"
#include "runtime/nvrtc.h"
#include "runtime/system.h"
#include "support/files.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_THREADS = 16, STACK_BYTES = 64 << 20 /* the shader compilers recurse deeply */ };

/* One of `kernel` and `native` is set. */
typedef struct {
    const bundle_kernel *kernel;
    const bundle_native *native;
    arena memory;
    tool_result result;
} job;

typedef struct {
    bundle *bundle;
    binaries_report *report;
    host_compiler compiler;
    bool lacks_compiler;
    matrix_compiler matrices;
    LIST(job) jobs;
    ekrt_lock lock; /* guards the rest */
    uint32_t started, finished;
    bool failed;
} build;

static tool_result run_job(build *work, job *j) {
    if (j->native)
        return host_compile_native(&j->memory, &work->compiler, work->bundle->program->library, j->native);
    switch (work->bundle->loading) {
    case LOADS_SPIRV:
        return j->kernel->matrices ? tool_matrix_spirv(&j->memory, &work->matrices, &j->kernel->source)
                                   : tool_spirv(&j->memory, &j->kernel->source);
    case LOADS_PTX: return tool_ptx(&j->memory, j->kernel);
    default: return host_compile_kernel(&j->memory, &work->compiler, &j->kernel->source);
    }
}

static void *worker(void *context) {
    build *work = context;
    ekrt_lock_take(&work->lock);
    while (work->started < work->jobs.count && !work->failed) {
        job *j = &work->jobs.items[work->started++];
        ekrt_lock_give(&work->lock);
        j->result = run_job(work, j);
        ekrt_lock_take(&work->lock);
        work->failed |= j->result.error != NULL;
        work->finished++;
        if (work->report->progress) work->report->progress(work->bundle, work->finished, work->jobs.count);
    }
    ekrt_lock_give(&work->lock);
    return NULL;
}

static void run_jobs(build *work) {
    ekrt_thread threads[MAX_THREADS];
    const uint32_t processors = ekrt_processor_count();
    uint32_t count = 0;
    while (count < MAX_THREADS && count < processors && count < work->jobs.count &&
           ekrt_thread_start(&threads[count], STACK_BYTES, worker, work))
        count++;
    if (!count) worker(work);
    while (count)
        ekrt_thread_join(threads[--count]);
}

static bool is_wanted(const build *work, const bundle_native *native) {
    if (work->lacks_compiler) return false;
    return work->report->purpose != BINARIES_TO_RUN || (native->format && native->format->has_defaults);
}

static bool has_matrix_spirv(const bundle *b) {
    return b->loading == LOADS_SPIRV && b->probe;
}

static void list_jobs(build *work) {
    const bundle *b = work->bundle;
    uint32_t version;
    const bool no_ptx = b->loading == LOADS_PTX && work->report->purpose != BINARIES_TO_RUN &&
                        ekrt_nvrtc_version(&version) != EKRT_OK;
    const bool no_matrices = has_matrix_spirv(b) && !work->matrices.found;
    if (no_matrices)
        work->report->note = "no SPIR-V was built for the matrix variants, so fast instances will run their "
                             "exact kernels. This shaderc is too old for GL_KHR_cooperative_matrix: put a "
                             "newer glslc on the PATH, or name one in EKGEN_GLSLC";
    if (no_ptx)
        work->report->note = arena_printf(
            b->memory, "no PTX was built, so the kernels will compile when first used: %s", ekrt_error());
    for (uint32_t i = 0; i < b->natives.count; i++)
        if (is_wanted(work, &b->natives.items[i]))
            LIST_PUSH(b->memory, work->jobs, {.native = &b->natives.items[i]});
    if (b->loading == LOADS_PTX && (no_ptx || work->report->purpose != BINARIES_TO_SHIP)) return;
    for (uint32_t i = 0; i < b->kernels.count; i++)
        if (b->kernels.items[i].binary && !(no_matrices && b->kernels.items[i].matrices))
            LIST_PUSH(b->memory, work->jobs, {.kernel = &b->kernels.items[i]});
}

/* Adds the result as the file `name`, unless that is null. */
static bool keep(build *work, const char *source, const char *name, tool_result result) {
    bundle *b = work->bundle;
    if (result.error)
        work->report->error = arena_printf(b->memory, "cannot compile %s:\n%s", source, result.error);
    else if (name)
        LIST_PUSH(b->memory, b->binaries,
                  {name, arena_copy(b->memory, result.bytes, result.length), result.length});
    return !result.error;
}

static bool keep_job(build *work, const job *j) {
    bundle *b = work->bundle;
    if (j->kernel)
        return keep(work, j->kernel->source.name, b->loading == LOADS_LIBRARY ? NULL : j->kernel->binary,
                    j->result);
    if (!keep(work, j->native->path, j->native->binary, j->result)) return false;
    const format_info *format = j->native->format;
    return !format || !format->has_defaults ||
           keep(work, j->native->path, bundle_defaults_name(b->memory, format),
                host_default_params(b->memory, &work->compiler, b->program->library, j->native));
}

/* Jobs start in order, so a failure comes before any job that never ran. */
static bool gather(build *work) {
    bundle *b = work->bundle;
    for (uint32_t i = 0; i < work->jobs.count; i++)
        if (!keep_job(work, &work->jobs.items[i])) return false;
    if (b->loading != LOADS_LIBRARY || !b->kernels.count) return true;
    const char *library = b->kernels.items[0].binary;
    return keep(work, library, library, host_link_kernels(b->memory, &work->compiler, b));
}

static bool build_all(build *work) {
    const bundle *b = work->bundle;
    if (has_matrix_spirv(b)) {
        work->matrices.directory = work->compiler.directory;
        work->report->error =
            matrix_compiler_find(b->memory, &work->matrices, &b->kernels.items[b->kernels.count - 1].source);
        if (work->report->error) return false;
    }
    list_jobs(work);
    run_jobs(work);
    return gather(work);
}

bool binaries_build(bundle *b, binaries_report *report) {
    build work = {.bundle = b, .report = report, .compiler.lock = EKRT_LOCK_INIT, .lock = EKRT_LOCK_INIT};
    bool needs_compiler = b->loading == LOADS_LIBRARY && b->kernels.count;
    for (uint32_t i = 0; i < b->natives.count; i++)
        needs_compiler |= is_wanted(&work, &b->natives.items[i]);
    if (needs_compiler) {
        report->error = host_compiler_find(b->memory, &work.compiler);
        const char *chosen = getenv("CC");
        work.lacks_compiler = report->error && b->loading != LOADS_LIBRARY &&
                              report->purpose == BINARIES_TO_SHIP && !(chosen && *chosen);
        if (report->error && !work.lacks_compiler) return false;
        if (report->error)
            report->note = "there is no C compiler, so the bundle lacks its formats' native builds, which "
                           "`verify --bundle` needs, "
                           "and their default parameters, which a call must then pass";
        report->error = NULL;
    }
    work.compiler.directory = directory_temporary(b->memory);
    if (!work.compiler.directory) {
        report->error = arena_printf(b->memory, "cannot create a temporary directory: %s", strerror(errno));
        return false;
    }
    const bool good = build_all(&work);
    for (uint32_t i = 0; i < work.jobs.count; i++)
        arena_release(&work.jobs.items[i].memory);
    directory_remove(work.compiler.directory);
    return good;
}
