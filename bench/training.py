"""Times layers with the PyTorch package beside torch-geometric's, forward and backward."""

import argparse
import copy
import csv
import statistics
import time
from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain

import torch
from torch import Tensor
from torch_geometric.nn import GATConv, GCNConv, GraphNorm, global_mean_pool
from torch_geometric.utils import scatter

import segops

FEATURES, HEADS = 128, 8
HOST_ALONE = "host time of a sum"
Layer = Callable[[Tensor], Tensor]
Calls = dict[str, Callable[[], object]]
Case = tuple[str, int, Calls]  # a layer, its nodes, and a call for each method


class Graph:
    """Edges in no order, with skewed in-degrees; and the nodes as a batch of graphs of about 30."""

    def __init__(self, nodes: int, edges: int) -> None:
        targets = torch.randperm(nodes)[(torch.rand(edges).square() * (nodes - 1)).long()]
        self.edge_index = torch.stack([torch.randint(nodes, (edges,)), targets])
        self.weights = torch.rand(edges)
        self.nodes, self.count = nodes, nodes // 30
        self.batch = torch.randint(self.count, (nodes,)).sort().values
        self.group()

    def group(self) -> None:
        self.sources = segops.Segments.from_ids(self.edge_index[0], self.nodes)
        self.targets = segops.Segments.from_ids(self.edge_index[1], self.nodes)
        self.edges = self.targets.gather(self.edge_index[0], self.nodes)
        self.graphs = segops.Segments.from_sorted_ids(self.batch, self.count)


def gcn(graph: Graph) -> tuple[torch.nn.Module, Layer, Layer]:
    conv = GCNConv(FEATURES, FEATURES, normalize=False)

    def ours(x: Tensor) -> Tensor:
        sums = segops.sum(conv.lin(x), graph.targets, weight=graph.weights, gather=graph.edges)
        return sums + conv.bias

    return conv, ours, lambda x: conv(x, graph.edge_index, graph.weights)


