"""Turns torch_scatter's broadcast index along any dim into segments of rows, and back."""

import math

import torch
from torch import Tensor

from ._checks import INDEX, REAL, as_size, check_tensor
from ._segments import Segments, count_of


def check_dim(dim: int, src: Tensor) -> int:
    if not -src.dim() <= dim < src.dim():
        raise IndexError(f"dim must be a dimension of src {list(src.shape)}, not {dim}")
    return dim % len(src.shape)


def check_pair(src: Tensor, name: str, index: Tensor, out: Tensor | None) -> None:
    check_tensor("src", src, None)
    if src.is_complex():
        raise TypeError(f"src must be real or integer, not {src.dtype}")
    check_tensor(name, index, INDEX, src.device)
    if out is not None:
        check_tensor("out", out, (src.dtype,), src.device)
        if out.dim() != src.dim():
            raise ValueError(f"out must have {src.dim()} dimensions as src has, not {out.dim()}")
    if src.dim() == 0 or index.dim() > src.dim():
        raise ValueError(f"{name} {list(index.shape)} does not broadcast to src {list(src.shape)}")


def aligned(index: Tensor, src: Tensor, dim: int) -> Tensor:
    """With as many dims as src: one alone is `dim`, and several are the first."""
    before = dim if index.dim() == 1 else 0
    return index[(None,) * before + (...,) + (None,) * (src.dim() - index.dim() - before)]


class Folding:
    """Dims along which the index varies get segments of their own. The others are columns."""

    def __init__(self, name: str, index: Tensor, src: Tensor, dim: int, n: int) -> None:
        """`index` is aligned, and n is the number of elements along `dim`."""
        others = [d for d in range(src.dim()) if d != dim]
        if any(index.shape[d] != 1 and index.shape[d] != src.shape[d] for d in others):
            raise ValueError(
                f"{name} {list(index.shape)} does not broadcast to src {list(src.shape)}"
            )
        outer = [
            d
            for d in others
            if index.shape[d] != 1 and (index.stride(d) != 0 or index.shape[d] == 0)
        ]
        inner = [d for d in others if d not in outer]
        self.dims = [*outer, dim, *inner]
        self.outer = [src.shape[d] for d in outer]
        self.inner = [src.shape[d] for d in inner]
        self.batches, self.n, self.dtype = math.prod(self.outer), n, src.dtype
        first = tuple(slice(0, 1) if d in inner else slice(None) for d in range(src.dim()))
        self.index = index[first].permute(self.dims).reshape(self.batches, index.shape[dim])

    def by_ids(self, m: int, is_sorted: bool) -> Segments:
        ids = self.index.expand(self.batches, self.n)
        if self.batches == 1:
            return (Segments.from_sorted_ids if is_sorted else Segments.from_ids)(ids[0], m)
        starts = torch.arange(self.batches, device=ids.device).unsqueeze(1) * m
        return Segments.from_ids(
            (ids + starts).where((ids >= 0) & (ids < m), -1).flatten(), self.batches * m
        )

    def by_offsets(self) -> Segments:
        if self.batches == 1:
            return Segments.from_offsets(self.index[0], self.n)
        m = self.index.shape[1] - 1
        places = torch.arange(self.n, device=self.index.device).repeat(self.batches, 1)
        self.index = torch.searchsorted(self.index.long().contiguous(), places, right=True) - 1
        return self.by_ids(m, is_sorted=False)

    def rows(self, src: Tensor) -> Tensor:
        length = src.shape[self.dims[len(self.outer)]]
        rows = src.permute(self.dims).reshape(self.batches * length, math.prod(self.inner))
        return rows if rows.dtype in REAL else rows.long()

    def restore(self, rows: Tensor, length: int) -> Tensor:
        back = [self.dims.index(d) for d in range(len(self.dims))]
        return rows.reshape(*self.outer, length, *self.inner).permute(back).contiguous()


