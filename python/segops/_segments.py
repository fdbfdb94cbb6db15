"""How elements divide into segments, and which rows they read."""

import torch
from torch import Tensor

from ._checks import as_size, check_index, check_rows
from ._dispatch import evaluate, is_element
from ._kernels import Index


def count_of(ids: Tensor, m: int | None) -> int:
    if m is not None:
        return as_size("m", m)
    return max(int(ids.max()) + 1, 0) if ids.numel() > 0 else 0


def grouped(ids: Tensor, m: int) -> list[Tensor]:
    return [ids, *evaluate("group", ids, None, [], m)]


class Segments:
    """A division of n elements into m segments, made by one of the `from_` methods.

    It holds its grouping, so make it once for all calls on the same ids or offsets, and again when
    those change. An element in no segment is padding: reductions ignore it, and it gets 0. Leaving
    out m or n reads it from the tensor, which waits for a GPU and cannot be compiled or captured.
    """

    def __init__(self, _index: Index) -> None:
        self._index = _index

    @staticmethod
    def from_ids(ids: Tensor, m: int | None = None) -> "Segments":
        """Element i is in segment ids[i]. The ids may be in any order, and outside [0, m)."""
        check_index("ids", ids)
        return Segments(grouped(ids.detach().contiguous(), count_of(ids, m)))

    @staticmethod
    def from_sorted_ids(ids: Tensor, m: int | None = None) -> "Segments":
        """The same and quicker, for ids that never decrease."""
        check_index("ids", ids)
        (offsets,) = evaluate("ids_to_offsets", ids, None, [], count_of(ids, m))
        return Segments([ids.detach().contiguous(), offsets, offsets.new_empty(0)])

    @staticmethod
    def from_offsets(offsets: Tensor, n: int | None = None) -> "Segments":
        """Segment s is the elements from offsets[s] up to offsets[s + 1]."""
        check_index("offsets", offsets)
        if offsets.shape[0] == 0:
            raise ValueError("offsets must have m + 1 entries, but has none")
        n = as_size("the last of offsets", int(offsets[-1])) if n is None else as_size("n", n)
        (ids,) = evaluate("offsets_to_ids", offsets, None, [], n)
        return Segments([ids, offsets.detach().contiguous(), offsets.new_empty(0)])

    @staticmethod
    def from_lengths(lengths: Tensor, n: int | None = None) -> "Segments":
        """Segment s is the next lengths[s] elements."""
        check_index("lengths", lengths)
        return Segments.from_offsets(torch.nn.functional.pad(lengths.cumsum(0), (1, 0)), n)

    @property
    def n(self) -> int:
        """The number of elements, padding included."""
        n: int = self._index[0].shape[0]
        return n

    @property
    def m(self) -> int:
        """The number of segments."""
        m: int = self._index[1].shape[0] - 1
        return m

    @property
    def device(self) -> torch.device:
        return self._index[0].device

    def lengths(self) -> Tensor:
        """The number of elements in each segment, as int64."""
        return self._index[1].diff().long()

    def gather(self, index: Tensor, rows: int) -> "Gather":
        """Prepares `gather=` for several calls on an x of so many rows."""
        return Gather(self, index, rows)

    def __repr__(self) -> str:
        return f"Segments(n={self.n}, m={self.m}, device={self.device})"


def with_gather(segments: Segments, index: Tensor, rows: int, with_backward: bool) -> Index:
    """The segments' index and the clamped rows; and then the same from the other end of each edge.
    The rows are our own copies, since the library does not check them."""
    check_index("gather", index, segments.device)
    check_rows("gather", index, segments.n, "element")
    if rows == 0 and segments.n > 0:
        raise ValueError("gather has no row to read: x is empty")
    ids, offsets, order = segments._index
    if max(rows, segments.m) >= 1 << 31 and order.dtype != torch.int64:
        order = order.long()
    sources = index.long().clamp(0, rows - 1).to(order.dtype)
    if not with_backward:
        return [ids, offsets, order, sources]
    back_ids, back_offsets, back_order = grouped(
        sources.where(is_element(segments._index), -1), rows
    )
    targets = ids.long().clamp(0, segments.m - 1).to(order.dtype)
    return [
        ids,
        offsets,
        order,
        sources,
        back_ids,
        back_offsets,
        back_order.to(order.dtype),
        targets,
    ]


class Gather:
    """The row of x that each element reads, with the grouping that the backward pass needs."""

    def __init__(self, segments: Segments, index: Tensor, rows: int) -> None:
        self._segments = segments
        self._rows = as_size("rows", rows)
        self._index = with_gather(segments, index, self._rows, with_backward=True)
