"""The backward pass of each kernel. Each is made of differentiable calls that repeat, so gradients
of any order repeat too. Autograd casts a gradient to its input's type."""

from functools import partial

import torch
from torch import Tensor

from ._dispatch import Gradients, Saved, as_rows, define_rule, differentiate, evaluate, is_element
from ._kernels import WIDER


def lengths_like(call: Saved, like: Tensor) -> Tensor:
    return as_rows(call.index[1].diff(), like)


def divide(x: Tensor, counts: Tensor) -> Tensor:
    """A half could not hold every count."""
    return (x.float() / counts).to(x.dtype) if x.element_size() == 2 else x / counts


def by_heads(x: Tensor, weight: Tensor) -> Tensor:
    heads = weight.shape[1] if weight.dim() > 1 else 1
    columns = x.reshape(x.shape[0], heads, x.shape[1:].numel() // heads)
    return (columns * weight.reshape(x.shape[0], heads, 1)).view(x.shape)


def spread(call: Saved, values: Tensor, weight: Tensor | None) -> Tensor:
    """Adds each element's weight, times its segment's values, to the row that it read."""
    if len(call.index) > 3:
        backwards = [*call.index[4:], *call.index[:4]]
        return differentiate("sum", values, weight, backwards, 0, call.invariant)
    copies = call.run("broadcast", values)
    return copies if weight is None else by_heads(copies, weight)


def sum_backward(call: Saved, g: Tensor) -> Gradients:
    dx = dw = None
    weight: Tensor | None = call.y
    if call.needs_x:
        dx = spread(call, g, weight if weight is None else weight.to(g.dtype))
    if call.needs_y:
        heads = call.y.shape[1] if call.y.dim() > 1 else 1
        dw = differentiate("element_dot", call.x.to(g.dtype), g, call.index, heads, call.invariant)
        dw = dw.view(call.y.shape)
    return dx, dw


def mean_backward(call: Saved, g: Tensor) -> Gradients:
    """No element reads an empty segment's quotient, but its own gradient would divide by 0."""
    lengths = lengths_like(call, g)
    lengths = lengths.clamp(min=1) if torch.is_grad_enabled() else lengths
    return spread(call, divide(g, lengths), None), None


def element_dot_backward(call: Saved, g: Tensor) -> Gradients:
    return (
        spread(call, call.y, g) if call.needs_x else None,
        differentiate("sum", call.x, g, call.index, 0, call.invariant) if call.needs_y else None,
    )


def broadcast_backward(call: Saved, g: Tensor) -> Gradients:
    return call.run("sum", g), None


def dot_backward(call: Saved, g: Tensor) -> Gradients:
    copies = call.run("broadcast", g)
    return copies * call.y if call.needs_x else None, copies * call.x if call.needs_y else None


def prod_backward(call: Saved, g: Tensor) -> Gradients:
    """As in torch_scatter, a factor of 0 gets none."""
    is_zero = call.x == 0
    return (call.run("broadcast", g * call.out) / call.x.masked_fill(is_zero, 1)).masked_fill(
        is_zero, 0
    ), None


def logsumexp_backward(call: Saved, g: Tensor) -> Gradients:
    return call.run("softmax", call.x) * call.run("broadcast", g), None


def var_backward(call: Saved, g: Tensor) -> Gradients:
    is_half = call.x.element_size() == 2
    means = call.run("mean", call.x, option=int(is_half))
    divisor = lengths_like(call, g) - call.option
    scale = (2 * g.to(WIDER[g.dtype] if is_half else g.dtype) / divisor.clamp(min=1)).where(
        divisor > 0, 0
    )
    return (call.x - call.run("broadcast", means)) * call.run("broadcast", scale), None


def softmax_backward(op: str, call: Saved, g: Tensor) -> Gradients:
    """One kernel, unless this pass will itself be differentiated."""
    y = call.out
    if not torch.is_grad_enabled():
        return evaluate(f"{op}_backward", y, g, call.index, 0, call.invariant)[0], None
    if op == "softmax":
        return y * (g - call.run("broadcast", call.run("dot", y, g))), None
    dx = g - y.exp() * call.run("broadcast", call.run("sum", g))
    return dx.where(as_rows(is_element(call.index), g), 0), None


def cumsum_backward(call: Saved, g: Tensor) -> Gradients:
    return call.run("cumsum", g, option=1 - call.option), None


def rms_norm_backward(call: Saved, g: Tensor) -> Gradients:
    is_zero = call.out == 0
    scale = divide(g / call.out.masked_fill(is_zero, 1), lengths_like(call, g).clamp(min=1))
    return call.run("mul", call.x, scale.masked_fill(is_zero, 0)), None


def bilinear_backward(for_x: str, for_y: str, call: Saved, g: Tensor) -> Gradients:
    """Each is an operation and its operands, as in "mul g y"."""

    def gradient(formula: str) -> Tensor:
        op, *operands = formula.split()
        first, second = ({"x": call.x, "y": call.y, "g": g}[name] for name in operands)
        return call.run(op, first, second)

    return gradient(for_x) if call.needs_x else None, gradient(for_y) if call.needs_y else None


define_rule("sum", sum_backward, "Xy")
define_rule("mean", mean_backward, "")
define_rule("element_dot", element_dot_backward, "XY")
define_rule("broadcast", broadcast_backward, "")
define_rule("dot", dot_backward, "XY")
define_rule("prod", prod_backward, "xo")
define_rule("logsumexp", logsumexp_backward, "x")
define_rule("var", var_backward, "x")
define_rule("softmax", partial(softmax_backward, "softmax"), "o")
define_rule("log_softmax", partial(softmax_backward, "log_softmax"), "o")
define_rule("cumsum", cumsum_backward, "")
define_rule("rms_norm", rms_norm_backward, "xo")
define_rule("vector_dot", partial(bilinear_backward, "mul y g", "mul x g"), "XY")
define_rule("mul", partial(bilinear_backward, "mul g y", "vector_dot g x"), "XY")
define_rule("matvec", partial(bilinear_backward, "transform g y", "outer_sum x g"), "XY")
define_rule("transform", partial(bilinear_backward, "matvec g y", "outer_sum g x"), "XY")
define_rule("outer_sum", partial(bilinear_backward, "transform y g", "matvec x g"), "XY")
