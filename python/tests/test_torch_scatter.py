"""segops.torch_scatter against loops over every entry, which spell out that package's results."""

import itertools
import math
import statistics

import pytest
import torch

from segops import torch_scatter

M = 4
# The shapes of src and of the index, and dim.
SHAPES = [
    ((7,), (7,), 0),
    ((7, 2), (7,), 0),
    ((2, 7, 3), (7,), -2),
    ((2, 7, 3), (2, 7), 1),
    ((2, 7, 3), (1, 7, 3), 1),
    ((3, 2, 5), (3, 2, 5), 0),
    ((2, 0, 3), (2, 0), 1),
    ((0, 3), (3,), 1),
]


def mean(values, rounding=math.floor):
    quotient = sum(values) / max(len(values), 1)
    return rounding(quotient) if values and isinstance(values[0], int) else quotient


def std(values):
    squares = statistics.pvariance(values) * len(values) if values else 0
    return math.sqrt(squares / (max(len(values) - 1, 1) + 1e-6))


PLAIN = {
    "sum": sum,
    "mul": math.prod,
    "mean": mean,
    "min": lambda values: min(values, default=0),
    "max": lambda values: max(values, default=0),
    "std": std,
    "logsumexp": lambda values: math.log(sum(map(math.exp, values))) if values else 0,
}


def spread(index, src, dim):
    index = index.view([1] * dim + [-1]) if index.dim() == 1 and len(index) else index
    return index.view(*index.shape, *[1] * (src.dim() - index.dim())).expand(src.shape)


def plain_scatter(src, index, dim, reduce):
    """The results, and the position of the first element that equals each."""
    dim %= src.dim()
    src, index = src.cpu().movedim(dim, -1), spread(index.cpu(), src, dim).movedim(dim, -1)
    out = src.new_empty(*src.shape[:-1], M)
    positions = torch.empty(out.shape, dtype=torch.int64)
    for *at, s in itertools.product(*map(range, out.shape)):
        members = {i: x for i, x in enumerate(src[*at].tolist()) if index[*at, i] == s}
        out[*at, s] = result = reduce(list(members.values()))
        positions[*at, s] = min((i for i in members if members[i] == result), default=src.shape[-1])
    return out.movedim(-1, dim), positions.movedim(-1, dim)


def assert_results(got, want):
    got = got if isinstance(got, tuple) else (got,)
    assert all(tensor.is_contiguous() for tensor in got)
    torch.testing.assert_close([tensor.cpu() for tensor in got], list(want[: len(got)]))


def make_src(shape, dtype, device):
    return (torch.randn(shape, dtype=torch.float64) * 3).to(device, dtype)


@pytest.mark.parametrize(("shape", "index_shape", "dim"), SHAPES)
@pytest.mark.parametrize("name", PLAIN)
def test_scatter_along_any_dim(device, name, shape, index_shape, dim):
    for dtype in [torch.float64] + [torch.int32] * (name not in ("std", "logsumexp")):
        src, index = make_src(shape, dtype, device), torch.randint(M, index_shape, device=device)
        got = getattr(torch_scatter, f"scatter_{name}")(src, index, dim, dim_size=M)
        assert_results(got, plain_scatter(src, index, dim, PLAIN[name]))


@pytest.mark.parametrize(
    ("shape", "lead"), [((7,), ()), ((7, 2), ()), ((2, 7, 3), (2,)), ((2, 7), (1,))]
)
@pytest.mark.parametrize("name", ["sum", "mean", "min", "max"])
@pytest.mark.parametrize("dtype", [torch.float32, torch.int64])
def test_sorted_indices_and_offsets(device, name, shape, lead, dtype):
    src, index = (
        make_src(shape, dtype, device),
        torch.randint(M, (*lead, 7), device=device).sort().values,
    )
    indptr = torch.searchsorted(index, torch.arange(M + 1, device=device).repeat(*lead, 1))
    want = plain_scatter(src, index, len(lead), PLAIN[name])
    assert_results(getattr(torch_scatter, f"segment_{name}_coo")(src, index, dim_size=M), want)
    assert_results(torch_scatter.segment_coo(src, index, None, M, name), want)
    if name == "mean":
        want = plain_scatter(src, index, len(lead), lambda values: mean(values, math.trunc))
    assert_results(getattr(torch_scatter, f"segment_{name}_csr")(src, indptr), want)
    out = src.new_full(want[0].shape, 99)
    assert torch_scatter.segment_csr(src, indptr, out, name) is out
    assert_results(out, want)

    copies = want[0].gather(len(lead), spread(index.cpu(), src, len(lead)))
    assert_results(torch_scatter.gather_coo(out, index), [copies])
    assert_results(torch_scatter.gather_csr(out, indptr), [copies])


@pytest.mark.parametrize(
    ("name", "want"),
    [
        ("sum", [6, 2, -5]),
        ("mul", [6, 2, -14]),
        ("mean", [3, 2, -5]),
        ("min", [1, 2, -7]),
        ("max", [3, 2, 2]),
    ],
)
def test_out_takes_part(device, name, want):
    src, index = torch.tensor([1, -7, 3], device=device), torch.tensor([0, 2, 0], device=device)
    out = torch.full((3,), 2, device=device)
    assert torch_scatter.scatter(src, index, out=out, reduce=name) is out
    assert out.tolist() == want


def test_positions_where_out_wins_and_entries_that_offsets_leave_out(device):
    src, index = torch.tensor([1.0, 5.0], device=device), torch.tensor([0, 1], device=device)
    assert torch_scatter.scatter_max(src, index, out=src.new_full((2,), 3))[1].tolist() == [2, 1]
    assert torch_scatter.gather_csr(src[:1], index + 1, src.new_full((3,), 9)).tolist() == [9, 1, 9]
    assert torch_scatter.scatter_add(src, index * 2).tolist() == [1, 0, 5]
    assert torch_scatter.scatter_add(src, index * 2, dim_size=2).tolist() == [1, 0]


@pytest.mark.parametrize(("shape", "index_shape", "dim"), SHAPES[:6])
def test_softmax(device, shape, index_shape, dim):
    src, index = (
        make_src(shape, torch.float64, device),
        torch.randint(M, index_shape, device=device),
    )
    totals, _ = plain_scatter(src, index, dim, PLAIN["logsumexp"])
    want = src.cpu() - totals.gather(dim, spread(index.cpu(), src, dim % src.dim()))
    assert_results(torch_scatter.scatter_log_softmax(src, index, dim), [want])
    assert_results(torch_scatter.scatter_softmax(src, index, dim, M), [want.exp()])


@pytest.mark.parametrize("name", PLAIN)
@pytest.mark.parametrize("has_out", [False, True])
def test_gradients(device, name, has_out):
    src, held = (
        make_src(shape, torch.float64, device).abs().requires_grad_() for shape in [(2, 6), (2, M)]
    )
    index = torch.randint(M, (2, 6), device=device)

    def call(src, held):
        got = getattr(torch_scatter, f"scatter_{name}")(
            src, index, 1, held.clone() if has_out else None, M
        )
        return got[0] if isinstance(got, tuple) else got

    assert torch.autograd.gradcheck(call, (src, held), fast_mode=True)
    assert torch.autograd.gradgradcheck(call, (src, held), fast_mode=True)


def test_it_exports_its_own_functions_and_no_helpers():
    own = {
        name
        for name, value in vars(torch_scatter).items()
        if getattr(value, "__module__", None) == torch_scatter.__name__ and name[0] != "_"
    }
    assert set(torch_scatter.__all__) == own
