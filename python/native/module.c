/* segops._native: runs a pair on addresses and sizes, which the Python side has checked. */
#include <Python.h>

#include "contexts.h"
#include "pairs.def"

enum { by_unsorted_ids, by_sorted_ids, by_offsets };
enum { invariant = 1, reversed = 2, rows = 4 };
enum { most_arrays = 3 };

/* The arguments of `run`, in order. An address of 0 is an array that is not there. */
typedef struct call {
    int64_t pair, device, stream;
    int64_t layout, index, index_bytes, n, m;
    int64_t order, gather, own_bytes; /* the size of their entries */
    int64_t flags, width, heads, option, scratch, scratch_bytes;
    int64_t arrays[most_arrays];
} call;

static void *address(int64_t word) {
    return (void *)(uintptr_t)word; /* NOLINT(performance-no-int-to-ptr) */
}

#define TAKE_ARRAY(type, role, shape, name) void *const name = address(*arrays++);
#define TAKE_ARRAY_OPTION(type, name)
#define PASS_ARRAY(type, role, shape, name) , name
#define PASS_ARRAY_OPTION(type, name) , (type)OPTION_##name
#define OPTION_correction given->option
#define OPTION_descending given->option
#define OPTION_k given->option
#define OPTION_scratch address(given->scratch)
#define OPTION_bytes given->scratch_bytes
#define DEFINE_CALL(op, type)                                                                      \
    static segops_status op##_##type(segops_context *ctx, segops_segments seg,                     \
                                     const call *given) {                                          \
        const int64_t *arrays = given->arrays;                                                     \
        SEGOPS_IMPL_ARRAYS(TAKE_ARRAY, op, type)                                                   \
        return segops_##op##_##type(ctx, seg SEGOPS_IMPL_ARRAYS(PASS_ARRAY, op, type));            \
    }
ALL_PAIRS(DEFINE_CALL)

#define PAIR(op, type) {#op "_" #type, op##_##type, (segops_type)(segops_impl_code_##type - 1)},
static const struct {
    const char *name;
    segops_status (*run)(segops_context *, segops_segments, const call *);
    segops_type type;
} pairs[] = {ALL_PAIRS(PAIR)};

static segops_segments describe(const call *given) {
    static segops_segments (*const narrow[])(const int32_t *, int64_t, int64_t) = {
        segops_unsorted_ids_i32, segops_sorted_ids_i32, segops_offsets_i32};
    static segops_segments (*const wide[])(const int64_t *, int64_t, int64_t) = {
        segops_unsorted_ids_i64, segops_sorted_ids_i64, segops_offsets_i64};
    void *const order = address(given->order), *const gather = address(given->gather);
    segops_segments seg = given->index_bytes == 8
                              ? wide[given->layout](address(given->index), given->n, given->m)
                              : narrow[given->layout](address(given->index), given->n, given->m);
    if (order != NULL)
        seg =
            given->own_bytes == 8 ? segops_permute_i64(seg, order) : segops_permute_i32(seg, order);
    if (gather != NULL)
        seg =
            given->own_bytes == 8 ? segops_gather_i64(seg, gather) : segops_gather_i32(seg, gather);
    seg = (given->flags & rows) != 0 ? segops_rows(seg, given->width) : seg;
    seg = given->heads > 1 ? segops_heads(seg, given->heads) : seg;
    seg = (given->flags & invariant) != 0 ? segops_invariant(seg) : seg;
    seg = (given->flags & reversed) != 0 ? segops_reversed(seg) : seg;
    return given->scratch != 0
               ? segops_scratch(seg, address(given->scratch), (size_t)given->scratch_bytes)
               : seg;
}

static segops_status run_on(segops_context *ctx, const void *any) {
    const call *const given = any;
    return pairs[given->pair].run(ctx, describe(given), given);
}

static bool read_call(PyObject *const *arguments, Py_ssize_t count, call *given) {
    int64_t words[sizeof *given / sizeof(int64_t)] = {0};
    for (size_t at = 0; at < (size_t)count && at < sizeof words / sizeof *words; ++at)
        words[at] = PyLong_AsLongLong(arguments[at]);
    memcpy(given, words, sizeof words);
    if (PyErr_Occurred() == NULL && ((uint64_t)given->pair >= sizeof pairs / sizeof *pairs ||
                                     (uint64_t)given->layout > by_offsets))
        PyErr_SetString(PyExc_ValueError, "no such pair or layout");
    return PyErr_Occurred() == NULL;
}

/* The CPU takes a while, so other threads run meanwhile. A GPU only enqueues, and the interpreter's
 * lock keeps two calls on one stream from mixing their launches. */
static PyObject *run(PyObject *module, PyObject *const *arguments, Py_ssize_t count) {
    call given;
    (void)module;
    if (!read_call(arguments, count, &given))
        return NULL;
    if (given.device >= 0) {
        const char *const why =
            use_cuda_context((int)given.device, address(given.stream), run_on, &given);
        return why != NULL ? PyErr_Format(PyExc_RuntimeError, "%s", why) : Py_NewRef(Py_None);
    }
    segops_context ctx;
    (void)segops_init_cpu(&ctx);
    PyThreadState *const saved = PyEval_SaveThread();
    const segops_status status = run_on(&ctx, &given);
    PyEval_RestoreThread(saved);
    if (status != SEGOPS_OK)
        return PyErr_Format(PyExc_RuntimeError, "%s", segops_last_error(&ctx));
    if (segops_sync(&ctx) != SEGOPS_OK)
        return PyErr_Format(PyExc_ValueError, "segments are broken: sorted ids and offsets must "
                                              "not decrease, and offsets must lie in [0, n]");
    return Py_NewRef(Py_None);
}

static PyObject *scratch_bytes(PyObject *module, PyObject *const *arguments, Py_ssize_t count) {
    call given;
    size_t bytes = 0;
    (void)module;
    if (!read_call(arguments, count, &given))
        return NULL;
    const segops_scratch_use use =
        given.layout == by_offsets ? SEGOPS_SCRATCH_SORT : SEGOPS_SCRATCH_UNSORTED;
    const segops_status status =
        strncmp(pairs[given.pair].name, "group", 5) == 0
            ? segops_group_bytes(describe(&given), &bytes)
            : segops_scratch_bytes(describe(&given), use, pairs[given.pair].type, &bytes);
    return status == SEGOPS_OK ? PyLong_FromSize_t(bytes)
                               : PyErr_Format(PyExc_ValueError, "%s", segops_status_string(status));
}

static PyObject *pair_names(PyObject *module, PyObject *unused) {
    (void)module, (void)unused;
#define NAME(op, type) #op "_" #type " "
    return PyUnicode_FromString(ALL_PAIRS(NAME));
}

/* NOLINTNEXTLINE(misc-use-internal-linkage): Python looks it up */
PyMODINIT_FUNC PyInit__native(void) {
    static PyMethodDef methods[] = {
        {"run", (PyCFunction)(void (*)(void))run, METH_FASTCALL, NULL},
        {"scratch_bytes", (PyCFunction)(void (*)(void))scratch_bytes, METH_FASTCALL, NULL},
        {"pair_names", pair_names, METH_NOARGS, NULL},
        {NULL, NULL, 0, NULL}};
    static PyModuleDef module = {PyModuleDef_HEAD_INIT, .m_name = "segops._native",
                                 .m_methods = methods};
    return PyModuleDef_Init(&module);
}
