/* Each stream has a context for its eager calls, and another for each capture that it is part of.
 * The graph owns that one. Once CUDA has destroyed the graph and finished its replays, a later
 * capture may have it. */
#include "contexts.h"

#include <cuda_runtime_api.h>
#include <limits.h>
#include <stdatomic.h>
#include <stdlib.h>

typedef struct lease {
    segops_context ctx;
    int device;
    cudaStream_t stream;
    unsigned long long capture; /* 0 for eager calls, and else its id plus 1 */
    atomic_bool is_free;
    struct lease *next;
} lease;

static lease *leases;

/* CUDA calls this on a thread of its own. */
static void CUDART_CB release(void *held) { atomic_store(&((lease *)held)->is_free, true); }

static const char *failure(cudaError_t error) {
    return error == cudaSuccess ? NULL : cudaGetErrorString(cudaGetLastError());
}

static const char *give_to_graph(lease *held, cudaGraph_t graph) {
    cudaUserObject_t object = NULL;
    const char *const why =
        failure(cudaUserObjectCreate(&object, held, release, 1, cudaUserObjectNoDestructorSync));
    return why != NULL
               ? why
               : failure(cudaGraphRetainUserObject(graph, object, 1, cudaGraphUserObjectMove));
}

/* A free one serves only a capture, where segops_set_stream does not touch its old stream. */
static const char *new_lease(int device, cudaStream_t stream, bool captures, lease **found) {
    for (*found = captures ? leases : NULL; *found != NULL; *found = (*found)->next)
        if ((*found)->device == device && atomic_exchange(&(*found)->is_free, false))
            return segops_set_stream(&(*found)->ctx, stream) == SEGOPS_OK
                       ? NULL
                       : segops_last_error(&(*found)->ctx);
    static segops_context made;
    if (segops_init_cuda(&made, stream) != SEGOPS_OK)
        return segops_last_error(&made);
    *found = malloc(sizeof **found);
    if (*found == NULL) {
        (void)segops_destroy(&made);
        return segops_status_string(SEGOPS_ERROR_OUT_OF_MEMORY);
    }
    **found = (lease){.ctx = made, .device = device, .capture = ULLONG_MAX, .next = leases};
    leases = *found;
    return NULL;
}

static const char *use_lease(int device, cudaStream_t stream, context_use *use, const void *call) {
    enum cudaStreamCaptureStatus status = cudaStreamCaptureStatusNone;
    unsigned long long id = 0;
    cudaGraph_t graph = NULL;
#if CUDART_VERSION >= 13000
    const char *why =
        failure(cudaStreamGetCaptureInfo(stream, &status, &id, &graph, NULL, NULL, NULL));
#else
    const char *why =
        failure(cudaStreamGetCaptureInfo_v2(stream, &status, &id, &graph, NULL, NULL));
#endif
    if (why != NULL)
        return why;
    const unsigned long long capture = status == cudaStreamCaptureStatusNone ? 0 : id + 1;
    lease *held = leases;
    while (held != NULL &&
           (held->device != device || held->stream != stream || held->capture != capture))
        held = held->next;
    if (held == NULL) {
        why = new_lease(device, stream, capture != 0, &held);
        if (held == NULL)
            return why;
        if (why == NULL && capture != 0)
            why = give_to_graph(held, graph);
        if (why != NULL)
            return why;
        held->stream = stream;
        held->capture = capture;
    }
    return use(&held->ctx, call) == SEGOPS_OK ? NULL : segops_last_error(&held->ctx);
}

const char *use_cuda_context(int device, cudaStream_t stream, context_use *use, const void *call) {
    int before = device;
    const char *why = failure(cudaGetDevice(&before));
    if (why == NULL)
        why = failure(cudaSetDevice(device));
    if (why == NULL)
        why = use_lease(device, stream, use, call);
    if (before != device)
        (void)cudaSetDevice(before);
    return why;
}
