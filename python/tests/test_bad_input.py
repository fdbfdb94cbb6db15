"""What is refused, and what is contained."""

import contextlib

import pytest
import torch
from cases import CASES, make_inputs

import segops
from segops import Segments, _native, torch_scatter

IDS, X = torch.tensor([0, 1, 1, 0]), torch.ones(4, 6)
SEGMENTS = Segments.from_ids(IDS, 2)

MISTAKES = [
    (TypeError, "ids", lambda: Segments.from_ids(IDS.float())),
    (TypeError, "ids", lambda: Segments.from_sorted_ids([0, 1])),
    (ValueError, "ids", lambda: Segments.from_ids(IDS.view(2, 2))),
    (ValueError, "ids", lambda: Segments.from_ids(IDS.to("meta"), 2)),
    (ValueError, "m", lambda: Segments.from_ids(IDS, -1)),
    (TypeError, "m", lambda: Segments.from_ids(IDS, 2.0)),
    (ValueError, "offsets", lambda: Segments.from_offsets(IDS[:0])),
    (ValueError, "n", lambda: Segments.from_lengths(IDS, -4)),
    (ValueError, "segments", lambda: Segments.from_offsets(torch.tensor([0, 3, 2]))),
    (ValueError, "segments", lambda: Segments.from_sorted_ids(IDS)),
    (TypeError, "segments", lambda: segops.sum(X, IDS)),
    (TypeError, "x", lambda: segops.sum(X.long(), SEGMENTS)),
    (TypeError, "x", lambda: segops.sum(X.to_sparse(), SEGMENTS)),
    (ValueError, "x", lambda: segops.softmax(X[:3], SEGMENTS)),
    (ValueError, "x", lambda: segops.max(X[0, 0], SEGMENTS)),
    (ValueError, "x", lambda: segops.sum(X.to("meta"), SEGMENTS)),
    (ValueError, "x", lambda: segops.top_k(X, SEGMENTS, 1)),
    (ValueError, "x", lambda: segops.rms_norm(X, SEGMENTS)),
    (ValueError, "x", lambda: segops.sum(X, SEGMENTS, gather=SEGMENTS.gather(IDS, 5))),
    (ValueError, "k", lambda: segops.top_k(X[:, 0], SEGMENTS, -1)),
    (ValueError, "weight", lambda: segops.sum(X, SEGMENTS, weight=X[:, :4])),
    (ValueError, "weight", lambda: segops.sum(X, SEGMENTS, weight=X[:3, 0])),
    (ValueError, "weight", lambda: segops.sum(X.view(4, 2, 3), SEGMENTS, weight=X[:, :3])),
    (TypeError, "weight", lambda: segops.mean(X, SEGMENTS, weight=X[:, 0].double())),
    (ValueError, "gather", lambda: segops.sum(X, SEGMENTS, gather=IDS[:3])),
    (ValueError, "gather", lambda: segops.sum(X[:0], SEGMENTS, gather=IDS)),
    (
        ValueError,
        "gather",
        lambda: segops.sum(X, SEGMENTS, gather=Segments.from_ids(IDS).gather(IDS, 4)),
    ),
    (TypeError, "out_dtype", lambda: segops.sum(X, SEGMENTS, out_dtype=torch.int64)),
    (ValueError, "y", lambda: segops.dot(X, X[:, :1], SEGMENTS)),
    (TypeError, "y", lambda: segops.mul(X[:, :3], torch.ones(2).double(), SEGMENTS)),
    (ValueError, "matrices", lambda: segops.matvec(X[:, :3], X[:2, :3], SEGMENTS)),
    (ValueError, "values", lambda: segops.broadcast(X, SEGMENTS)),
    (ValueError, "correction", lambda: segops.var(X, SEGMENTS, correction=2)),
    (ValueError, "index", lambda: torch_scatter.scatter(X, IDS)),
    (IndexError, "dim", lambda: torch_scatter.scatter(X, IDS, 2)),
    (ValueError, "reduce", lambda: torch_scatter.scatter(X, IDS, 0, reduce="median")),
    (ValueError, "out", lambda: torch_scatter.scatter(X, IDS, 0, out=X[:2, :5])),
    (TypeError, "out", lambda: torch_scatter.segment_csr(X, IDS.sort().values, out=X[:3].double())),
    (ValueError, "indptr", lambda: torch_scatter.gather_csr(X, IDS)),
    (TypeError, "src", lambda: torch_scatter.scatter_softmax(X.long(), IDS, 0)),
]


@pytest.mark.parametrize(("error", "name", "mistake"), MISTAKES)
def test_a_mistake_names_its_argument(error, name, mistake):
    with pytest.raises(error, match=f"^{name} "):
        mistake()


def test_tensors_on_two_devices(gpu):
    with pytest.raises(ValueError, match="^x must be on cpu"):
        segops.sum(X.to(gpu), SEGMENTS)


def test_a_call_for_a_gpu_that_cannot_be_used_says_why():
    with pytest.raises(RuntimeError, match="built without CUDA|device|driver"):
        _native.run(0, 99, 0)


@pytest.mark.parametrize("case", CASES.values(), ids=CASES)
@pytest.mark.parametrize(
    "make", [Segments.from_sorted_ids, Segments.from_offsets, Segments.from_lengths]
)
def test_broken_segments_are_contained(device, case, make):
    """The CPU refuses them where it notices. On a GPU, a stray access would fail the last call."""
    index = torch.randint(-50, 3000, (2000,), device=device)
    index[::97] = 2**40
    with contextlib.suppress(ValueError):
        segments = make(index, 2000)
        inputs = make_inputs(case, segments, torch.float32)
        torch.autograd.grad(case.call(segments, *inputs).sum(), inputs)
    assert segops.sum(X.to(device), Segments.from_ids(IDS.to(device), 2)).sum() == 24


def test_a_gather_is_clamped_and_keeps_its_own_copy(device):
    segments = Segments.from_ids(IDS.to(device), 2)
    x = torch.tensor([1.0, 10.0], device=device, requires_grad=True)
    index = torch.tensor([-(2**40), 2**32, 1, 0], device=device)
    gather = segments.gather(index, 2)
    index.fill_(2**30)
    out = segops.sum(x, segments, gather=gather)
    assert out.tolist() == [2, 20] and torch.autograd.grad(out.sum(), x)[0].tolist() == [2, 2]
