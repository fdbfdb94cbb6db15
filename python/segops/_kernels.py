"""The library's calls on tensors that have been checked. They record no gradients.

Each takes (x, y, index, option, invariant). `index` describes the segments: their ids, offsets and
order, which is empty if the ids are sorted. With a gather, the rows of x follow, each within x.
"""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from . import _native

Index = Sequence[Tensor]
Outputs = tuple[Tensor, ...]

# As in native/module.c.
UNSORTED_IDS, SORTED_IDS, OFFSETS = range(3)
INVARIANT, REVERSED, ROWS = 1, 2, 4
PAIRS = {name: number for number, name in enumerate(_native.pair_names().split())}

SCALARS = {
    torch.float16: "f16",
    torch.bfloat16: "bf16",
    torch.float32: "f32",
    torch.float64: "f64",
    torch.int32: "i32",
    torch.int64: "i64",
}
VECTORS = {torch.float16: "vec3h", torch.float32: "vec3f", torch.float64: "vec3d"}
WIDER = {torch.float16: torch.float32, torch.bfloat16: torch.float32, torch.float32: torch.float64}
BY_SIZE = {2: torch.float16, 4: torch.float32, 8: torch.float64}
MOST_SELECTED = 2048
# From this many scalars on, a gathered sum is quicker if its indices and weights are put in order.
LEAST_REORDERED = 1 << 25


def index_dtype(largest: int) -> torch.dtype:
    return torch.int32 if largest < 1 << 31 else torch.int64


def run(
    pair: str, call: tuple[int, ...], arrays: Sequence[Tensor], option: int, needs_scratch: bool
) -> None:
    """`call` runs from the layout to the heads."""
    device, stream, scratch = arrays[0].get_device(), 0, (0, 0)
    if device >= 0:
        # As Triton does. torch.cuda.current_stream takes as long as a launch.
        stream = torch._C._cuda_getCurrentRawStream(device)
    if needs_scratch:
        size = _native.scratch_bytes(PAIRS[pair], 0, 0, *call)
        memory = arrays[0].new_empty(size, dtype=torch.uint8)
        scratch = memory.data_ptr(), size
    _native.run(
        PAIRS[pair],
        device,
        stream,
        *call,
        option,
        *scratch,
        *[array.data_ptr() for array in arrays],
    )


def launch(
    pair: str,
    index: Index,
    arrays: Sequence[Tensor],
    flags: int = 0,
    width: int = 1,
    *,
    heads: int = 1,
    option: int = 0,
    layout: int = OFFSETS,
    needs_scratch: bool = False,
) -> None:
    ids, offsets, order = index[:3]
    first = offsets if layout == OFFSETS else ids
    call = (
        layout,
        first.data_ptr(),
        first.element_size(),
        ids.numel(),
        offsets.numel() - 1,
        order.data_ptr() if layout == OFFSETS else 0,
        index[3].data_ptr() if len(index) > 3 else 0,
        order.element_size(),
        flags | (ROWS if width != 1 else 0),
        width,
        heads,
    )
    run(pair, call, [array.contiguous() for array in arrays], option, needs_scratch)


def width_of(x: Tensor) -> int:
    return math.prod(x.shape[1:])


class Kernel(NamedTuple):
    """`allocate` also serves tracing, and `fill` then writes its outputs."""

    allocate: Callable[[Tensor, Tensor | None, Index, int], Outputs]
    fill: Callable[[str, Tensor, Tensor | None, Index, int, int, Outputs], None]
    outputs: int = 1


def per_segment(x: Tensor, index: Index, dtype: torch.dtype | None = None) -> Tensor:
    return x.new_empty((index[1].shape[0] - 1, *x.shape[1:]), dtype=dtype)


def new_results(x: Tensor, y: Tensor | None, index: Index, option: int) -> Outputs:
    return (per_segment(x, index),)


def new_elements(x: Tensor, y: Tensor | None, index: Index, option: int) -> Outputs:
    """Zeros, since the library leaves padding untouched."""
    return (x.new_zeros((index[0].shape[0], *x.shape[1:])),)


def new_sums(x: Tensor, weight: Tensor | None, index: Index, widens: int) -> Outputs:
    return (per_segment(x, index, WIDER[x.dtype] if widens else None),)


