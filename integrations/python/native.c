/* ekgen._native: libekgen and libekrt for Python. Arrays arrive as addresses and sizes, so it knows neither
 * NumPy nor PyTorch. ekgen/_native.pyi describes its functions. */
#define Py_LIMITED_API 0x030a0000
#include <Python.h>

#include <ekgen.h>
#include <ekrt.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_FILES = 256, MOST_ARGUMENTS = 64, KEPT_CALLS = 256 };

static PyObject *error_type, *compile_error_type;

static PyObject *raise_status(ekrt_status status) {
    const bool is_callers = status == EKRT_BAD_ARGUMENT || status == EKRT_UNSUPPORTED;
    return PyErr_Format(is_callers                     ? PyExc_ValueError
                        : status == EKRT_OUT_OF_MEMORY ? PyExc_MemoryError
                                                       : error_type,
                        "%s", ekrt_error());
}

/* ---- Compiling */

typedef struct {
    ekgen_result *result;
    ekrt_bundle *bundle; /* null where the files were only read */
} compiled;

static void release_compiled(PyObject *capsule) {
    compiled *c = PyCapsule_GetPointer(capsule, "compiled");
    ekrt_bundle_close(c->bundle);
    ekgen_result_free(c->result);
    free(c);
}

static PyObject *compile(PyObject *module, PyObject *arguments) {
    (void)module;
    const char *files[MOST_FILES];
    ekgen_instance instance = {0};
    ekgen_request request = {
        .size = sizeof request, .files = files, .instances = &instance, .for_this_processor = true};
    PyObject *paths = NULL;
    if (!PyArg_ParseTuple(arguments, "sO!zs", &request.target, &PyTuple_Type, &paths, &instance.operator_name,
                          &instance.settings))
        return NULL;
    if (PyTuple_Size(paths) > MOST_FILES)
        return PyErr_Format(PyExc_ValueError, "more than %d files are loaded", MOST_FILES);
    for (; (Py_ssize_t)request.file_count < PyTuple_Size(paths); request.file_count++) {
        files[request.file_count] = PyBytes_AsString(PyTuple_GetItem(paths, (Py_ssize_t)request.file_count));
        if (!files[request.file_count]) return NULL;
    }
    request.instance_count = instance.operator_name != NULL;
    compiled *c = calloc(1, sizeof *c);
    PyObject *capsule = c ? PyCapsule_New(c, "compiled", release_compiled) : PyErr_NoMemory();
    if (!capsule) {
        free(c);
        return NULL;
    }
    PyThreadState *state = PyEval_SaveThread();
    const ekgen_status status = ekgen_compile(&request, &c->result);
    const ekrt_status opened = status == EKGEN_OK && request.instance_count
                                   ? ekrt_bundle_open(ekgen_result_bundle(c->result, 0), &c->bundle)
                                   : EKRT_OK;
    PyEval_RestoreThread(state);
    if (status == EKGEN_OK && opened == EKRT_OK) return capsule;
    Py_DECREF(capsule);
    if (status == EKGEN_OK) return raise_status(opened);
    return PyErr_Format(status == EKGEN_REFUSED ? compile_error_type : error_type, "%s", ekgen_error());
}

/* Takes the reference to `item`, which may be null. The result is null on failure. */
static PyObject *appended(PyObject *list, PyObject *item) {
    if (!item || PyList_Append(list, item) != 0) Py_CLEAR(list);
    Py_XDECREF(item);
    return list;
}

static PyObject *formats(PyObject *module, PyObject *capsule) {
    (void)module;
    const compiled *c = PyCapsule_GetPointer(capsule, "compiled");
    PyObject *list = c ? PyList_New(0) : NULL;
    const ekgen_format *f = NULL;
    for (size_t i = 0; list && (f = ekgen_result_format(c->result, i)); i++)
        list = appended(list, Py_BuildValue("ysIIIO", f->file, f->name, f->values, f->bytes, f->span,
                                            f->has_encoder ? Py_True : Py_False));
    return list;
}

