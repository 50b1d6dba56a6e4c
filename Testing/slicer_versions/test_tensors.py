"""Arrays are converted to and from torch without its NumPy bridge, which is broken in Slicer on macOS."""

import ast
from pathlib import Path

import numpy as np
import pytest
import torch

from WarpPINNFibersLib.core.tensors import to_array, to_tensor

ROOT = Path(__file__).parents[2]
VALUES = np.arange(24.0).reshape(2, 3, 4)


@pytest.mark.parametrize("dtype", [np.float32, np.int64])
@pytest.mark.parametrize(
    "values",
    [VALUES, VALUES.T, VALUES[:, ::-1], np.broadcast_to(VALUES, (2, 2, 3, 4)), VALUES.astype(">f4"), VALUES > 5, []],
    ids=["plain", "transposed", "reversed", "read-only", "big-endian", "mask", "empty"],
)
def test_array_round_trip_preserves_values(values, dtype):
    tensor = to_tensor(values, dtype)
    assert tensor.tolist() == np.asarray(values, dtype).tolist()
    np.testing.assert_array_equal(to_array(tensor), np.asarray(values, dtype), strict=True)


def test_converted_array_is_writable_copy():
    tensor = torch.ones(2, 3, requires_grad=True)
    to_array(tensor.T)[:] = 0
    assert tensor.sum() == 6


def test_sources_do_not_use_numpy_bridge():
    sources = [
        path for directory in ("WarpPINNFibers", "WarpPINNFibersLib") for path in (ROOT / directory).rglob("*.py")
    ]
    violations = [
        f"{path.name}:{node.lineno}"
        for path in sources
        for node in ast.walk(ast.parse(path.read_bytes()))
        if isinstance(node, ast.Attribute) and node.attr in ("from_numpy", "numpy")
    ]
    assert sources
    assert violations == []
