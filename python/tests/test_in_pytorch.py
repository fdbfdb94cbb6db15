"""With the rest of PyTorch: compilers, autocast, streams, graphs and threads."""

import pathlib
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest
import torch
from cases import CASES, make_inputs, make_segments
from torch.utils._python_dispatch import TorchDispatchMode

import segops
from segops import Segments, _kernels, torch_scatter


@pytest.fixture(autouse=True)
def fresh_compiler():
    torch.compiler.reset()


def with_gradients(function, *inputs):
    out = function(*inputs)
    return out, *torch.autograd.grad(out.square().sum(), [x for x in inputs if x.requires_grad])


@pytest.mark.parametrize("case", CASES.values(), ids=CASES)
def test_each_operation_traces_as_one_graph(device, case):
    segments, _ = make_segments("ids", [3, 0, 4], device)
    inputs = make_inputs(case, segments)

    def call(*inputs):
        return case.call(segments, *inputs)

    compiled = torch.compile(call, fullgraph=True, backend="aot_eager")
    torch.testing.assert_close(with_gradients(compiled, *inputs), with_gradients(call, *inputs))


def attention(x, scores, sources, targets):
    segments = Segments.from_ids(targets, x.shape[0])
    shares = segops.softmax(scores + segops.broadcast(x[:, :2], segments), segments)
    out = segops.sum(x, segments, weight=shares, gather=sources)
    return out + torch_scatter.scatter_max(scores, targets, 0, dim_size=x.shape[0])[0].sum(1, True)


def random_graph(nodes, edges, device):
    x, scores = (
        torch.randn(*shape, device=device, requires_grad=True) for shape in [(nodes, 8), (edges, 2)]
    )
    return x, scores, *(torch.randint(nodes, (edges,), device=device) for _ in range(2))


def test_one_compiled_layer_serves_every_size(device):
    compiled = torch.compile(attention, fullgraph=True, dynamic=True)
    with torch._dynamo.config.patch(recompile_limit=1):
        for nodes, edges in (11, 50), (40, 333):
            graph = random_graph(nodes, edges, device)
            torch.testing.assert_close(
                with_gradients(compiled, *graph),
                with_gradients(attention, *graph),
                rtol=1e-4,
                atol=1e-4,
            )


class Traced(torch.overrides.TorchFunctionMode):
    """Sends calls through the operators."""

    def __torch_function__(self, function, types, arguments=(), options=None):
        return function(*arguments, **(options or {}))


class Recorder(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.calls = {}

    def __torch_dispatch__(self, operator, types, arguments=(), options=None):
        if operator.namespace == "segops_impl":
            self.calls.setdefault(operator, []).append(arguments)
        return operator(*arguments, **(options or {}))


def test_every_operator_passes_opcheck(device):
    with Traced(), Recorder() as recorder:
        make_segments("sorted_ids", [2, 3], device)
        make_segments("offsets", [2, 3], device)
        segments, _ = make_segments("ids", [2, 0, 3], device)
        for case in CASES.values():
            inputs = make_inputs(case, segments)
            case.call(segments, *inputs)
        x, index = torch.rand(segments.n, 3, dtype=torch.float64, device=device), segments._index
        operators = torch.ops.segops_impl
        for name in "prod", "outer_sum", "softmax_backward", "log_softmax_backward":
            getattr(operators, name)(x, None if name == "prod" else x + 1, index, 0, False)
        operators.broadcast(x[:3], None, index, 0, False)
        operators.element_dot(x, x[:3] + 1, index, 3, False)
        operators.transform(x, x[:9].view(3, 3, 3) + 1, index, 0, False)
    assert {operator._opname for operator in recorder.calls} == set(_kernels.KERNELS)
    for operator, calls in recorder.calls.items():
        differentiable = operator._opname in segops._dispatch.RULES
        x, y, *others = calls[-1]
        x, y = (t if t is None else t.detach().requires_grad_(differentiable) for t in (x, y))
        torch.library.opcheck(operator, (x, y, *others))


def test_autocast_joins_mixed_types_in_the_wider(device):
    segments, _ = make_segments("ids", [3, 0, 40], device)
    x, weight = (
        torch.randn(segments.n, width, device=device, requires_grad=True) for width in (8, 2)
    )
    layer = torch.nn.Linear(8, 8, device=device)
    with torch.autocast(device, torch.bfloat16):
        h = layer(x)
        out = segops.sum(h, segments, weight=weight)
        assert (h.dtype, segops.mean(h, segments).dtype) == (torch.bfloat16, torch.bfloat16)
        assert (out.dtype, segops.dot(h, x, segments).dtype) == (torch.float32, torch.float32)
    want = segops.sum(layer(x), segments, weight=weight)
    torch.testing.assert_close(out, want, rtol=0, atol=0.2)
    gradients = [torch.autograd.grad(each.sum(), (x, weight)) for each in (out, want)]
    torch.testing.assert_close(*gradients, rtol=0, atol=0.1)


def giant_batch(device, value):
    """Its sums and top-k pass through the workspace."""
    segments = Segments.from_lengths(torch.tensor([400_000, 5, 300_000], device=device))
    x = torch.arange(segments.n, device=device).double() % 1009 + value

    def work():
        return (
            segops.sum(x, segments),
            segops.cumsum(x, segments)[-1],
            *segops.top_k(x, segments, 4),
        )

    return work


def test_threads_on_their_own_streams_or_one(device):
    def differences(number):
        stream = torch.cuda.Stream() if device == "cuda" and number % 2 == 0 else None
        with torch.cuda.stream(stream):
            work = giant_batch(device, number)
            want = work()
            results = [work() for _ in range(100 if device == "cuda" else 2)]
            return sum(not all(map(torch.equal, got, want)) for got in results)

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(differences, range(4))) == [0] * 4


