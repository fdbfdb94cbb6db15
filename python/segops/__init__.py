"""Segmented operations on PyTorch tensors, with the same bits every run.

    molecules = segops.Segments.from_ids(batch, m)
    energies = segops.sum(atom_energies, molecules)

`from segops import torch_scatter` gives the functions of that package.
"""

from . import torch_scatter
from ._functions import (
    broadcast,
    cumsum,
    dot,
    log_softmax,
    logsumexp,
    matvec,
    max,
    mean,
    min,
    mul,
    rms_norm,
    softmax,
    sort,
    sum,
    top_k,
    var,
)
from ._segments import Gather, Segments

__all__ = [
    "Gather",
    "Segments",
    "broadcast",
    "cumsum",
    "dot",
    "log_softmax",
    "logsumexp",
    "matvec",
    "max",
    "mean",
    "min",
    "mul",
    "rms_norm",
    "softmax",
    "sort",
    "sum",
    "top_k",
    "torch_scatter",
    "var",
]
