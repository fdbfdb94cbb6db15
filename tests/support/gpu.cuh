/* What the tests that call CUDA themselves share. */
#ifndef SEGOPS_TESTS_GPU_CUH
#define SEGOPS_TESTS_GPU_CUH

#include "suite.h"

#define assert_cuda(call) assert_string_equal(cudaGetErrorName(call), "cudaSuccess")

/* A graph of what `work` enqueues, which must have `nodes` nodes unless that is `any_nodes`. */
constexpr size_t any_nodes = 0;
template <class Work>
cudaGraphExec_t capture(cudaStream_t stream, size_t nodes, Work work) {
    cudaGraph_t graph = nullptr;
    cudaGraphExec_t replay = nullptr;
    size_t found = 0;
    assert_cuda(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    work();
    assert_cuda(cudaStreamEndCapture(stream, &graph));
    assert_cuda(cudaGraphGetNodes(graph, nullptr, &found));
    if (nodes != any_nodes)
        assert_int_equal(found, nodes);
    assert_cuda(cudaGraphInstantiateWithFlags(&replay, graph, 0));
    assert_cuda(cudaGraphDestroy(graph));
    return replay;
}

#endif
