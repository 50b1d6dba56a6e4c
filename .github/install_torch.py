"""Installs PyTorch into Slicer as the panel does. Run it with `Slicer --testing --python-script`."""

from WarpPINNFibersSlicer.installer import RestartRequiredError, is_torch_installed

from WarpPINNFibers import WarpPINNFibersLogic

try:
    WarpPINNFibersLogic().install(ask=False)
except RestartRequiredError as error:  # Expected on macOS. The workflow's next step starts a new Slicer.
    print(error)
assert is_torch_installed()
