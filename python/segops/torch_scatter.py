"""The functions of torch_scatter 2.1, with its signatures and results, and repeatable.

An index outside the result is ignored. Each call groups its index anew, so where one serves several
calls, `segops.Segments` is quicker.
"""

from typing import Literal

import torch
from torch import Tensor

from ._checks import REAL, check_tensor
from ._dispatch import differentiate, is_element
from ._folding import Call, by_index, by_indptr, gather_by_index, gather_by_indptr
from ._functions import extreme
from ._gradients import divide

__all__ = [
    "gather_coo",
    "gather_csr",
    "scatter",
    "scatter_add",
    "scatter_log_softmax",
    "scatter_logsumexp",
    "scatter_max",
    "scatter_mean",
    "scatter_min",
    "scatter_mul",
    "scatter_softmax",
    "scatter_std",
    "scatter_sum",
    "segment_add_coo",
    "segment_add_csr",
    "segment_coo",
    "segment_csr",
    "segment_max_coo",
    "segment_max_csr",
    "segment_mean_coo",
    "segment_mean_csr",
    "segment_min_coo",
    "segment_min_csr",
    "segment_sum_coo",
    "segment_sum_csr",
]


def _sum(call: Call, keeps: bool) -> Tensor:
    total, held = differentiate("sum", call.rows, None, call.index), call.held() if keeps else None
    return total if held is None else total + held


def _mean(call: Call, keeps: bool, rounding: Literal["floor", "trunc"]) -> Tensor:
    if not call.rows.is_floating_point():
        return _sum(call, keeps).div(call.lengths().clamp(min=1), rounding_mode=rounding)
    mean, held = differentiate("mean", call.rows, None, call.index), call.held() if keeps else None
    return mean if held is None else mean + divide(held, call.lengths().clamp(min=1))


def _extreme(op: str, call: Call, keeps: bool) -> tuple[Tensor, Tensor]:
    """Where no element wins, the value is that of `out` or else 0, and the position is n."""
    values, positions = extreme(op, call.rows, call.index)
    wins, held = positions >= 0, call.held() if keeps else None
    if held is not None:
        wins = wins & (values > held if op == "argmax" else values < held)
    n = call.folding.n
    local = (positions % max(n, 1)).where(wins, n)
    return call.finish(values.where(wins, 0 if held is None else held)), call.folding.restore(
        local, call.m
    )


def _gather(call: Call) -> Tensor:
    copies, held = differentiate("broadcast", call.rows, None, call.index), call.held()
    if held is not None:
        copies = copies.where(is_element(call.index).unsqueeze(1), held)
    return call.finish(copies, call.folding.n)


def _real(src: Tensor, index: Tensor, dim: int, out: Tensor | None, dim_size: int | None) -> Call:
    check_tensor("src", src, REAL)
    return by_index(src, index, dim, out, dim_size)


def _check_reduce(reduce: str, *more: str) -> None:
    names = ("sum", "add", "mean", "min", "max", *more)
    if reduce not in names:
        raise ValueError(f"reduce must be one of {', '.join(names)}, not {reduce!r}")


def scatter_sum(
    src: Tensor,
    index: Tensor,
    dim: int = -1,
    out: Tensor | None = None,
    dim_size: int | None = None,
) -> Tensor:
    """Adds src into the places that `index` gives along `dim`, on top of any `out`."""
    call = by_index(src, index, dim, out, dim_size)
    return call.finish(_sum(call, keeps=True))


def scatter_mul(
    src: Tensor,
    index: Tensor,
    dim: int = -1,
    out: Tensor | None = None,
    dim_size: int | None = None,
) -> Tensor:
    """The product, times any `out`; 1 if empty."""
    call = by_index(src, index, dim, out, dim_size)
    product, held = differentiate("prod", call.rows, None, call.index), call.held()
    return call.finish(product if held is None else product * held)


def scatter_mean(
    src: Tensor,
    index: Tensor,
    dim: int = -1,
    out: Tensor | None = None,
    dim_size: int | None = None,
) -> Tensor:
    """That sum over the count. Integers round down."""
    call = by_index(src, index, dim, out, dim_size)
    return call.finish(_mean(call, keeps=True, rounding="floor"))


def scatter_min(
    src: Tensor,
    index: Tensor,
    dim: int = -1,
    out: Tensor | None = None,
    dim_size: int | None = None,
) -> tuple[Tensor, Tensor]:
    """The least and its position; 0 and src.size(dim) if empty."""
    return _extreme("argmin", by_index(src, index, dim, out, dim_size), keeps=True)


def scatter_max(
    src: Tensor,
    index: Tensor,
    dim: int = -1,
    out: Tensor | None = None,
    dim_size: int | None = None,
) -> tuple[Tensor, Tensor]:
    """The greatest and its position; 0 and src.size(dim) if empty."""
    return _extreme("argmax", by_index(src, index, dim, out, dim_size), keeps=True)


def scatter(
    src: Tensor,
    index: Tensor,
    dim: int = -1,
    out: Tensor | None = None,
    dim_size: int | None = None,
    reduce: str = "sum",
) -> Tensor:
    """One of the above, by name, without positions."""
    _check_reduce(reduce, "mul")
    if reduce in ("min", "max"):
        return (scatter_min if reduce == "min" else scatter_max)(src, index, dim, out, dim_size)[0]
    chosen = scatter_mean if reduce == "mean" else scatter_mul if reduce == "mul" else scatter_sum
    return chosen(src, index, dim, out, dim_size)


def segment_sum_coo(
    src: Tensor, index: Tensor, out: Tensor | None = None, dim_size: int | None = None
) -> Tensor:
    """As `scatter_sum`, along the last dim of an index that is sorted there."""
    call = by_index(src, index, None, out, dim_size)
    return call.finish(_sum(call, keeps=True))


