import torch

from graphreg.stats.strata import sent


def test_a_copy_to_apples_gpu_waits_and_is_never_float64():
    """No such device is at hand, so the tensor only notes how it was asked to move."""

    class Noting(torch.Tensor):
        def to(self, *arguments, **options):
            return arguments, options

    device = torch.device("mps")
    assert sent(torch.zeros(2).double().as_subclass(Noting), device) == ((device, torch.float32), {})
