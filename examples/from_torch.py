"""Sums the rows of a PyTorch tensor by segment, through ctypes, on PyTorch's current stream.

    meson setup build -Dshared=true && meson compile -C build
    python3 examples/from_torch.py build/lib/libsegops.so

It checks its own result.
"""

import ctypes
import sys
from ctypes import POINTER, c_char_p, c_int64, c_uint64, c_void_p

import torch


class Context(ctypes.Structure):
    _fields_ = [("private", c_uint64 * 32)]  # SEGOPS_CONTEXT_BYTES, the same in every release


class Segments(ctypes.Structure):
    _fields_ = [("private", c_uint64 * 32)]  # SEGOPS_SEGMENTS_BYTES, likewise


lib = ctypes.CDLL(sys.argv[1] if len(sys.argv) > 1 else "libsegops.so.0")
lib.segops_status_string.restype = c_char_p
lib.segops_init_cuda.argtypes = [POINTER(Context), c_void_p]
lib.segops_set_stream.argtypes = [POINTER(Context), c_void_p]
lib.segops_destroy.argtypes = [POINTER(Context)]
lib.segops_sorted_ids_i64.argtypes = [c_void_p, c_int64, c_int64]
lib.segops_sorted_ids_i64.restype = Segments
lib.segops_rows.argtypes = [Segments, c_int64]
lib.segops_rows.restype = Segments
lib.segops_sum_f32.argtypes = [POINTER(Context), Segments, c_void_p, c_void_p]


def check(status: int) -> None:
    if status != 0:
        raise RuntimeError(lib.segops_status_string(status).decode())


def segment_sum(ctx: Context, x: torch.Tensor, ids: torch.Tensor, m: int) -> torch.Tensor:
    """From x [n, width] and sorted ids [n], the sums [m, width]. It only enqueues."""
    n, width = x.shape
    assert x.dtype == torch.float32 and ids.dtype == torch.int64 and ids.shape == (n,)
    assert all(tensor.is_cuda and tensor.is_contiguous() for tensor in (x, ids))
    out = x.new_empty(m, width)
    rows = lib.segops_rows(lib.segops_sorted_ids_i64(ids.data_ptr(), n, m), width)
    check(lib.segops_set_stream(ctx, torch.cuda.current_stream().cuda_stream))
    check(lib.segops_sum_f32(ctx, rows, x.data_ptr(), out.data_ptr()))
    return out


def main() -> None:
    n, m, width = 1_000_000, 5000, 16
    ctx = Context()
    check(lib.segops_init_cuda(ctx, torch.cuda.current_stream().cuda_stream))
    for name, stream in ("default", torch.cuda.default_stream()), ("side", torch.cuda.Stream()):
        with torch.cuda.stream(stream):
            ids = torch.randint(m, (n,), device="cuda").sort().values
            x = torch.randn(n, width, device="cuda")
            sums = segment_sum(ctx, x, ids, m).double()
            expected = torch.zeros_like(sums).index_add_(0, ids, x.double())
            torch.testing.assert_close(sums, expected, rtol=0, atol=1e-3)
        print(f"{name} stream: {m} sums of {n} rows match index_add_")
    check(lib.segops_destroy(ctx))


if __name__ == "__main__":
    if not torch.cuda.is_available():
        sys.exit("from_torch: PyTorch sees no GPU")
    main()