def new_extremes(x: Tensor, y: Tensor | None, index: Index, option: int) -> Outputs:
    return per_segment(x, index), per_segment(x, index, torch.int64)


def new_measures(x: Tensor, y: Tensor | None, index: Index, option: int) -> Outputs:
    return (x.new_empty(index[1].shape[0] - 1),)


def new_matrices(x: Tensor, y: Tensor | None, index: Index, option: int) -> Outputs:
    return (x.new_empty((index[1].shape[0] - 1, 3, 3)),)


def new_products(x: Tensor, y: Tensor | None, index: Index, heads: int) -> Outputs:
    return (x.new_zeros((index[0].shape[0], heads)),)


def new_best(x: Tensor, y: Tensor | None, index: Index, k: int) -> Outputs:
    shape = index[1].shape[0] - 1, k
    return x.new_empty(shape), x.new_empty(shape, dtype=torch.int64)


def new_sorted(x: Tensor, y: Tensor | None, index: Index, option: int) -> Outputs:
    return x.new_zeros(x.shape), x.new_full(x.shape, -1, dtype=torch.int64)


def new_offsets(ids: Tensor, y: Tensor | None, index: Index, m: int) -> Outputs:
    return (ids.new_empty(m + 1, dtype=index_dtype(ids.shape[0])),)


def new_grouping(ids: Tensor, y: Tensor | None, index: Index, m: int) -> Outputs:
    (offsets,) = new_offsets(ids, y, index, m)
    return offsets, offsets.new_empty(ids.shape)


def new_ids(offsets: Tensor, y: Tensor | None, index: Index, n: int) -> Outputs:
    return (offsets.new_empty(n, dtype=index_dtype(offsets.shape[0])),)


def inputs(x: Tensor, y: Tensor | None) -> list[Tensor]:
    return [x] if y is None else [x, y]


def fill_columns(
    op: str, x: Tensor, y: Tensor | None, index: Index, option: int, flags: int, out: Outputs
) -> None:
    launch(f"{op}_{SCALARS[x.dtype]}", index, [*inputs(x, y), *out], flags, width_of(x))


def fill_cumsum(
    op: str, x: Tensor, y: Tensor | None, index: Index, reverses: int, flags: int, out: Outputs
) -> None:
    fill_columns(op, x, y, index, 0, flags | (REVERSED if reverses else 0), out)


def fill_var(
    op: str, x: Tensor, y: Tensor | None, index: Index, correction: int, flags: int, out: Outputs
) -> None:
    arrays = x, torch.empty_like(out[0]), out[0]
    launch(f"mean_var_{SCALARS[x.dtype]}", index, arrays, flags, width_of(x), option=correction)


def fill_sums(
    op: str, x: Tensor, weight: Tensor | None, index: Index, widens: int, flags: int, out: Outputs
) -> None:
    """Only on the unsorted ids themselves is an invariant sum free of the elements' order."""
    kind, width, heads, arrays = SCALARS[x.dtype], width_of(x), 1, [x, *out]
    ids, offsets, order, *gather = index
    reorders = gather and flags == 0 and order.numel() * width >= LEAST_REORDERED
    if reorders and (weight is None or width_of(weight) == 1):
        index = ids, offsets, order.new_empty(0), gather[0].index_select(0, order)
        weight = weight if weight is None else weight.flatten().index_select(0, order)
    if widens:
        kind += "_to_" + SCALARS[out[0].dtype]
    if weight is not None:
        op, heads, arrays = "weighted_sum", width_of(weight), [weight, *arrays]
    elif width == 3 and op == "sum" and not widens and x.dtype in VECTORS:
        kind, width = VECTORS[x.dtype], 1
    scatters = flags != 0 and index[2].numel() > 0
    layout = UNSORTED_IDS if scatters else OFFSETS
    if x.numel() == 0:  # a gather may then still have elements, which are all padding
        out[0].zero_()
    else:
        launch(
            f"{op}_{kind}",
            index,
            arrays,
            flags,
            width,
            heads=heads,
            layout=layout,
            needs_scratch=scatters,
        )


