"""A training step must be capturable as a CUDA graph. torch's `meta` device checks this without a GPU."""

import pytest
import torch
from support.fitting import build_problem
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from WarpPINNFibersLib import Settings
from WarpPINNFibersLib.motion.initializers import select_initializer
from WarpPINNFibersLib.motion.optimization import Fit
from WarpPINNFibersLib.settings import METHODS

META = torch.device("meta")
HOST_TRANSFER_OPERATIONS = {"aten.lift_fresh.default", "aten._local_scalar_dense.default"}
"""What `torch.tensor(data)` and `Tensor.item()` dispatch to."""
ALL_TERMS = {"segmenter_weight": 0.5, "apex_weight": 0.001, "long_axis_weight": 1.5, "pretraining_steps": 2}


class HostAccessGuard(TorchDispatchMode):
    """Fails on any operation, forward or backward, that uses a host tensor or transfers a value."""

    def __init__(self):
        super().__init__()
        self.operations = set()

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        self.operations.add(str(operation))
        assert str(operation) not in HOST_TRANSFER_OPERATIONS, f"host access in {operation}"
        assert (kwargs.get("device") or META) == META, f"host access in {operation}"
        for value in tree_leaves((args, kwargs)):
            assert not isinstance(value, torch.Tensor) or value.is_meta, f"host access in {operation}"
        return operation(*args, **kwargs)


def build_meta_fit(subject, settings):
    return Fit(build_problem(subject, settings), settings, select_initializer(settings), META)


@pytest.mark.parametrize("method", METHODS)
def test_training_step_does_not_access_host(all_terms_subject, method):
    fit = build_meta_fit(all_terms_subject, Settings.named(method, **ALL_TERMS))
    training = fit.run_steps()
    for _ in ("pre-training", "training"):
        next(training)  # The first step of a phase also uploads the data, and is never captured.
        with HostAccessGuard() as guard:
            next(training)
        assert {"aten.addmm.default", "aten.addcdiv_.default"} <= guard.operations
    assert "aten.grid_sampler_2d_backward.default" in guard.operations
    terms = fit.terms
    assert [term.name for term in terms] == [
        "image",
        "mechanics",
        "segmenter",
        "apex",
        "guide labels",
        "guide landmarks",
    ]
    assert len(terms[0].views) == 4


def test_milestones_read_no_value_from_device(all_terms_subject):
    fit = build_meta_fit(all_terms_subject, Settings(steps=2, stiffening=0.5))
    assert list(fit.run_steps()) == [0, 0.5, 1]


@pytest.mark.parametrize(
    "access_host",
    [
        lambda x: x * torch.ones(()),
        lambda x: x * torch.tensor(2.0, device=META),
        lambda x: x[[0, 1]],
        lambda x: x.sum().item(),
        lambda x: bool(x.sum() > 0),
        lambda x: x.cpu(),
    ],
    ids=["host scalar", "upload", "list index", "item", "branch", "download"],
)
def test_guard_detects_host_access(access_host):
    x = torch.ones(3, device=META)
    with pytest.raises(AssertionError, match="host access"), HostAccessGuard():
        access_host(x)