static PyObject *inputs(PyObject *module, PyObject *capsule) {
    (void)module;
    const compiled *c = PyCapsule_GetPointer(capsule, "compiled");
    PyObject *list = c ? PyList_New(0) : NULL;
    for (size_t i = 0; list && ekgen_result_input(c->result, i); i++)
        list = appended(list, PyBytes_FromString(ekgen_result_input(c->result, i)));
    return list;
}

static PyObject *parameters(PyObject *module, PyObject *capsule) {
    (void)module;
    const compiled *c = PyCapsule_GetPointer(capsule, "compiled");
    PyObject *list = c ? PyList_New(0) : NULL;
    for (size_t i = 0; list && c->bundle && i < ekrt_bundle_argument_count(c->bundle, 0); i++) {
        ekrt_argument_info a = {.size = sizeof a};
        ekrt_bundle_argument(c->bundle, 0, i, &a);
        list = appended(list, Py_BuildValue("szO", a.name, a.kind == EKRT_BUFFER ? a.element : NULL,
                                            a.written ? Py_True : Py_False));
    }
    return list;
}

/* ---- Devices, which last as long as the process */

typedef struct {
    ekrt_device *runtime;
    PyThread_type_lock lock;
    bool is_cpu;
} device;

static ekrt_status open_target(const char *target, ekrt_device **opened) {
    if (!strcmp(target, "cuda"))
        return ekrt_device_adopt_cuda(&(ekrt_cuda_handles){.size = sizeof(ekrt_cuda_handles)}, opened);
    if (!strcmp(target, "hip"))
        return ekrt_device_adopt_hip(&(ekrt_hip_handles){.size = sizeof(ekrt_hip_handles)}, opened);
    return ekrt_device_open(target, NULL, opened);
}

static PyObject *open_device(PyObject *module, PyObject *name) {
    (void)module;
    const char *target = PyUnicode_AsUTF8AndSize(name, NULL);
    if (!target) return NULL;
    device opened = {.is_cpu = !strcmp(target, "c")};
    const ekrt_status status = open_target(target, &opened.runtime);
    if (status != EKRT_OK) return raise_status(status);
    opened.lock = PyThread_allocate_lock();
    device *d = opened.lock ? malloc(sizeof *d) : NULL;
    if (!d) return PyErr_NoMemory();
    *d = opened;
    return PyCapsule_New(d, "device", NULL);
}

/* Another thread may hold it while it waits for the interpreter. */
static void lock_device(const device *d) {
    if (PyThread_acquire_lock(d->lock, NOWAIT_LOCK)) return;
    PyThreadState *state = PyEval_SaveThread();
    PyThread_acquire_lock(d->lock, WAIT_LOCK);
    PyEval_RestoreThread(state);
}

/* ---- Kernels. Each keeps its latest calls, since the same arrays tend to come again. */

/* A number takes a word, and a buffer two: its address and its size. The scratch is the first buffer. */
typedef struct {
    uint64_t words[2 * MOST_ARGUMENTS + 2], scratch_bytes;
    ekrt_buffer *buffers[MOST_ARGUMENTS + 1];
    ekrt_call *call;
} kept_call;

typedef struct {
    device *device;
    PyObject *owner; /* of the bundle */
    const ekrt_bundle *bundle;
    ekrt_argument arguments[MOST_ARGUMENTS];
    bool is_real[2 * MOST_ARGUMENTS + 2];
    size_t argument_count, word_count;
    kept_call *kept[KEPT_CALLS];
} kernel;

static void forget_call(kept_call *kept) {
    ekrt_call_destroy(kept->call);
    for (size_t i = 0; i <= MOST_ARGUMENTS && kept->buffers[i]; i++)
        ekrt_buffer_destroy(kept->buffers[i]);
    memset(kept, 0, sizeof *kept);
}