class Call:
    """The rows and segments of one call, whose m is the size of its result along `dim`."""

    def __init__(
        self, src: Tensor, folding: Folding, segments: Segments, m: int, out: Tensor | None
    ) -> None:
        self.folding, self.segments, self.m, self.out = folding, segments, m, out
        self.rows, self.index = folding.rows(src), segments._index

    def lengths(self) -> Tensor:
        return self.segments.lengths().unsqueeze(1)

    def held(self) -> Tensor | None:
        """A copy, since autograd may keep it while `out` is overwritten."""
        return None if self.out is None else self.folding.rows(self.out).clone()

    def finish(self, rows: Tensor, length: int | None = None) -> Tensor:
        result = self.folding.restore(rows, self.m if length is None else length)
        return result.to(self.folding.dtype) if self.out is None else self.out.copy_(result)


def check_out(out: Tensor | None, src: Tensor, dim: int, length: int) -> None:
    shape = [length if d == dim else src.shape[d] for d in range(src.dim())]
    if out is not None and list(out.shape) != shape:
        raise ValueError(f"out must have the shape {shape}, not {list(out.shape)}")


def by_index(
    src: Tensor, index: Tensor, dim: int | None, out: Tensor | None, dim_size: int | None
) -> Call:
    """With no `dim`, the index is sorted along its last."""
    check_pair(src, "index", index, out)
    along = check_dim(index.dim() - 1 if dim is None else dim, src)
    index = aligned(index, src, along)
    if index.shape[along] != 1 and index.shape[along] != src.shape[along]:
        raise ValueError(f"index {list(index.shape)} does not broadcast to src {list(src.shape)}")
    if out is not None:
        m = out.shape[along]
    elif dim_size is not None:
        m = as_size("dim_size", dim_size)
    else:
        m = count_of(index, None) if src.numel() > 0 else 0
    check_out(out, src, along, m)
    folding = Folding("index", index, src, along, src.shape[along])
    return Call(src, folding, folding.by_ids(m, is_sorted=dim is None), m, out)


def last_dim(src: Tensor, name: str, index: Tensor, out: Tensor | None) -> int:
    check_pair(src, name, index, out)
    if index.dim() == 0:
        raise ValueError(f"{name} must have a dimension")
    return len(index.shape) - 1


def by_indptr(src: Tensor, indptr: Tensor, out: Tensor | None) -> Call:
    dim = last_dim(src, "indptr", indptr, out)
    if indptr.shape[dim] == 0:
        indptr = indptr.new_zeros(*indptr.shape[:dim], 1)
    check_out(out, src, dim, indptr.shape[dim] - 1)
    folding = Folding("indptr", aligned(indptr, src, dim), src, dim, src.shape[dim])
    return Call(src, folding, folding.by_offsets(), indptr.shape[dim] - 1, out)


def gather_by_index(src: Tensor, index: Tensor, out: Tensor | None) -> Call:
    dim = last_dim(src, "index", index, out)
    check_out(out, src, dim, index.shape[dim])
    folding = Folding("index", aligned(index, src, dim), src, dim, index.shape[dim])
    return Call(src, folding, folding.by_ids(src.shape[dim], is_sorted=False), src.shape[dim], out)


def gather_by_indptr(src: Tensor, indptr: Tensor, out: Tensor | None) -> Call:
    dim = last_dim(src, "indptr", indptr, out)
    if indptr.shape[dim] == 0:
        indptr = indptr.new_zeros(*indptr.shape[:dim], 1)
    if indptr.shape[dim] != src.shape[dim] + 1:
        raise ValueError(f"indptr must have {src.shape[dim] + 1} offsets, not {indptr.shape[dim]}")
    if out is not None:
        n = out.shape[dim]
    else:
        n = as_size("the last of indptr", int(indptr.flatten()[-1])) if src.numel() > 0 else 0
    check_out(out, src, dim, n)
    folding = Folding("indptr", aligned(indptr, src, dim), src, dim, n)
    return Call(src, folding, folding.by_offsets(), src.shape[dim], out)