def segment_mean_coo(
    src: Tensor, index: Tensor, out: Tensor | None = None, dim_size: int | None = None
) -> Tensor:
    """As `scatter_mean`, likewise."""
    call = by_index(src, index, None, out, dim_size)
    return call.finish(_mean(call, keeps=True, rounding="floor"))


def segment_min_coo(
    src: Tensor, index: Tensor, out: Tensor | None = None, dim_size: int | None = None
) -> tuple[Tensor, Tensor]:
    """As `scatter_min`, likewise."""
    return _extreme("argmin", by_index(src, index, None, out, dim_size), keeps=True)


def segment_max_coo(
    src: Tensor, index: Tensor, out: Tensor | None = None, dim_size: int | None = None
) -> tuple[Tensor, Tensor]:
    """As `scatter_max`, likewise."""
    return _extreme("argmax", by_index(src, index, None, out, dim_size), keeps=True)


def segment_coo(
    src: Tensor,
    index: Tensor,
    out: Tensor | None = None,
    dim_size: int | None = None,
    reduce: str = "sum",
) -> Tensor:
    """One of those, by name, without positions."""
    _check_reduce(reduce)
    if reduce in ("min", "max"):
        return (segment_min_coo if reduce == "min" else segment_max_coo)(src, index, out, dim_size)[
            0
        ]
    return (segment_mean_coo if reduce == "mean" else segment_sum_coo)(src, index, out, dim_size)


def gather_coo(src: Tensor, index: Tensor, out: Tensor | None = None) -> Tensor:
    """The entries of src that `index` names, along its last dim."""
    return _gather(gather_by_index(src, index, out))


def segment_sum_csr(src: Tensor, indptr: Tensor, out: Tensor | None = None) -> Tensor:
    """The sums between the offsets in the last dim of `indptr`. It overwrites any `out`."""
    call = by_indptr(src, indptr, out)
    return call.finish(_sum(call, keeps=False))


def segment_mean_csr(src: Tensor, indptr: Tensor, out: Tensor | None = None) -> Tensor:
    """The means. Integers round towards 0."""
    call = by_indptr(src, indptr, out)
    return call.finish(_mean(call, keeps=False, rounding="trunc"))


def segment_min_csr(
    src: Tensor, indptr: Tensor, out: Tensor | None = None
) -> tuple[Tensor, Tensor]:
    """The least and their positions."""
    return _extreme("argmin", by_indptr(src, indptr, out), keeps=False)


def segment_max_csr(
    src: Tensor, indptr: Tensor, out: Tensor | None = None
) -> tuple[Tensor, Tensor]:
    """The greatest and their positions."""
    return _extreme("argmax", by_indptr(src, indptr, out), keeps=False)


def segment_csr(
    src: Tensor, indptr: Tensor, out: Tensor | None = None, reduce: str = "sum"
) -> Tensor:
    """One of those, by name, without positions."""
    _check_reduce(reduce)
    if reduce in ("min", "max"):
        return (segment_min_csr if reduce == "min" else segment_max_csr)(src, indptr, out)[0]
    return (segment_mean_csr if reduce == "mean" else segment_sum_csr)(src, indptr, out)


def gather_csr(src: Tensor, indptr: Tensor, out: Tensor | None = None) -> Tensor:
    """Repeats each entry of src between its offsets."""
    return _gather(gather_by_indptr(src, indptr, out))


def scatter_std(
    src: Tensor,
    index: Tensor,
    dim: int = -1,
    out: Tensor | None = None,
    dim_size: int | None = None,
    unbiased: bool = True,
) -> Tensor:
    """The standard deviation, whose divisor gains 1e-6. Any `out` joins the squared deviations."""
    call = _real(src, index, dim, out, dim_size)
    wide = torch.promote_types(src.dtype, torch.float32)
    lengths, held = call.lengths().to(wide), call.held()
    squares = differentiate("var", call.rows.to(wide), None, call.index) * lengths
    squares = squares if held is None else squares + held
    variance = squares / ((lengths - int(unbiased)).clamp(min=1) + 1e-6)
    return call.finish(variance.masked_fill(variance == 0, 1).sqrt().masked_fill(variance == 0, 0))


def scatter_logsumexp(
    src: Tensor,
    index: Tensor,
    dim: int = -1,
    out: Tensor | None = None,
    dim_size: int | None = None,
    eps: float = 1e-12,
) -> Tensor:
    """The log of the sum of exp(src), and of exp(out); 0 in place of -inf. It needs no `eps`."""
    call = _real(src, index, dim, out, dim_size)
    total, held = differentiate("logsumexp", call.rows, None, call.index), call.held()
    if held is not None:
        is_empty = total == -torch.inf
        total = total.masked_fill(is_empty, 0).logaddexp(held).where(~is_empty, held)
    return call.finish(total.masked_fill(total == -torch.inf, 0))


def scatter_softmax(
    src: Tensor, index: Tensor, dim: int = -1, dim_size: int | None = None
) -> Tensor:
    """The softmax among the entries that share an index."""
    call = _real(src, index, dim, None, dim_size)
    return call.finish(differentiate("softmax", call.rows, None, call.index), call.folding.n)


def scatter_log_softmax(
    src: Tensor, index: Tensor, dim: int = -1, eps: float = 1e-12, dim_size: int | None = None
) -> Tensor:
    """Its logarithm, which needs no `eps`."""
    call = _real(src, index, dim, None, dim_size)
    return call.finish(differentiate("log_softmax", call.rows, None, call.index), call.folding.n)


scatter_add, segment_add_coo, segment_add_csr = scatter_sum, segment_sum_coo, segment_sum_csr