static void release_kernel(PyObject *capsule) {
    kernel *k = PyCapsule_GetPointer(capsule, "kernel");
    lock_device(k->device);
    for (size_t i = 0; i < KEPT_CALLS; i++) {
        if (k->kept[i]) forget_call(k->kept[i]);
        free(k->kept[i]);
    }
    PyThread_release_lock(k->device->lock);
    Py_DECREF(k->owner);
    free(k);
}

static PyObject *bind(PyObject *module, PyObject *arguments) {
    (void)module;
    PyObject *device_capsule = NULL, *positions = NULL;
    kernel made = {.word_count = 2};
    if (!PyArg_ParseTuple(arguments, "OOO!", &device_capsule, &made.owner, &PyTuple_Type, &positions))
        return NULL;
    made.device = PyCapsule_GetPointer(device_capsule, "device");
    const compiled *c = made.device ? PyCapsule_GetPointer(made.owner, "compiled") : NULL;
    if (!c) return NULL;
    made.bundle = c->bundle;
    if (PyTuple_Size(positions) > MOST_ARGUMENTS)
        return PyErr_Format(PyExc_ValueError, "a call takes at most %d arguments", MOST_ARGUMENTS);
    for (Py_ssize_t i = 0; i < PyTuple_Size(positions); i++) {
        ekrt_argument_info a = {.size = sizeof a};
        const ekrt_status status =
            ekrt_bundle_argument(c->bundle, 0, PyLong_AsSize_t(PyTuple_GetItem(positions, i)), &a);
        if (status != EKRT_OK) return raise_status(status);
        made.arguments[made.argument_count++] = (ekrt_argument){.name = a.name, .kind = a.kind};
        made.is_real[made.word_count] = a.kind == EKRT_FLOAT;
        made.word_count += a.kind == EKRT_BUFFER ? 2 : 1;
    }
    kernel *k = malloc(sizeof *k);
    if (!k) return PyErr_NoMemory();
    *k = made;
    Py_INCREF(k->owner);
    return PyCapsule_New(k, "kernel", release_kernel);
}

/* Where only the scratch is too small, it succeeds and leaves the call null. */
static ekrt_status prepare(kernel *k, const uint64_t *words, kept_call *kept) {
    forget_call(kept);
    memcpy(kept->words, words, k->word_count * sizeof *words);
    ekrt_buffer **buffer = kept->buffers;
    ekrt_status status = ekrt_buffer_adopt(k->device->runtime, words[0], words[1], buffer++);
    words += 2;
    for (ekrt_argument *a = k->arguments; status == EKRT_OK && a < k->arguments + k->argument_count;
         a++, words++) {
        if (a->kind == EKRT_INT) a->integer = (int64_t)*words;
        if (a->kind == EKRT_FLOAT) memcpy(&a->real, words, sizeof a->real);
        if (a->kind != EKRT_BUFFER) continue;
        status = ekrt_buffer_adopt(k->device->runtime, words[0], words[1], buffer);
        a->buffer = *buffer++, words++;
    }
    if (status != EKRT_OK) return status;
    ekrt_request request = {.size = sizeof request,
                            .instance = ekrt_bundle_instance(k->bundle, 0),
                            .arguments = k->arguments,
                            .argument_count = k->argument_count,
                            .scratch = kept->buffers[0]};
    ekrt_choice choice = {.size = sizeof choice};
    status = ekrt_prepare(k->device->runtime, k->bundle, &request, &choice, &kept->call);
    request.scratch = NULL;
    if (status != EKRT_OK && ekrt_query(k->device->runtime, k->bundle, &request, &choice, NULL) == EKRT_OK &&
        choice.scratch_bytes > kept->words[1])
        status = EKRT_OK;
    kept->scratch_bytes = choice.scratch_bytes;
    return status;
}

