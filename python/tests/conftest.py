"""Every test that takes `device` runs on the CPU, and on a GPU or else is skipped."""

import pytest
import torch

NO_GPU = pytest.mark.skipif(not torch.cuda.is_available(), reason="PyTorch sees no GPU")


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=NO_GPU)])
def device(request):
    torch.manual_seed(1)
    return request.param


@pytest.fixture(params=[pytest.param("cuda", marks=NO_GPU)])
def gpu(request):
    torch.manual_seed(1)
    return request.param