def fill_broadcast(
    op: str, x: Tensor, y: Tensor | None, index: Index, option: int, flags: int, out: Outputs
) -> None:
    like, width = BY_SIZE[x.element_size()], width_of(x)
    kind, width = (VECTORS[like], 1) if width == 3 else (SCALARS[like], width)
    launch(f"{op}_{kind}", index, [x, *out], 0, width, layout=UNSORTED_IDS)


def fill_products(
    op: str, x: Tensor, y: Tensor | None, index: Index, heads: int, flags: int, out: Outputs
) -> None:
    if x.numel() > 0:
        launch(
            f"{op}_{SCALARS[x.dtype]}",
            index,
            [*inputs(x, y), *out],
            width=width_of(x),
            heads=heads,
            layout=UNSORTED_IDS,
        )


def fill_vector_fold(
    op: str, x: Tensor, y: Tensor | None, index: Index, option: int, flags: int, out: Outputs
) -> None:
    launch(f"{op.removeprefix('vector_')}_{VECTORS[x.dtype]}", index, [*inputs(x, y), *out], flags)


def fill_vector_map(
    op: str, x: Tensor, y: Tensor | None, index: Index, option: int, flags: int, out: Outputs
) -> None:
    launch(f"{op}_{VECTORS[x.dtype]}", index, [*inputs(x, y), *out], layout=UNSORTED_IDS)


def fill_ranks(
    op: str, x: Tensor, y: Tensor | None, index: Index, option: int, flags: int, out: Outputs
) -> None:
    sorts = op == "sort" or option > MOST_SELECTED
    launch(f"{op}_{SCALARS[x.dtype]}", index, [x, *out], option=option, needs_scratch=sorts)


def fill_conversion(
    op: str, x: Tensor, y: Tensor | None, index: Index, size: int, flags: int, out: Outputs
) -> None:
    x = x.contiguous()
    layout, n, m = {
        "group": (UNSORTED_IDS, x.numel(), size),
        "ids_to_offsets": (SORTED_IDS, x.numel(), size),
        "offsets_to_ids": (OFFSETS, size, x.numel() - 1),
    }[op]
    call = layout, x.data_ptr(), x.element_size(), n, m, 0, 0, 0, 0, 1, 1
    run(f"{op}_{SCALARS[out[0].dtype]}", call, out, 0, op == "group")


KERNELS = {
    "sum": Kernel(new_sums, fill_sums),
    "mean": Kernel(new_sums, fill_sums),
    "dot": Kernel(new_results, fill_columns),
    "prod": Kernel(new_results, fill_columns),
    "logsumexp": Kernel(new_results, fill_columns),
    "var": Kernel(new_results, fill_var),
    "argmax": Kernel(new_extremes, fill_columns, 2),
    "argmin": Kernel(new_extremes, fill_columns, 2),
    "softmax": Kernel(new_elements, fill_columns),
    "log_softmax": Kernel(new_elements, fill_columns),
    "softmax_backward": Kernel(new_elements, fill_columns),
    "log_softmax_backward": Kernel(new_elements, fill_columns),
    "cumsum": Kernel(new_elements, fill_cumsum),
    "broadcast": Kernel(new_elements, fill_broadcast),
    "element_dot": Kernel(new_products, fill_products),
    "vector_dot": Kernel(new_measures, fill_vector_fold),
    "rms_norm": Kernel(new_measures, fill_vector_fold),
    "outer_sum": Kernel(new_matrices, fill_vector_fold),
    "mul": Kernel(new_elements, fill_vector_map),
    "matvec": Kernel(new_elements, fill_vector_map),
    "transform": Kernel(new_elements, fill_vector_map),
    "top_k": Kernel(new_best, fill_ranks, 2),
    "bottom_k": Kernel(new_best, fill_ranks, 2),
    "sort": Kernel(new_sorted, fill_ranks, 2),
    "group": Kernel(new_grouping, fill_conversion, 2),
    "ids_to_offsets": Kernel(new_offsets, fill_conversion),
    "offsets_to_ids": Kernel(new_ids, fill_conversion),
}


def compute(
    op: str, x: Tensor, y: Tensor | None, index: Index, option: int, invariant: bool
) -> Outputs:
    allocate, fill, _ = KERNELS[op]
    out = allocate(x, y, index, option)
    fill(op, x, y, index, option, INVARIANT if invariant else 0, out)
    return out
