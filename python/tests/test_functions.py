"""The results and gradients of each operation."""

from functools import partial

import pytest
import torch
from cases import CASES, LAYOUTS, make_inputs, make_segments, plain_result
from torch.autograd import gradcheck, gradgradcheck

import segops
from segops import Segments

LENGTHS = [3, 0, 1, 4, 2]
TOLERANCES = {torch.float64: 1e-12, torch.float32: 1e-5, torch.float16: 4e-3, torch.bfloat16: 3e-2}
every_case = pytest.mark.parametrize("case", CASES.values(), ids=CASES)


def assert_near(got, want, tolerance):
    scale = float(want.abs().max()) if want.numel() else 0
    torch.testing.assert_close(
        got.cpu().double(), want.cpu().double(), rtol=0, atol=tolerance * max(scale, 1)
    )


@every_case
@pytest.mark.parametrize("dtype", TOLERANCES)
def test_results_and_gradients_are_those_of_plain_loops(device, case, dtype):
    for layout in LAYOUTS:
        segments, ids = make_segments(layout, [*LENGTHS, 70], device)
        inputs = make_inputs(case, segments, dtype)
        out = case.call(segments, *inputs)
        want = plain_result(case, ids, segments.m, inputs, out)
        assert out.dtype == dtype
        assert_near(out.detach(), want.detach(), TOLERANCES[dtype])
        if dtype.itemsize == 2 and case in (
            CASES[name] for name in ("max", "min", "top_k", "bottom_k", "sort")
        ):
            continue  # plain PyTorch settles their ties otherwise
        g = torch.randn_like(out)
        for got, wanted in zip(
            torch.autograd.grad(out, inputs, g), torch.autograd.grad(want, inputs, g.cpu().double())
        ):
            assert_near(got, wanted, 4 * TOLERANCES[dtype])


@every_case
@pytest.mark.parametrize("layout", ["ids", "offsets"])
def test_gradients_to_second_order(device, case, layout):
    segments, _ = make_segments(layout, LENGTHS, device, padding=1)
    inputs = make_inputs(case, segments)
    assert gradcheck(partial(case.call, segments), inputs, fast_mode=True)
    assert gradgradcheck(partial(case.call, segments), inputs, fast_mode=True)


@every_case
def test_the_same_bits_again_to_second_order(gpu, case):
    segments, _ = make_segments("ids", [50_000, *[9] * 5000, 0, 3000], gpu)
    inputs = make_inputs(case, segments, torch.float32)

    def derivatives():
        out = case.call(segments, *inputs)
        first = torch.autograd.grad(out.sin().sum(), inputs, create_graph=True)
        return out, *first, *torch.autograd.grad(sum(g.square().sum() for g in first), inputs)

    for once, again in zip(derivatives(), derivatives()):
        assert torch.equal(once, again)


@every_case
@pytest.mark.parametrize(("lengths", "padding"), [([], 0), ([], 2), ([0, 0], 0)])
def test_empty_tensors(device, case, lengths, padding):
    for layout in LAYOUTS:
        segments, ids = make_segments(layout, lengths, device, padding)
        inputs = make_inputs(case, segments)
        out = case.call(segments, *inputs)
        assert_near(out.detach(), plain_result(case, ids, segments.m, inputs, out).detach(), 0)
        assert not any(g.any() for g in torch.autograd.grad(out.sum(), inputs))


@pytest.mark.parametrize(
    "function", [segops.sum, segops.mean, segops.max, segops.var, segops.softmax, segops.cumsum]
)
def test_rows_of_no_columns(device, function):
    segments, _ = make_segments("ids", [3, 3], device, padding=0)
    x = torch.empty(6, 0, 2, device=device, requires_grad=True)
    out = function(x, segments)
    out.sum().backward()
    assert out.shape[1:] == (0, 2) and x.grad.shape == x.shape


@every_case
def test_strided_tensors(device, case):
    _, ids = make_segments("ids", LENGTHS, device)
    segments = Segments.from_ids(torch.stack([ids, ids], 1).to(device)[:, 1], len(LENGTHS))
    inputs = make_inputs(case, segments)
    strided = [torch.stack([x, -x], -1)[..., 0] for x in inputs]
    assert torch.equal(case.call(segments, *strided), case.call(segments, *inputs))


def test_sizes_come_from_the_tensors_if_left_out(device):
    index = torch.tensor([0, 2, 2, 5], device=device)
    made = [
        Segments.from_ids(index),
        Segments.from_sorted_ids(index),
        Segments.from_offsets(index),
        Segments.from_lengths(index),
    ]
    assert [(each.n, each.m) for each in made] == [(4, 6), (4, 6), (5, 3), (9, 4)]
    assert made[0].lengths().tolist() == [1, 0, 2, 0, 0, 1]


@pytest.mark.parametrize(
    ("dtype", "wide", "big"),
    [
        (torch.float32, torch.float64, 2**24),
        (torch.bfloat16, torch.float32, 2**8),
        (torch.float16, torch.float64, 2**11),
    ],
)
def test_a_wider_result_keeps_more_bits(device, dtype, wide, big):
    segments = Segments.from_lengths(torch.tensor([2], device=device))
    x = torch.tensor([big, 1], dtype=dtype, device=device, requires_grad=True)
    weight = torch.ones(2, device=device, requires_grad=True)
    assert segops.mean(x, segments, out_dtype=wide).item() == (big + 1) / 2
    out = segops.sum(x, segments, weight=weight, out_dtype=wide)
    out.backward()
    assert (out.dtype, out.item()) == (wide, big + 1)
    assert x.grad.tolist() == [1, 1] and weight.grad.tolist() == [big, 1]


def test_an_invariant_sum_ignores_the_order_and_the_batch(device):
    ids, x = torch.randint(7, (9000,), device=device), torch.randn(9000, 2, device=device)
    whole = segops.sum(x, Segments.from_ids(ids, 7), invariant=True)
    some = torch.randperm(9000, device=device)
    some = some[ids[some] < 3]
    assert torch.equal(
        segops.sum(x[some], Segments.from_ids(ids[some], 3), invariant=True), whole[:3]
    )


@pytest.mark.parametrize("name", ["gathered mean", "weighted gather", "messages"])
def test_a_large_gather_is_put_in_order_first(device, monkeypatch, name):
    monkeypatch.setattr(segops._kernels, "LEAST_REORDERED", 1)
    test_results_and_gradients_are_those_of_plain_loops(device, CASES[name], torch.float64)


def test_positions_ties_and_empty_segments(device):
    segments = Segments.from_ids(torch.tensor([1, 0, 1, 1, 9], device=device), 3)
    x = torch.tensor([2, 5, 2, torch.nan, 7], device=device)
    assert segops.top_k(x, segments, 2)[1].tolist() == [[1, -1], [3, 0], [-1, -1]]
    assert segops.top_k(x, segments, 3000, largest=False)[1][1, :4].tolist() == [3, 0, 2, -1]
    assert segops.sort(x, segments)[1].tolist() == [0, 1, 2, 3, -1]
    assert segops.max(x, segments)[2] == -torch.inf and segops.min(x, segments)[2] == torch.inf
