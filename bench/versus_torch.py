"""Times segops beside PyTorch. docs/performance.md has the method."""

import argparse
import csv
import ctypes
import itertools
import statistics
import time
from collections.abc import Callable, Iterator
from functools import partial

import torch
from torch import Tensor

AXIS_SHAPES = [
    (65536, 16, 128),
    (1 << 20, 8, 16),
    (1 << 22, 32, 1),
    (1 << 22, 4, 8),
    (64, 4096, 512),
    (4, 1 << 22, 8),
    (1 << 20, 43, 3),
]
# In the order of segops_op.
AXIS_OPS = {
    "sum": torch.sum,
    "mean": torch.mean,
    "max": torch.amax,
    "min": torch.amin,
    "l2_norm": torch.linalg.vector_norm,
}
TYPES = {"bf16": (1, torch.bfloat16), "f32": (2, torch.float32)}
REAL_TYPES = {"f16": (0, torch.float16), **TYPES, "f64": (3, torch.float64)}
LENGTHS = ["L10", "L1000", "zipf", "giant"]
LARGE_SHAPES = ["L1", "L3", "L10", "L100", "L1000", "L10000", "one", "zipf", "giant", "gaps"]
SCALARS = 1 << 27

Call = Callable[[], object]
Bridge = Callable[..., None]
# grid, pair, layout, shape, n, m; the bytes of its floor; and microseconds by method
Cell = tuple[tuple[str, str, str, str, int, int], int, dict[str, float]]


def open_bridge(path: str) -> Bridge:
    library = ctypes.CDLL(path)
    library.segops_status_string.restype = ctypes.c_char_p

    def call(name: str, *arguments: Tensor | int) -> None:
        words = [ctypes.c_int64(a if isinstance(a, int) else a.data_ptr()) for a in arguments]
        status = getattr(library, "bridge_" + name)(*words)
        if status != 0:
            raise SystemExit(f"{name}: {library.segops_status_string(status).decode()}")

    return call


def median_time(call: Call, repeats: int = 1) -> float:
    """Over replays of a graph, which are queued behind an untimed one."""
    call()
    torch.cuda.empty_cache()  # or each graph's pool would stay reserved
    time.sleep(0.01)  # just after memory goes back to the driver, kernels run an eighth slower
    graph = torch.cuda.CUDAGraph()
    graph.capture_begin()
    for _ in range(repeats):
        call()
    graph.capture_end()
    events = [torch.cuda.Event(enable_timing=True) for _ in range(6)]
    for event in events:
        graph.replay()
        event.record()
    torch.cuda.synchronize()
    times: list[float] = [a.elapsed_time(b) for a, b in zip(events, events[1:])]
    return statistics.median(times) * 1000 / repeats


def checked_time(name: str, call: Call, out: Tensor, want: Tensor, repeats: int = 4) -> float:
    out.fill_(float("nan"))
    call()
    tolerance = 1e-2 if out.dtype == torch.bfloat16 else 1e-4
    if not torch.allclose(out, want, rtol=tolerance, atol=1e-30):
        raise SystemExit(f"segops and PyTorch differ on {name}")
    return median_time(call, repeats)


def whole_numbers(*size: int) -> Tensor:
    return torch.randint(-4, 5, size, dtype=torch.float32)


