"""Runs the kernels under autograd and under tracing.

Each kernel is an operator of PyTorch, for torch.compile and its like. An eager call on plain
tensors skips the dispatcher, which would take most of a small call's time.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.overrides import has_torch_function_variadic

from ._kernels import KERNELS, Index, Outputs, compute

Gradients = tuple[Tensor | None, Tensor | None]


@dataclass(slots=True)
class Saved:
    """A forward call, for its backward pass. It holds only the tensors that its rule keeps."""

    x: Tensor
    y: Tensor
    out: Tensor
    index: Index
    option: int
    invariant: bool
    needs_x: bool
    needs_y: bool

    def run(self, op: str, x: Tensor, y: Tensor | None = None, option: int = 0) -> Tensor:
        """A call on the same segments, without any gather."""
        return differentiate(op, x, y, self.index[:3], option, self.invariant)


class Rule(NamedTuple):
    backward: Callable[[Saved, Tensor], Gradients]
    keeps: str  # x, y and o for the output; X and Y only if the other needs a gradient


RULES: dict[str, Rule] = {}
LIBRARY = torch.library.Library("segops_impl", "DEF")
OPERATORS: dict[str, Callable[..., Any]] = {}
PLAIN = (Tensor, torch.nn.Parameter)


def is_traced(x: Tensor, y: Tensor | None) -> bool:
    return (
        torch.compiler.is_compiling()
        or type(x) not in PLAIN
        or (y is not None and type(y) not in PLAIN)
        or has_torch_function_variadic(x)
    )


def wants_gradient(x: Tensor, y: Tensor | None = None) -> bool:
    return (x.requires_grad or (y is not None and y.requires_grad)) and torch.is_grad_enabled()


def evaluate(
    op: str, x: Tensor, y: Tensor | None, index: Index, option: int = 0, invariant: bool = False
) -> Outputs:
    """All outputs, with no gradients."""
    if not is_traced(x, y):
        return compute(op, x, y, index, option, invariant)
    out = OPERATORS[op](x.detach(), y if y is None else y.detach(), index, option, invariant)
    return (out,) if KERNELS[op].outputs == 1 else tuple(out)


def differentiate(
    op: str, x: Tensor, y: Tensor | None, index: Index, option: int = 0, invariant: bool = False
) -> Tensor:
    out: Tensor
    if not is_traced(x, y):
        if not wants_gradient(x, y):
            return compute(op, x, y, index, option, invariant)[0]
        out = Eager.apply(x, y, op, index, option, invariant)
    elif op == "broadcast":
        out = FusibleBroadcast.apply(x, index[0], index[1], index[2], invariant)
    else:
        out = OPERATORS[op](x, y, index, option, invariant)
    return out


def kept(op: str, x: Tensor, y: Tensor | None, out: Tensor) -> tuple[Tensor | None, ...]:
    keeps = RULES[op].keeps
    return (
        x if "x" in keeps or ("X" in keeps and y is not None and y.requires_grad) else None,
        y if "y" in keeps or ("Y" in keeps and x.requires_grad) else None,
        out if "o" in keeps else None,
    )


class Eager(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, x: Tensor, y: Tensor | None, op: str, index: Index, option: int, invariant: bool
    ) -> Tensor:
        (out,) = compute(op, x, y, index, option, invariant)
        ctx.save_for_backward(*kept(op, x, y, out))
        ctx.call = op, index, option, invariant
        return out

    @staticmethod
    def backward(ctx: Any, g: Tensor) -> tuple[Tensor | None, ...]:
        op, *call = ctx.call
        saved = Saved(*ctx.saved_tensors, *call, *ctx.needs_input_grad[:2])
        return *RULES[op].backward(saved, g), None, None, None, None


def is_element(index: Index) -> Tensor:
    """False for padding."""
    return (index[0] >= 0) & (index[0] < index[1].shape[0] - 1)


def as_rows(column: Tensor, like: Tensor) -> Tensor:
    return column.view(column.shape[0], *[1] * (like.dim() - 1))


class FusibleBroadcast(torch.autograd.Function):
    """Plain indexing, which a compiler can fuse with its users. Its gradient is still our sum."""

    @staticmethod
    def forward(
        ctx: Any, x: Tensor, ids: Tensor, offsets: Tensor, order: Tensor, invariant: bool
    ) -> Tensor:
        ctx.save_for_backward(ids, offsets, order)
        ctx.invariant = invariant
        if x.shape[0] == 0:
            return x.new_zeros((ids.shape[0], *x.shape[1:]))
        return x[ids.clamp(0, x.shape[0] - 1)].where(as_rows(is_element((ids, offsets)), x), 0)

    @staticmethod
    def backward(ctx: Any, g: Tensor) -> tuple[Tensor | None, ...]:
        return (
            differentiate("sum", g, None, list(ctx.saved_tensors), 0, ctx.invariant),
            None,
            None,
            None,
            None,
        )


def run_operator(
    op: str, x: Tensor, y: Tensor | None, index: Index, option: int, invariant: bool
) -> Tensor | Outputs:
    out = compute(op, x, y, index, option, invariant)
    return out[0] if len(out) == 1 else out


def trace_operator(
    op: str, x: Tensor, y: Tensor | None, index: Index, option: int, invariant: bool
) -> Tensor | Outputs:
    out = KERNELS[op].allocate(x, y, index, option)
    return out[0] if len(out) == 1 else out


def define_operator(op: str) -> None:
    returns = "Tensor" if KERNELS[op].outputs == 1 else "(Tensor, Tensor)"
    schema = f"{op}(Tensor x, Tensor? y, Tensor[] index, SymInt option, bool invariant)"
    LIBRARY.define(
        f"{schema} -> {returns}",
        tags=[torch.Tag.pt2_compliant_tag],
    )
    LIBRARY.impl(op, partial(run_operator, op), "CompositeExplicitAutograd")
    torch.library.register_fake(f"segops_impl::{op}", partial(trace_operator, op), lib=LIBRARY)
    OPERATORS[op] = getattr(torch.ops.segops_impl, op).default


def define_rule(op: str, backward: Callable[[Saved, Tensor], Gradients], keeps: str) -> None:
    def save(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
        x, y, index, *ctx.call = inputs
        ctx.save_for_backward(*kept(op, x, y, output), *index)

    def run_backward(ctx: Any, g: Tensor) -> tuple[object, ...]:
        x, y, out, *index = ctx.saved_tensors
        saved = Saved(x, y, out, index, *ctx.call, *ctx.needs_input_grad[:2])
        return *backward(saved, g), [None] * len(index), None, None

    RULES[op] = Rule(backward, keeps)
    torch.library.register_autograd(
        f"segops_impl::{op}", run_backward, setup_context=save, lib=LIBRARY
    )


for name in KERNELS:
    define_operator(name)
