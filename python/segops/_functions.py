"""The public operations. Segments run along dim 0, and any other dims are columns."""

import math

import torch
from torch import Tensor

from . import _gradients
from ._checks import REAL, as_size, check_rows, check_shape, check_tensor
from ._dispatch import differentiate, evaluate, wants_gradient
from ._kernels import VECTORS, WIDER, Index
from ._segments import Gather, Segments, with_gather


def check_real(name: str, x: Tensor, segments: Segments) -> None:
    if not isinstance(segments, Segments):
        raise TypeError(f"segments must be segops.Segments, not {type(segments).__name__}")
    check_tensor(name, x, REAL, segments.device)


def index_for(x: Tensor, segments: Segments) -> Index:
    check_real("x", x, segments)
    check_rows("x", x, segments.n, "element")
    return segments._index


def common_dtype(x: Tensor, name: str, y: Tensor) -> torch.dtype:
    """Under autocast, mixed types meet in the wider one."""
    if x.dtype != y.dtype and not torch.is_autocast_enabled(x.device.type):
        raise TypeError(f"{name} must be {x.dtype} as x is, not {y.dtype}")
    return torch.promote_types(x.dtype, y.dtype)


def alike(x: Tensor, name: str, y: Tensor) -> tuple[Tensor, Tensor]:
    if x.dtype == y.dtype:
        return x, y
    dtype = common_dtype(x, name, y)
    return x.to(dtype), y.to(dtype)


def gathered_index(x: Tensor, segments: Segments, gather: Tensor | Gather | None) -> Index:
    if gather is None:
        return index_for(x, segments)
    check_real("x", x, segments)
    if not isinstance(gather, Gather):
        if x.dim() == 0:
            raise ValueError("x must have rows to gather, but its shape is []")
        return with_gather(segments, gather, x.shape[0], wants_gradient(x))
    if gather._segments is not segments:
        raise ValueError("gather was made by other segments")
    check_rows("x", x, gather._rows, "row that gather was made for")
    return gather._index


def as_heads(weight: Tensor, x: Tensor, segments: Segments) -> Tensor:
    """As [n] or [n, heads]."""
    check_real("weight", weight, segments)
    check_rows("weight", weight, segments.n, "element")
    heads, width = math.prod(weight.shape[1:]), math.prod(x.shape[1:])
    splits = weight.dim() == x.dim() == 2 and heads > 0 and width % heads == 0
    shared = list(weight.shape[1:])
    while shared and shared[-1] == 1:
        shared.pop()
    if heads == 0 or not (splits or shared == list(x.shape[1 : 1 + len(shared)])):
        raise ValueError(
            f"weight must be [n] or [n, heads], with heads that divide the columns of x "
            f"{list(x.shape)}, but its shape is {list(weight.shape)}"
        )
    return weight if weight.dim() <= 2 else weight.flatten(1)


def fold(
    op: str,
    x: Tensor,
    weight: Tensor | None,
    index: Index,
    dtype: torch.dtype | None,
    invariant: bool,
) -> Tensor:
    """A sum or a mean. Where the library has the wider result, x is read as it is."""
    if dtype is not None and dtype not in REAL:
        raise TypeError(f"out_dtype must be a real type, not {dtype}")
    if dtype is None and weight is not None and weight.dtype != x.dtype:
        dtype = common_dtype(x, "weight", weight)
    if dtype is None or (dtype == x.dtype and (weight is None or weight.dtype == dtype)):
        return differentiate(op, x, weight, index, 0, invariant)
    common = torch.promote_types(x.dtype, dtype)
    if weight is not None:
        common = torch.promote_types(common, weight.dtype)
    widens = WIDER.get(x.dtype) == common and (weight is None or weight.dtype != torch.float64)
    if weight is not None:
        weight = weight.to(torch.float32 if widens else common)
    return differentiate(
        op, x if widens else x.to(common), weight, index, int(widens), invariant
    ).to(dtype)


