"""Named arrays as .npz content: lossless, or packed to a tenth of the size with a bounded error."""

import io
from collections.abc import Mapping
from typing import Any

import numpy as np

from ..core.geometry import Array

_BASIS_SUFFIX, _WEIGHTS_SUFFIX, _MISSING_SUFFIX = ".packed_basis", ".packed_weights", ".packed_unknown"


def to_npz(arrays: Mapping[str, Array], *, compressed: bool = False) -> bytes:
    """Serialise arrays losslessly.

    Args:
        arrays: The arrays by name.
        compressed: Whether to deflate them.

    Returns:
        The content of an .npz file.
    """
    buffer, save = io.BytesIO(), np.savez_compressed if compressed else np.savez
    keyword_arrays: dict[str, Any] = dict(arrays)
    save(buffer, **keyword_arrays)
    return buffer.getvalue()


def to_packed_npz(arrays: Mapping[str, Array], quantisation_steps: Mapping[str, float]) -> bytes:
    """Serialise arrays, with lossy compression of those that vary over the frames.

    Cardiac motion has low rank in time. Such an array is therefore stored as its principal temporal components with
    integer weights, most of which round to zero.

    Args:
        arrays: The arrays by name.
        quantisation_steps: The approximate maximum error of each array [frame, ...] to pack, by name and in its unit.
            Other arrays are stored losslessly.

    Returns:
        The content of an .npz file.
    """
    packed_arrays = {name: values for name, values in arrays.items() if name not in quantisation_steps}
    for name in arrays.keys() & quantisation_steps.keys():
        is_missing = ~np.isfinite(arrays[name])
        time_series = np.where(is_missing, 0, arrays[name]).reshape(len(is_missing), is_missing[0].size).astype(float)
        basis = np.linalg.eigh(time_series @ time_series.T)[1]
        weights = np.rint(basis.T @ time_series / quantisation_steps[name])
        is_used = weights.any(1)
        # Group the bytes by significance: the high bytes are nearly constant, so they compress well.
        byte_planes = weights[is_used].astype("<i4")[..., None].view(np.uint8).transpose(2, 0, 1).copy()
        packed_arrays |= {
            name + _BASIS_SUFFIX: basis[:, is_used] * quantisation_steps[name],
            name + _WEIGHTS_SUFFIX: byte_planes,
            name + _MISSING_SUFFIX: is_missing,
        }
    return to_npz(dict(sorted(packed_arrays.items())), compressed=True)


def from_npz(content: bytes) -> dict[str, Array]:
    """Deserialise arrays.

    Args:
        content: The output of `to_npz` or `to_packed_npz`.

    Returns:
        The arrays by name. Packed arrays are float32, with NaN for missing values.
    """
    with np.load(io.BytesIO(content)) as file:
        arrays = dict(file)
    for name in [name.removesuffix(_BASIS_SUFFIX) for name in arrays if name.endswith(_BASIS_SUFFIX)]:
        basis, byte_planes, is_missing = (
            arrays.pop(name + suffix) for suffix in (_BASIS_SUFFIX, _WEIGHTS_SUFFIX, _MISSING_SUFFIX)
        )
        weights = byte_planes.transpose(1, 2, 0).copy().view("<i4")[..., 0]
        arrays[name] = np.where(is_missing, np.nan, (basis @ weights).reshape(is_missing.shape)).astype(np.float32)
    return arrays
