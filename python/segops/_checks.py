"""The checks of what users pass. Each error names its argument."""

import operator

import torch
from torch import Tensor

REAL = (torch.float32, torch.float64, torch.bfloat16, torch.float16)
INDEX = (torch.int64, torch.int32)


def check_tensor(
    name: str,
    value: Tensor,
    dtypes: tuple[torch.dtype, ...] | None,
    device: torch.device | None = None,
) -> None:
    if not isinstance(value, Tensor):
        raise TypeError(f"{name} must be a tensor, not {type(value).__name__}")
    if value.layout != torch.strided or value.is_nested:
        raise TypeError(f"{name} must be a dense tensor")
    if dtypes is not None and value.dtype not in dtypes:
        raise TypeError(f"{name} must be {' or '.join(map(str, dtypes))}, not {value.dtype}")
    if device is None and value.device.type not in ("cpu", "cuda"):
        raise ValueError(f"{name} must be on the CPU or a CUDA device, not on {value.device}")
    if device is not None and value.device != device:
        raise ValueError(
            f"{name} must be on {device} with the other tensors, not on {value.device}"
        )


def check_shape(name: str, value: Tensor, *shape: int) -> None:
    if value.shape != shape:
        raise ValueError(f"{name} must have the shape {list(shape)}, not {list(value.shape)}")


def check_rows(name: str, value: Tensor, rows: int, each: str) -> None:
    if value.dim() == 0 or value.shape[0] != rows:
        raise ValueError(
            f"{name} must have {rows} rows, one for each {each}, not the shape {list(value.shape)}"
        )


def check_index(name: str, value: Tensor, device: torch.device | None = None) -> None:
    check_tensor(name, value, INDEX, device)
    if value.dim() != 1:
        raise ValueError(f"{name} must have one dimension, but its shape is {list(value.shape)}")


def as_size(name: str, value: int) -> int:
    if not isinstance(value, int | torch.SymInt):
        if not hasattr(value, "__index__"):
            raise TypeError(f"{name} must be an integer, not {type(value).__name__}")
        value = operator.index(value)
    if value < 0:
        raise ValueError(f"{name} must not be negative, but is {value}")
    return value