def sum(
    x: Tensor,
    segments: Segments,
    *,
    weight: Tensor | None = None,
    gather: Tensor | Gather | None = None,
    out_dtype: torch.dtype | None = None,
    invariant: bool = False,
) -> Tensor:
    """The sum of each segment's rows: [n, ...] gives [m, ...].

    weight: [n], or [n, heads] for an x of [n, heads, ...] or [n, heads * columns].
    gather: element i reads x[gather[i]], with no temporary. The indices are clamped to x.
    out_dtype: the type to add in and return, such as float64 for float32 energies.
    invariant: a segment's bits depend only on its own elements, and with `from_ids` not even on
        their order. It is slower.
    """
    index = gathered_index(x, segments, gather)
    weight = None if weight is None else as_heads(weight, x, segments)
    return fold("sum", x, weight, index, out_dtype, invariant)


def mean(
    x: Tensor,
    segments: Segments,
    *,
    weight: Tensor | None = None,
    gather: Tensor | Gather | None = None,
    out_dtype: torch.dtype | None = None,
    invariant: bool = False,
) -> Tensor:
    """The `sum` over the segment's length, or over the sum of its weights; 0 where that is 0."""
    index = gathered_index(x, segments, gather)
    if weight is None:
        return fold("mean", x, None, index, out_dtype, invariant)
    weight = as_heads(weight, x, segments)
    dtype = out_dtype or common_dtype(x, "weight", weight)
    wide = WIDER[dtype] if dtype in (torch.float16, torch.bfloat16) else dtype
    sums = fold("sum", x, weight, index, wide, invariant)
    totals = fold("sum", weight, None, segments._index, wide, invariant)
    inverse = (1 / totals.masked_fill(totals == 0, 1)).masked_fill(totals == 0, 0)
    return _gradients.by_heads(sums, inverse).to(dtype)


def picked(x: Tensor, values: Tensor, positions: Tensor) -> Tensor:
    """The values that a kernel found at those positions, or at -1, with their gradient. No two
    share a position, so PyTorch's atomics add nothing but zeros to any of it."""
    if not wants_gradient(x):
        return values
    if x.shape[0] == 0:
        return values + x.sum()
    rows = positions.clamp(0, x.shape[0] - 1)
    found = x.gather(0, rows.flatten() if x.dim() == 1 else rows).view(values.shape)
    return found.where(positions >= 0, values)


def extreme(op: str, x: Tensor, index: Index) -> tuple[Tensor, Tensor]:
    values, positions = evaluate(op, x, None, index)
    return picked(x, values, positions), positions


def filled(values: Tensor, positions: Tensor, if_empty: float | None) -> Tensor:
    return values if if_empty is None else values.masked_fill(positions < 0, if_empty)


def max(
    x: Tensor, segments: Segments, *, if_empty: float | None = None, invariant: bool = False
) -> Tensor:
    """The greatest of each column, or -inf if empty. The first of equals gets all the gradient.
    It is always invariant."""
    return filled(*extreme("argmax", x, index_for(x, segments)), if_empty)


def min(
    x: Tensor, segments: Segments, *, if_empty: float | None = None, invariant: bool = False
) -> Tensor:
    """The least of each column, or +inf if empty; otherwise as `max`."""
    return filled(*extreme("argmin", x, index_for(x, segments)), if_empty)


def dot(x: Tensor, y: Tensor, segments: Segments, *, invariant: bool = False) -> Tensor:
    """The sum of x * y over each segment and all columns, as [m]."""
    index = index_for(x, segments)
    check_real("y", y, segments)
    check_shape("y", y, *x.shape)
    x, y = alike(x, "y", y)
    if x.shape[1:] == (3,) and x.dtype in VECTORS:
        return differentiate("vector_dot", x, y, index, 0, invariant)
    if x.dim() == 1:
        return differentiate("dot", x, y, index, 0, invariant)
    columns = differentiate("dot", x, y, index, 0, invariant).flatten(1)
    if not invariant:
        return columns.sum(1, dtype=x.dtype)
    ends = torch.arange(segments.m + 1, device=x.device) * columns.shape[1]
    return sum(columns.flatten(), Segments.from_offsets(ends, columns.numel()), invariant=True)


