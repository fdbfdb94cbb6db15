"""Each public operation, with what plain PyTorch gives for one segment of it."""

from collections.abc import Callable
from typing import NamedTuple

import torch

import segops
from segops import Segments

LAYOUTS = ["ids", "sorted_ids", "offsets", "lengths"]


def make_segments(layout, lengths, device, padding=2):
    """Returns them, and each element's segment."""
    lengths = torch.tensor(lengths, dtype=torch.int64)
    m, front = len(lengths), 0 if layout == "lengths" else padding
    ids = torch.cat(
        [torch.full((front,), -3), torch.repeat_interleave(lengths), torch.full((padding,), m)]
    )
    if layout == "ids":
        ids = ids[torch.randperm(len(ids))]
        return Segments.from_ids(ids.to(device), m), ids
    if layout == "sorted_ids":
        return Segments.from_sorted_ids(ids.int().to(device), m), ids
    if layout == "lengths":
        return Segments.from_lengths(lengths.int().to(device), len(ids)), ids
    offsets = torch.nn.functional.pad(lengths.cumsum(0), (1, 0)) + front
    return Segments.from_offsets(offsets.to(device), len(ids)), ids


class Case(NamedTuple):
    call: Callable  # of segments and the inputs
    shapes: list  # of the inputs; each starts with n, m or rows
    plain: Callable  # of one segment's part of the inputs, where a gathered x has been gathered
    per_element: bool = False


ROWS = 5


def sources(n):
    return torch.arange(n) * 7 % (ROWS + 2) - 1  # some are outside x


def gathering(function, prepared=False, **options):
    def call(segments, x, weight=None):
        gather = sources(segments.n).to(segments.device)
        gather = segments.gather(gather, ROWS) if prepared else gather
        return function(x, segments, weight=weight, gather=gather, **options)

    return call


def by(function, **options):
    return lambda segments, *inputs: function(*inputs, segments, **options)


def weighing(function, **options):
    return lambda segments, x, w: function(x, segments, weight=w, **options)


def spread(w, x):
    w = w.reshape(len(x), w.shape[1:].numel())
    return w.repeat_interleave(x.shape[1:].numel() // w.shape[1], dim=1).view(x.shape)


def weighted_sum(x, w):
    return (x * spread(w, x)).sum(0)


def weighted_mean(x, w):
    return weighted_sum(x, w) / spread(w, x).sum(0) if len(x) else x.sum(0)


def plain_mean(x):
    return x.sum(0) / max(len(x), 1)


def variance(correction):
    return lambda x: x.var(0, correction=correction) if len(x) > correction else 0 * x.sum(0)


def best(k, largest):
    def plain(x):
        filler = x.new_full((k,), -9.0)
        return torch.cat([x.sort(descending=largest).values, filler])[:k]

    def call(segments, x):
        values, positions = segops.top_k(x, segments, k, largest=largest)
        return values.masked_fill(positions < 0, -9)

    return Case(call, [("n",)], plain)


def logsumexp(segments, x):
    return segops.logsumexp(x, segments).clamp(min=-9)


def rms(x):
    return plain_mean(x.square().sum(1)).sqrt() if len(x) else x.sum()


CASES = {
    "sum": Case(by(segops.sum), [("n",)], lambda x: x.sum(0)),
    "sum of vectors": Case(by(segops.sum), [("n", 3)], lambda x: x.sum(0)),
    "invariant sum": Case(by(segops.sum, invariant=True), [("n", 3)], lambda x: x.sum(0)),
    "mean": Case(by(segops.mean), [("n", 2, 2)], plain_mean),
    "weighted sum": Case(weighing(segops.sum), [("n", 3), ("n",)], weighted_sum),
    "sum with heads": Case(weighing(segops.sum), [("n", 2, 3), ("n", 2, 1)], weighted_sum),
    "weighted mean": Case(weighing(segops.mean), [("n", 4), ("n", 2)], weighted_mean),
    "gathered mean": Case(gathering(segops.mean), [("rows", 2)], plain_mean),
    "weighted gather": Case(gathering(segops.sum), [("rows", 2), ("n",)], weighted_sum),
    "messages": Case(gathering(segops.sum, True), [("rows", 2, 2), ("n", 2)], weighted_sum),
    "invariant messages": Case(
        gathering(segops.sum, invariant=True), [("rows",), ("n",)], weighted_sum
    ),
    "max": Case(
        by(segops.max, if_empty=0), [("n", 2)], lambda x: x.amax(0) if len(x) else x.sum(0)
    ),
    "min": Case(by(segops.min, if_empty=0), [("n",)], lambda x: x.amin(0) if len(x) else x.sum(0)),
    "dot": Case(by(segops.dot), [("n",), ("n",)], lambda x, y: (x * y).sum()),
    "dot of vectors": Case(by(segops.dot), [("n", 3), ("n", 3)], lambda x, y: (x * y).sum()),
    "dot of rows": Case(
        by(segops.dot, invariant=True), [("n", 2), ("n", 2)], lambda x, y: (x * y).sum()
    ),
    "var": Case(by(segops.var), [("n", 2)], variance(1)),
    "biased var": Case(by(segops.var, correction=0), [("n",)], variance(0)),
    "logsumexp": Case(logsumexp, [("n", 2)], lambda x: x.logsumexp(0).clamp(min=-9)),
    "softmax": Case(by(segops.softmax), [("n", 2)], lambda x: x.softmax(0), True),
    "log_softmax": Case(by(segops.log_softmax), [("n",)], lambda x: x.log_softmax(0), True),
    "cumsum": Case(by(segops.cumsum), [("n", 2)], lambda x: x.cumsum(0), True),
    "reversed cumsum": Case(
        by(segops.cumsum, reverse=True), [("n",)], lambda x: x.flip(0).cumsum(0).flip(0), True
    ),
    "broadcast": Case(by(segops.broadcast), [("m", 2)], lambda values: values, True),
    "broadcast of vectors": Case(by(segops.broadcast), [("m", 3)], lambda values: values, True),
    "top_k": best(3, True),
    "bottom_k": best(2, False),
    "sort": Case(
        lambda segments, x: segops.sort(x, segments, descending=True)[0],
        [("n",)],
        lambda x: x.sort(descending=True).values,
        True,
    ),
    "rms_norm": Case(by(segops.rms_norm), [("n", 3)], rms),
    "mul": Case(by(segops.mul), [("n", 3), ("m",)], lambda x, y: x * y, True),
    "matvec": Case(by(segops.matvec), [("n", 3), ("m", 3, 3)], lambda x, y: x @ y, True),
}


def make_inputs(case, segments, dtype=torch.float64):
    """Positive, so that weights have a sum to divide by."""
    sizes = {"n": segments.n, "m": segments.m, "rows": ROWS}
    return [
        (torch.rand(sizes[shape[0]], *shape[1:], dtype=torch.float64) + 0.5)
        .to(segments.device, dtype)
        .requires_grad_()
        for shape in case.shapes
    ]


def plain_result(case, ids, m, inputs, like):
    """In float64 on the CPU, one segment at a time."""
    inputs = [tensor.cpu().double() for tensor in inputs]
    out = torch.zeros(len(ids) if case.per_element else m, *like.shape[1:], dtype=torch.float64)
    for s in range(m):
        rows = {"n": ids == s, "m": s, "rows": sources(len(ids)).clamp(0, ROWS - 1)[ids == s]}
        parts = [tensor[rows[shape[0]]] for tensor, shape in zip(inputs, case.shapes)]
        out[ids == s if case.per_element else s] = case.plain(*parts)
    return out