def offsets_of(name: str, n: int) -> Tensor:
    if name == "zipf":
        lengths = (1 - torch.rand(n, dtype=torch.float64)).pow(-1 / 1.1).clamp(max=n).long()
    elif name == "one":
        lengths = torch.full((1,), n)
    elif name == "gaps":
        ends = torch.randint(0, 2 * (4 * n // 100), (n,))
        ids = torch.where(ends % 2 == 0, ends // 2, 4 * n - 1 - ends // 2)
        lengths = ids.bincount(minlength=4 * n)
        return torch.cat([lengths.new_zeros(1), lengths.cumsum(0)]).int()
    else:
        lengths = torch.randint(1, 20 if name == "giant" else 2 * int(name[1:]), (n,))
    if name == "giant":
        lengths[n // 40] = n // 2
    ends = lengths.cumsum(0)
    return torch.cat([ends.new_zeros(1), ends[ends < n], ends.new_full((1,), n)]).int()


def axis_cells(bridge: Bridge) -> Iterator[Cell]:
    for size in AXIS_SHAPES:
        for type_name, (type_code, dtype) in TYPES.items():
            x = whole_numbers(*size).to(dtype)
            for dim in (1, 2):
                for op_code, (op, function) in enumerate(AXIS_OPS.items()):
                    theirs = partial(function, x, dim=dim)
                    want = theirs()
                    out = torch.empty_like(want)
                    ours = partial(bridge, "axis", op_code, type_code, *size, dim, x, out)
                    pair, shape = f"{op}_{type_name}", "x".join(map(str, size))
                    times = {
                        "segops": checked_time(shape, ours, out, want),
                        "PyTorch": median_time(theirs, 4),
                    }
                    yield (
                        ("axis", pair, f"dim {dim}", shape, x.numel(), out.numel()),
                        x.nbytes + out.nbytes,
                        times,
                    )


def index_add(out: Tensor, ids: Tensor, x: Tensor) -> None:
    out.zero_().index_add_(0, ids, x)


def row_cells(bridge: Bridge) -> Iterator[Cell]:
    for width in (3, 16, 100, 128):
        n = SCALARS // width
        x = whole_numbers(n, width)
        for name in LENGTHS:
            offsets = offsets_of(name, n)
            m = len(offsets) - 1
            ids = torch.repeat_interleave(offsets.diff()).int()
            want, out = torch.empty(m, width), torch.empty(m, width)
            index_add(want, ids, x)
            by_offsets = partial(torch.segment_reduce, x, "sum", offsets=offsets, unsafe=True)
            for layout, index, method, theirs in [
                ("ids", ids, "index_add_", partial(index_add, out, ids, x)),
                ("offsets", offsets, "segment_reduce", by_offsets),
            ]:
                ours = partial(bridge, "rows", int(layout == "ids"), index, n, m, n, width, x, out)
                times = {"segops": checked_time(name, ours, out, want), method: median_time(theirs)}
                yield (
                    ("rows", f"width {width}", layout, name, n, m),
                    x.nbytes + out.nbytes + index.nbytes,
                    times,
                )


def small_row_cells(bridge: Bridge) -> Iterator[Cell]:
    for n, width, length in itertools.product((1000, 10_000, 100_000), (3, 16), (10, 100, 1000)):
        x = whole_numbers(n, width)
        for name, offsets in [
            (f"L{length}", offsets_of(f"L{length}", n)),
            (f"U{length}", torch.arange(0, n + 1, length, dtype=torch.int32)),
        ]:
            m, longest = len(offsets) - 1, int(offsets.diff().max())
            ids = torch.repeat_interleave(offsets.diff()).int()
            theirs = partial(torch.segment_reduce, x, "sum", offsets=offsets, unsafe=True)
            want, out, rival = theirs(), torch.empty(m, width), median_time(theirs, 50)
            layouts: dict[str, tuple[Tensor | int, int]] = {"offsets told": (offsets, longest)}
            if name[0] == "U":
                layouts["uniform"] = (0, longest)
            else:
                layouts |= {"offsets": (offsets, n), "ids told": (ids, longest)}
            for layout, (index, bound) in layouts.items():
                by_ids = int(index is ids)
                ours = partial(bridge, "rows", by_ids, index, n, m, bound, width, x, out)
                yield (
                    ("small rows", f"width {width}", layout, f"{name}/{n}", n, m),
                    x.nbytes + out.nbytes,
                    {"segops": checked_time(name, ours, out, want, 50), "segment_reduce": rival},
                )


# By their number of per-element inputs.
MAPS: dict[str, Callable[[Tensor, Tensor, Tensor, Tensor, Tensor], Tensor]] = {
    "broadcast": lambda ids, x, a, y, b: a[ids],
    "mul": lambda ids, x, a, y, b: x * a[ids],
    "axpby": lambda ids, x, a, y, b: a[ids] * x + b[ids] * y,
}


def map_cells(bridge: Bridge) -> Iterator[Cell]:
    """The values have n rows whatever m is, so that one compiled kernel serves all lengths."""
    for width, (type_name, (code, dtype)) in itertools.product((8, 100, 128), REAL_TYPES.items()):
        n = SCALARS // width
        x, a, y, b, out = (whole_numbers(n, width).to(dtype) for _ in range(5))
        torch.compiler.reset()
        for name, (inputs, (op, formula)) in itertools.product(
            ("L16", "zipf"), enumerate(MAPS.items())
        ):
            offsets = offsets_of(name, n)
            m, ids = len(offsets) - 1, torch.repeat_interleave(offsets.diff()).int()
            theirs = partial(torch.compile(formula, dynamic=False), ids, x, a, y, b)
            want, rival = theirs(), median_time(theirs, 4)
            for layout, index in [("ids", ids), ("offsets", offsets)]:
                segments = (int(index is ids), index, n, m, width, 0, 0)
                ours = partial(bridge, "map", inputs, code, *segments, x, a, y, b, out)
                yield (
                    ("maps", f"{op}_{type_name} x{width}", layout, name, n, m),
                    (inputs + 1) * x.nbytes + max(inputs, 1) * a[:m].nbytes + index.nbytes,
                    {"segops": checked_time(op, ours, out, want), "torch.compile": rival},
                )


def subset_cells(bridge: Bridge) -> Iterator[Cell]:
    for m, length, width in [(25_000, 20, 128), (4, 32, 65_536), (1_000_000, 8, 8)]:
        n = m * length
        x, a, out = whole_numbers(n, width), whole_numbers(m, width), torch.empty(n, width)
        offsets = torch.arange(0, n + 1, length, dtype=torch.int32)
        want = x * a.repeat_interleave(length, dim=0)
        call = partial(bridge, "map", 1, TYPES["f32"][0], 0, offsets, n, m, width)
        listed = partial(call, torch.randperm(m).int(), 0, x, a, 0, 0, out)
        masked = partial(call, 0, torch.ones(m, dtype=torch.uint8), x, a, 0, 0, out)
        yield (
            ("subset", "mul_f32", "offsets", f"{m}x{length}x{width}", n, m),
            2 * x.nbytes + a.nbytes,
            {
                "segops": checked_time("a subset", listed, out, want),
                "a mask": checked_time("a mask", masked, out, want),
            },
        )


def axis_softmax_cells(bridge: Bridge) -> Iterator[Cell]:
    lengths = (8, 10, 32, 50, 127, 128, 197, 512, 1000, 1024, 4096, 16_384, 50_257, 131_072)
    sizes = [((1 << 24) // length, 1, length) for length in lengths]
    sizes += [(256, 2048, 8), (4096, 32, 128)]
    for size, (type_name, (code, dtype)) in itertools.product(sizes, TYPES.items()):
        dim, shape = 2 if size[1] == 1 else 1, "x".join(map(str, size))
        x = torch.randn(size).to(dtype)
        theirs, out = partial(torch.softmax, x, dim), torch.empty_like(x)
        ours = partial(bridge, "axis_softmax", code, *size, dim, x, out)
        yield (
            ("axis softmax", type_name, f"dim {dim}", shape, x.numel(), x.numel() // size[dim]),
            2 * x.nbytes,
            {
                "segops": checked_time(shape, ours, out, theirs(), 10),
                "torch.softmax": median_time(theirs, 10),
                "a copy": median_time(partial(torch.neg, x, out=out), 10),
            },
        )


def gather_cells(bridge: Bridge) -> Iterator[Cell]:
    width, n = 128, 1 << 22
    x, w = whole_numbers(n, width), whole_numbers(n)
    columns = torch.randint(0, 1 << 20, (n,), dtype=torch.int32)
    for name in LENGTHS:
        offsets = offsets_of(name, n)
        m = len(offsets) - 1
        matrix = torch.sparse_csr_tensor(offsets, columns, w, (m, n), check_invariants=False)
        want, out = torch.zeros(m, width), torch.empty(m, width)
        theirs = partial(torch.addmm, want, matrix, x, beta=0, out=want)
        theirs()
        ours = partial(bridge, "spmm", offsets, n, m, width, 1, columns, w, x, out)
        times = {"segops": checked_time(name, ours, out, want), "cuSPARSE": median_time(theirs)}
        yield (
            ("gather", f"width {width}", "offsets", name, n, m),
            x.nbytes + out.nbytes + 8 * n + offsets.nbytes,
            times,
        )


def scatter_add(out: Tensor, index: Tensor, x: Tensor) -> None:
    out.zero_().scatter_add_(0, index, x)


def scatter_cells(bridge: Bridge) -> Iterator[Cell]:
    for n, width in itertools.product((1_000_000, 1 << 22), (64, 128, 256)):
        x, scratch = whole_numbers(n, width), torch.empty(8 * n, dtype=torch.int32)
        for m in (16, 1000, n // 50, n // 4):
            ids = torch.randint(0, m, (n,), dtype=torch.int32)
            want, out = torch.empty(m, width), torch.empty(m, width)
            theirs = partial(scatter_add, want, ids.long().unsqueeze(1).expand_as(x), x)
            rival = median_time(theirs)
            ours = partial(bridge, "scatter", ids, n, m, width, scratch, scratch.nbytes, x, out)
            yield (
                ("scatter", f"width {width}", "unsorted ids", f"m{m}/{n}", n, m),
                x.nbytes + out.nbytes + ids.nbytes,
                {"segops": checked_time("a scatter", ours, out, want), "scatter_add_": rival},
            )


def head_dots(x: Tensor, y: Tensor, columns: Tensor, ids: Tensor, heads: int) -> Tensor:
    return (x[columns] * y[ids]).unflatten(1, (heads, -1)).sum(2)


def head_cells(bridge: Bridge) -> Iterator[Cell]:
    """A graph as large as ogbn-arxiv, with random sources."""
    n, nodes, width = 1_166_243, 169_343, 128
    columns = torch.randint(0, nodes, (n,), dtype=torch.int32)
    x, y = whole_numbers(nodes, width), whole_numbers(n, width)
    for name in ("L7", "zipf"):
        offsets = offsets_of(name, n)
        m, ids = len(offsets) - 1, torch.repeat_interleave(offsets.diff()).int()
        times = {}
        for method, heads in [("segops", 8), ("one weight", 1)]:
            w, want, out = whole_numbers(n, heads), torch.empty(m, width), torch.empty(m, width)
            index_add(want, ids, x[columns] * w.repeat_interleave(width // heads, dim=1))
            ours = partial(bridge, "spmm", offsets, n, m, width, heads, columns, w, x, out)
            times[method] = checked_time(name, ours, out, want)
        moved = (n + m) * width * 4
        yield ("heads", "weighted_sum_f32 x8", "offsets", name, n, m), moved, times

        for (type_name, (code, dtype)), heads in itertools.product(TYPES.items(), (1, 8)):
            arrays = x.to(dtype), y.to(dtype)
            compiled = torch.compile(head_dots, dynamic=False)
            theirs = partial(compiled, *arrays, columns, ids, heads)
            want, rival = theirs(), median_time(theirs, 4)
            out = torch.empty_like(want)
            for layout, index in [("ids", ids), ("offsets", offsets)]:
                sizes = (int(index is ids), index, n, m, width, heads)
                ours = partial(bridge, "element_dot", code, *sizes, columns, *arrays, out)
                yield (
                    ("heads", f"element_dot_{type_name} x{heads}", layout, name, n, m),
                    (n + m) * width * dtype.itemsize + out.nbytes,
                    {"segops": checked_time(name, ours, out, want), "torch.compile": rival},
                )


def envelopes_of(keys: Tensor, pages: Tensor | None) -> tuple[Tensor, Tensor]:
    wide = (keys if pages is None else keys[pages]).bfloat16()
    return wide.amin(1), wide.amax(1)


def scores_of(least: Tensor, greatest: Tensor, queries: Tensor, table: Tensor) -> Tensor:
    q = queries.float().unsqueeze(1)
    return torch.maximum(q * least[table], q * greatest[table]).sum(2)


def indexer_cells(bridge: Bridge) -> Iterator[Cell]:
    """The stages of examples/page_scores.c, where every request has all its pages."""
    requests, length, k = 128, 2048, 32
    pages = requests * length

    def cell(stage: str, moved: int, ours: float, rival: str, theirs: Call) -> Cell:
        times = {"segops": ours, rival: median_time(theirs, 10)}
        return ("indexer", stage, "pages", f"{requests}x{length}", pages, requests), moved, times

    least, greatest = torch.empty(2, pages, 128, dtype=torch.bfloat16)
    for stage, dtype, listed in [
        ("fp8 envelopes", torch.float8_e4m3fn, None),
        ("bf16 envelopes", torch.bfloat16, None),
        ("256 envelopes", torch.bfloat16, torch.randperm(pages)[:256].int()),
    ]:
        keys = torch.randn(pages, 16, 128, dtype=torch.bfloat16).to(dtype)
        theirs = partial(torch.compile(envelopes_of, dynamic=False), keys, listed)
        scope = (0, 0) if listed is None else (listed, len(listed))
        ours = partial(
            bridge, "envelopes", dtype.itemsize % 2, pages, *scope, keys, least, greatest
        )
        ours()
        for got, want in zip((least, greatest), theirs()):
            if not want.equal(got if listed is None else got[listed]):
                raise SystemExit(f"segops and PyTorch differ on {stage}")
        moved = len(want) * (keys[0].nbytes + 2 * want[0].nbytes)
        yield cell(stage, moved, median_time(ours, 10), "torch.compile", theirs)

    least, greatest = envelopes_of(whole_numbers(pages, 2, 128), None)
    queries, lengths = (
        whole_numbers(requests, 128).bfloat16(),
        torch.full((requests,), length).int(),
    )
    table, out = torch.randperm(pages).int().view(requests, -1), torch.empty(requests, length)
    theirs = partial(torch.compile(scores_of, dynamic=False), least, greatest, queries, table)
    ours = partial(bridge, "scores", requests, least, greatest, queries, lengths, table, out)
    us = checked_time("scores", ours, out, theirs(), 10)
    yield cell("scores", 2 * (least.nbytes + out.nbytes), us, "torch.compile", theirs)

    scores = torch.randn(requests, length)
    ours = partial(bridge, "page_softmax", requests, lengths, scores, out)
    us = checked_time("softmax", ours, out, scores.softmax(1), 10)
    yield cell("softmax", 2 * out.nbytes, us, "torch.softmax", partial(scores.softmax, 1))

    values, slots = torch.empty(requests, k), torch.empty(requests, k, dtype=torch.int64)
    ours = partial(bridge, "best_pages", requests, lengths, scores, k, values, slots)
    us = checked_time("top_k", ours, values, scores.topk(k).values, 10)
    yield cell("top 32", out.nbytes + 3 * values.nbytes, us, "torch.topk", partial(scores.topk, k))


def chained_softmax(x: Tensor, ids: Tensor, m: int) -> Tensor:
    top = x.new_full((m,), -torch.inf).scatter_reduce_(0, ids, x, "amax")
    powers = (x - top.gather(0, ids)).exp_()
    return powers.div_(powers.new_zeros(m).scatter_add_(0, ids, powers).gather(0, ids))


def softmax_cells(bridge: Bridge) -> Iterator[Cell]:
    for name in LARGE_SHAPES:
        n = 1 << (22 if name == "gaps" else 26)
        x, offsets = torch.randn(n), offsets_of(name, n)
        m = len(offsets) - 1
        ids = torch.repeat_interleave(offsets.diff().long())
        # Its atomic sums lose too much in f32.
        want, out = chained_softmax(x.double(), ids, m).float(), torch.empty(n)
        theirs = median_time(partial(chained_softmax, x, ids, m))
        for layout, index in [("ids", ids.int()), ("offsets", offsets)]:
            ours = partial(bridge, "softmax", int(layout == "ids"), index, n, m, x, out)
            times = {"segops": checked_time(name, ours, out, want), "scatter and gather": theirs}
            yield ("softmax", "f32", layout, name, n, m), 8 * n + index.nbytes, times


def group_cells(bridge: Bridge) -> Iterator[Cell]:
    n = 1 << 26
    order, scratch = torch.empty(n, dtype=torch.int32), torch.empty(4 * n, dtype=torch.int32)
    for m in (200, 60_000, 6_000_000):
        ids = torch.randint(0, m, (n,), dtype=torch.int32)
        offsets = ids.new_empty(m + 1)
        ours = partial(bridge, "group", ids, n, m, offsets, order, scratch, scratch.nbytes)
        theirs = partial(torch.argsort, ids, stable=True)
        ours()
        if not (
            order.long().equal(theirs()) and offsets.diff().long().equal(ids.bincount(minlength=m))
        ):
            raise SystemExit(f"segops and PyTorch differ on {m} groups")
        times = {"segops": median_time(ours), "argsort": median_time(theirs)}
        yield ("group", "i32", "unsorted ids", "random", n, m), 8 * n + offsets.nbytes, times


def main() -> None:
    studies = {
        "axis": axis_cells,
        "rows": row_cells,
        "small-rows": small_row_cells,
        "maps": map_cells,
        "subset": subset_cells,
        "axis-softmax": axis_softmax_cells,
        "gather": gather_cells,
        "scatter": scatter_cells,
        "heads": head_cells,
        "indexer": indexer_cells,
        "softmax": softmax_cells,
        "group": group_cells,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("library", help="torch_bridge.cu, built as a shared library")
    parser.add_argument("--only", choices=studies, action="append", help="the default is all")
    parser.add_argument("--csv", default="versus_torch.csv", help="where to write the results")
    options = parser.parse_args()
    if not torch.cuda.is_available():
        raise SystemExit("this benchmark needs a GPU")
    bridge = open_bridge(options.library)
    torch.manual_seed(1)
    stream = torch.cuda.Stream()
    with (
        open(options.csv, "w", newline="") as file,
        torch.cuda.stream(stream),
        torch.device("cuda"),
    ):
        bridge("init", stream.cuda_stream)
        words = torch.zeros(1 << 28)
        launch_us = median_time(partial(bridge, "read", words, 0), 100)
        bytes_per_us = words.nbytes / (
            median_time(partial(bridge, "read", words, words.nbytes), 4) - launch_us
        )
        machine = f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}"
        print(f"{machine}: read {bytes_per_us / 1000:.0f} GB/s")
        table = csv.writer(file, lineterminator="\n")
        table.writerow(["grid", "pair", "layout", "shape", "n", "m", "method", "us", "floor_us"])
        for study in options.only or studies:
            for key, moved, times in studies[study](bridge):
                floor_us = moved / bytes_per_us + launch_us
                table.writerows(
                    [*key, method, f"{us:.2f}", f"{floor_us:.2f}"] for method, us in times.items()
                )
                print(
                    *key[:4],
                    f"{floor_us / times['segops']:.0%} of floor",
                    *(f"{method} {us:.1f} us" for method, us in times.items()),
                    sep=", ",
                    flush=True,
                )


if __name__ == "__main__":
    main()
