"""Resolution of the `segmenter` setting to a weights file, and the file's identifier. Does not import torch."""

import hashlib
from pathlib import Path

from ..core.errors import InputError

BUILT_IN_WEIGHTS = Path(__file__).with_name("weights.npz")
MAX_WEIGHTS_BYTES = 20_000_000
"""Several times a network's size, so that an unrelated large file is rejected before it is read."""


def resolve_weights_path(segmenter: str) -> Path | None:
    """Resolve the `segmenter` setting.

    Args:
        segmenter: "built-in", "none", or the path of a weights file.

    Returns:
        The weights file, or None for "none".

    Raises:
        InputError: If the file does not exist or is larger than MAX_WEIGHTS_BYTES.
    """
    if segmenter == "none":
        return None
    path = BUILT_IN_WEIGHTS if segmenter == "built-in" else Path(segmenter)
    if not path.is_file():
        raise InputError(
            f"The segmenter's weights do not exist: {path.name} is not a file. Give 'built-in', 'none' or a file.",
            option="segmenter",
        )
    if path.stat().st_size > MAX_WEIGHTS_BYTES:
        raise build_invalid_weights_error(path)
    return path


def compute_weights_id(segmenter: str) -> str | None:
    """Compute the identifier that results record for the weights.

    Args:
        segmenter: "built-in", "none", or the path of a weights file.

    Returns:
        "built-in" or "custom", followed by the first 12 digits of the file's SHA-256; None for "none".
    """
    path = resolve_weights_path(segmenter)
    if path is None:
        return None
    return (
        f"{'built-in' if path == BUILT_IN_WEIGHTS else 'custom'} {hashlib.sha256(path.read_bytes()).hexdigest()[:12]}"
    )


def build_invalid_weights_error(path: Path) -> InputError:
    """Return the error for the file `path`, which does not hold the expected network's weights."""
    return InputError(
        f"The segmenter's file {path.name} is damaged, or holds no weights for this network. Give an .npz file that "
        "the project's training command wrote.",
        option="segmenter",
    )
