"""Validation of frame indices that the user gives."""

from numbers import Integral

from ..core.errors import InputError


def validate_frame_index(frame: int, frame_count: int, description: str, option: str) -> None:
    """Reject a frame index that the cine does not have.

    Args:
        frame: The index, counted from 0.
        frame_count: The number of frames in the cine.
        description: The subject of the error message, such as "The reference frame".
        option: The field of `Inputs` that holds the index.

    Raises:
        InputError: `frame` is not an integer in [0, `frame_count`).
    """
    if not isinstance(frame, Integral) or not 0 <= frame < frame_count:
        raise InputError(
            f"{description} is {frame}, but the cine's frames count from 0 to {frame_count - 1}. Give one of those.",
            option,
        )