static PyObject *refuse_number(const kernel *k, size_t word, PyObject *given) {
    const ekrt_argument *a = k->arguments;
    for (size_t end = 2; (end += a->kind == EKRT_BUFFER ? 2 : 1) <= word;)
        a++;
    PyErr_Clear();
    return PyErr_Format(PyExc_TypeError, "%s is %R; it must be %s", a->name, given,
                        k->is_real[word] ? "a number" : "an integer of 64 bits");
}

static PyObject *launch(PyObject *module, PyObject *const *given, Py_ssize_t count) {
    (void)module;
    kernel *k = count >= 2 ? PyCapsule_GetPointer(given[0], "kernel") : NULL;
    if (!k || (size_t)count != k->word_count + 2)
        return PyErr_Format(PyExc_TypeError, "launch takes a kernel, a stream and the kernel's words");
    void *stream = PyLong_AsVoidPtr(given[1]);
    uint64_t words[2 * MOST_ARGUMENTS + 2] = {0}, hash = 0;
    for (size_t i = 0; i < k->word_count && !PyErr_Occurred(); i++) {
        if (k->is_real[i])
            memcpy(&words[i], &(float){(float)PyFloat_AsDouble(given[i + 2])}, sizeof(float));
        else
            words[i] = (uint64_t)PyLong_AsLongLong(given[i + 2]);
        if (PyErr_Occurred()) return refuse_number(k, i, given[i + 2]);
        hash = (hash ^ words[i]) * 0x9e3779b97f4a7c15U;
    }
    if (PyErr_Occurred()) return NULL;
    kept_call **place = &k->kept[(hash >> 48) % KEPT_CALLS],
              *kept = *place ? *place : calloc(1, sizeof *kept);
    if (!kept) return PyErr_NoMemory();
    *place = kept;
    lock_device(k->device);
    /* A launch on a GPU is too short to be worth giving the interpreter up for. */
    PyThreadState *state = k->device->is_cpu ? PyEval_SaveThread() : NULL;
    ekrt_status status = kept->call && !memcmp(kept->words, words, k->word_count * sizeof *words)
                             ? EKRT_OK
                             : prepare(k, words, kept);
    const bool runs = status == EKRT_OK && kept->call;
    if (runs) status = ekrt_launch(kept->call, stream);
    const long long scratch_bytes = (long long)kept->scratch_bytes;
    PyThread_release_lock(k->device->lock);
    if (state) PyEval_RestoreThread(state);
    return status == EKRT_OK ? PyLong_FromLongLong(runs ? scratch_bytes : -scratch_bytes)
                             : raise_status(status);
}

static PyMethodDef functions[] = {{"compile", compile, METH_VARARGS, NULL},
                                  {"formats", formats, METH_O, NULL},
                                  {"inputs", inputs, METH_O, NULL},
                                  {"parameters", parameters, METH_O, NULL},
                                  {"open_device", open_device, METH_O, NULL},
                                  {"bind", bind, METH_VARARGS, NULL},
                                  {"launch", (PyCFunction)(void (*)(void))launch, METH_FASTCALL, NULL},
                                  {NULL, NULL, 0, NULL}};

PyMODINIT_FUNC PyInit__native(void) {
    static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "ekgen._native", .m_size = -1,
                                     .m_methods = functions};
    error_type = PyErr_NewExceptionWithDoc("ekgen.Error", "The compiler or a device has failed.",
                                           PyExc_RuntimeError, NULL);
    if (!error_type) return NULL;
    compile_error_type = PyErr_NewExceptionWithDoc(
        "ekgen.CompileError", "A DSL file or an instance does not compile.", error_type, NULL);
    PyObject *module = compile_error_type ? PyModule_Create(&definition) : NULL;
    if (module && (PyModule_AddObjectRef(module, "Error", error_type) ||
                   PyModule_AddObjectRef(module, "CompileError", compile_error_type) ||
                   PyModule_AddStringConstant(module, "version", EKGEN_VERSION)))
        Py_CLEAR(module);
    return module;
}