def gat(graph: Graph) -> tuple[torch.nn.Module, Layer, Layer]:
    conv = GATConv(FEATURES, FEATURES // HEADS, heads=HEADS, add_self_loops=False)

    def ours(x: Tensor) -> Tensor:
        h = conv.lin(x).unflatten(1, (HEADS, -1))
        scores = segops.broadcast((h * conv.att_src).sum(2), graph.sources)
        scores = scores + segops.broadcast((h * conv.att_dst).sum(2), graph.targets)
        shares = segops.softmax(torch.nn.functional.leaky_relu(scores, 0.2), graph.targets)
        return (
            segops.sum(h, graph.targets, weight=shares, gather=graph.edges).flatten(1) + conv.bias
        )

    return conv, ours, lambda x: conv(x, graph.edge_index)


def graph_norm(graph: Graph) -> tuple[torch.nn.Module, Layer, Layer]:
    norm = GraphNorm(FEATURES)

    def ours(x: Tensor) -> Tensor:
        means = segops.mean(x, graph.graphs)
        centres = means * norm.mean_scale
        squares = segops.var(x, graph.graphs, correction=0) + (means - centres).square()
        scale = norm.weight * (squares + norm.eps).rsqrt()
        shift = norm.bias - centres * scale
        out = x * segops.broadcast(scale, graph.graphs) + segops.broadcast(shift, graph.graphs)
        return segops.mean(out, graph.graphs)

    def theirs(x: Tensor) -> Tensor:
        return global_mean_pool(norm(x, graph.batch, graph.count), graph.batch, graph.count)

    with torch.no_grad():  # or every pooled feature would be just the bias
        norm.mean_scale.uniform_()
    return norm, ours, theirs


def wall_times(calls: Calls, waits: bool) -> dict[str, float]:
    """The median of batches of calls, with the methods in turn. It counts the host's time."""
    times: dict[str, list[float]] = {method: [] for method in calls}
    for _ in range(11):
        for method, call in calls.items():
            torch.cuda.synchronize()
            start = time.perf_counter()
            for _ in range(20):
                call()
            if waits:
                torch.cuda.synchronize()
            times[method].append((time.perf_counter() - start) / 20 * 1e6)
    return {method: statistics.median(each) for method, each in times.items()}


def kernel_time(call: Callable[[], object]) -> float:
    """That of the GPU's kernels alone, which is all that a call takes on a quick enough host."""
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
        for _ in range(10):
            call()
        torch.cuda.synchronize()
    return float(sum(event.device_time_total for event in profile.key_averages())) / 10


def peak_megabytes(call: Callable[[], object]) -> float:
    torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.memory_allocated()
    call()
    return float(torch.cuda.max_memory_allocated() - before) / 1e6


def step(layer: Layer, inputs: list[Tensor], g: Tensor) -> tuple[Tensor, ...]:
    out = layer(inputs[0])
    return out, *torch.autograd.grad(out, inputs, g)


def layer_cases(graph: Graph, compiles: bool) -> Iterator[Case]:
    for make in gcn, gat, graph_norm:
        module, ours, theirs = make(graph)
        module.cuda()
        layers = {"segops": ours, "torch-geometric": theirs}
        if compiles:
            layers |= {
                f"{name} compiled": torch.compile(layer, fullgraph=True)
                for name, layer in layers.items()
            }
        inputs = [torch.randn(graph.nodes, FEATURES).cuda().requires_grad_(), *module.parameters()]
        g = torch.randn_like(theirs(inputs[0]))
        calls: Calls = {name: partial(step, layer, inputs, g) for name, layer in layers.items()}
        wanted = step(theirs, inputs, g)
        for name, layer in layers.items():
            once, again = step(layer, inputs, g), step(layer, inputs, g)
            if any((got - want).norm() > 1e-3 * want.norm() for got, want in zip(once, wanted)):
                raise SystemExit(f"{name} is wrong on {make.__name__}")
            if name.startswith("segops") and not all(map(torch.equal, once, again)):
                raise SystemExit(f"{name} does not repeat on {make.__name__}")
        yield make.__name__, graph.nodes, calls
    # On a copy, or the compiled layers would see new segments.
    yield "grouping", graph.nodes, {"segops": copy.copy(graph).group}


def host_case(graph: Graph) -> Case:
    x = torch.randn(graph.nodes, FEATURES).cuda()
    ours, theirs = (
        partial(segops.sum, x, graph.graphs),
        partial(scatter, x, graph.batch, 0, graph.count),
    )
    return HOST_ALONE, graph.nodes, {"segops": ours, "torch-geometric": theirs}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--csv", default="training.csv", help="where to write the results")
    options = parser.parse_args()
    if not torch.cuda.is_available():
        raise SystemExit("this benchmark needs a GPU")
    torch.manual_seed(1)
    with torch.device("cuda"):
        small, large = Graph(3000, 20_000), Graph(169_343, 1_166_243)
    # Once it has run, the profiler slows every launch. So all wall times come first.
    timed = [
        (layer, nodes, method, us, calls[method])
        for layer, nodes, calls in chain(
            [host_case(small)], layer_cases(small, False), layer_cases(large, True)
        )
        for method, us in wall_times(calls, waits=layer != HOST_ALONE).items()
    ]
    with open(options.csv, "w", newline="") as file:
        table = csv.writer(file, lineterminator="\n")
        table.writerow(["layer", "nodes", "method", "us", "kernels_us", "peak_mb"])
        for layer, nodes, method, us, call in timed:
            kernels, peak = kernel_time(call), peak_megabytes(call)
            table.writerow([layer, nodes, method, f"{us:.1f}", f"{kernels:.1f}", f"{peak:.0f}"])
            print(f"{layer}, {nodes} nodes, {method}: {us:.1f} us ({kernels:.1f}), {peak:.0f} MB")


if __name__ == "__main__":
    main()