def var(x: Tensor, segments: Segments, *, correction: int = 1, invariant: bool = False) -> Tensor:
    """Each column's variance. `correction` is 0 or 1, and a segment no longer than that gets 0."""
    if correction not in (0, 1):
        raise ValueError(f"correction must be 0 or 1, not {correction}")
    return differentiate("var", x, None, index_for(x, segments), int(correction), invariant)


def logsumexp(x: Tensor, segments: Segments, *, invariant: bool = False) -> Tensor:
    """The logarithm of the sum of exp(x), without overflow; -inf if empty."""
    return differentiate("logsumexp", x, None, index_for(x, segments), 0, invariant)


def softmax(x: Tensor, segments: Segments, *, invariant: bool = False) -> Tensor:
    """exp(x) over its segment's sum of those, in the shape of x."""
    return differentiate("softmax", x, None, index_for(x, segments), 0, invariant)


def log_softmax(x: Tensor, segments: Segments, *, invariant: bool = False) -> Tensor:
    """The logarithm of `softmax`."""
    return differentiate("log_softmax", x, None, index_for(x, segments), 0, invariant)


def cumsum(
    x: Tensor, segments: Segments, *, reverse: bool = False, invariant: bool = False
) -> Tensor:
    """Each element's sum with the earlier ones of its segment, or with the later ones."""
    return differentiate("cumsum", x, None, index_for(x, segments), int(bool(reverse)), invariant)


def broadcast(values: Tensor, segments: Segments, *, invariant: bool = False) -> Tensor:
    """Each element gets its segment's row: [m, ...] gives [n, ...]."""
    check_real("values", values, segments)
    check_rows("values", values, segments.m, "segment")
    return differentiate("broadcast", values, None, segments._index, 0, invariant)


def ranked(op: str, x: Tensor, segments: Segments, option: int) -> tuple[Tensor, Tensor]:
    check_real("x", x, segments)
    check_shape("x", x, segments.n)
    values, positions = evaluate(op, x, None, segments._index, option)
    return picked(x, values, positions), positions


def top_k(x: Tensor, segments: Segments, k: int, *, largest: bool = True) -> tuple[Tensor, Tensor]:
    """The k best of an x of [n], and their positions in x, each as [m, k].

    NaN comes first, and equals keep their order. A shorter segment is filled up with -inf, or +inf
    if not `largest`, at position -1.
    """
    return ranked("top_k" if largest else "bottom_k", x, segments, as_size("k", k))


def sort(x: Tensor, segments: Segments, *, descending: bool = False) -> tuple[Tensor, Tensor]:
    """An x of [n] with each segment sorted among its own places, and where each value came from.

    NaN is the greatest, and equals keep their order. Padding gets 0, from position -1.
    """
    return ranked("sort", x, segments, int(bool(descending)))


def on_vectors(
    op: str, x: Tensor, name: str, y: Tensor | None, segments: Segments, invariant: bool
) -> Tensor:
    """The library has no vectors of bfloat16."""
    check_real("x", x, segments)
    check_shape("x", x, segments.n, 3)
    if y is not None:
        check_real(name, y, segments)
        check_shape(name, y, segments.m, *((3, 3) if op == "matvec" else ()))
        x, y = alike(x, name, y)
    if x.dtype in VECTORS:
        return differentiate(op, x, y, segments._index, 0, invariant)
    y = None if y is None else y.float()
    return differentiate(op, x.float(), y, segments._index, 0, invariant).to(x.dtype)


def rms_norm(x: Tensor, segments: Segments, *, invariant: bool = False) -> Tensor:
    """The root of the mean squared length of the vectors x [n, 3], as [m]."""
    return on_vectors("rms_norm", x, "", None, segments, invariant)


def mul(x: Tensor, y: Tensor, segments: Segments, *, invariant: bool = False) -> Tensor:
    """Each vector of x [n, 3] times its segment's scalar in y [m]."""
    return on_vectors("mul", x, "y", y, segments, invariant)


def matvec(x: Tensor, matrices: Tensor, segments: Segments, *, invariant: bool = False) -> Tensor:
    """x[i] @ matrices[s], for x [n, 3] and matrices [m, 3, 3]: the transpose times the vector."""
    return on_vectors("matvec", x, "matrices", matrices, segments, invariant)