def test_a_stream_does_not_wait_for_another(gpu):
    """Without top_k, whose cooperative launch may wait until the whole GPU is free."""
    segments = Segments.from_lengths(torch.tensor([400_000, 5], device=gpu))
    work = partial(segops.cumsum, torch.rand(segments.n, device=gpu), segments)
    busy, free = torch.cuda.Stream(), torch.cuda.Stream()
    for stream in busy, free:
        with torch.cuda.stream(stream):
            torch.cuda.synchronize()
            work()
    with torch.cuda.stream(busy):
        torch.cuda._sleep(2_000_000_000)
        work()
    with torch.cuda.stream(free):
        work()
    free.synchronize()
    assert not busy.query()


def captured(work):
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        results = [work() for _ in range(10)]
    return graph, results


def test_graphs_from_one_stream_replay_side_by_side(gpu):
    works = [giant_batch(gpu, value) for value in range(3)]
    wanted, graphs = [work() for work in works], [captured(work) for work in works]
    streams = [torch.cuda.Stream() for _ in works]
    for _ in range(30):
        for stream, (graph, _) in zip(streams, graphs):
            with torch.cuda.stream(stream):
                graph.replay()
        torch.cuda.synchronize()
        for want, (_, results) in zip(wanted, graphs):
            assert all(all(map(torch.equal, got, want)) for got in results)


def test_a_dead_graph_passes_its_workspace_on(gpu):
    work, free = giant_batch(gpu, 0), []
    for _ in range(24):
        captured(work)[0].replay()
        torch.cuda.synchronize()
        torch.cuda.empty_cache()
        free.append(torch.cuda.mem_get_info()[0])
    assert free[3] - free[-1] < 80 << 20  # half of what a workspace for each would take


def test_a_captured_training_step_follows_new_ids(gpu):
    graph_in = random_graph(300, 5000, gpu)
    compiled = torch.compile(attention, fullgraph=True, mode="reduce-overhead")
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        replayed = with_gradients(attention, *graph_in)
    for _ in range(4):
        graph_in[3].random_(300)
        graph.replay()
        want = with_gradients(
            attention, *(t.detach().requires_grad_(t.requires_grad) for t in graph_in)
        )
        assert all(map(torch.equal, replayed, want))
        torch.compiler.cudagraph_mark_step_begin()
        got = with_gradients(
            compiled, *(t.detach().requires_grad_(t.requires_grad) for t in graph_in)
        )
        torch.testing.assert_close(got, want, rtol=1e-3, atol=1e-3)


@pytest.mark.skipif(torch.cuda.device_count() < 2, reason="this takes two GPUs")
def test_a_device_that_is_not_current():
    assert all(
        torch.equal(a.cpu(), b) for a, b in zip(giant_batch("cuda:1", 0)(), giant_batch("cpu", 0)())
    )
    assert torch.cuda.current_device() == 0


def test_the_training_example():
    example = pathlib.Path(__file__).parents[2] / "examples/train_forces.py"
    assert subprocess.run([sys.executable, example], check=False).returncode == 0


def test_the_manual_prints_what_it_says(capsys):
    page = (pathlib.Path(__file__).parents[2] / "docs/pytorch.md").read_text()
    blocks = re.findall(r"```python\n(.*?)```", page, re.DOTALL)
    assert blocks
    for block in blocks:
        exec(block, {})
        assert block.endswith(f"  # {capsys.readouterr().out}")
