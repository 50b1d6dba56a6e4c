"""Read a subject's files into a `Study`. No image is analysed here; that is preprocessing's job."""

from dataclasses import replace
from pathlib import Path

from ..core import diagnostic_codes as codes
from ..core.errors import InputError
from ..core.inputs import Inputs
from ..core.labels import UNKNOWN_FRAME, Annotation
from ..core.study import STACK, Study, View, format_view_key
from .annotations.label_conversion import orient_across_ventricle, read_guide, to_reference_annotation
from .annotations.segmentation import Segmentation, read_segmentation
from .cine import open_images
from .frame_index import validate_frame_index
from .landmarks import read_landmarks
from .subject import parse_study_options


def read_study(inputs: Inputs) -> Study:
    """Read the headers of the images, and the annotations. Voxels are read later, and only around the heart.

    The result does not depend on how the files order their voxels or number their labels.

    Args:
        inputs: The subject's files and options.

    Raises:
        InputError: A file or an option is invalid, or the files do not belong together.
    """
    options = parse_study_options(inputs)
    segmentation = None
    if inputs.segmentation is not None:
        segmentation = read_segmentation(Path(inputs.segmentation), frame=inputs.reference_frame)
    images = open_images(inputs, segmentation)
    stack = orient_across_ventricle(images.stack, segmentation) if segmentation else images.stack
    reference_frame = _get_stated_frame(stack.frame_count, segmentation, inputs.reference_frame)

    diagnostics = [codes.CINE_SOURCE.create(source=stack.name), *stack.diagnostics]
    annotations: list[Annotation] = []
    if segmentation:
        annotation, label_diagnostics = to_reference_annotation(segmentation, stack.grid, inputs.labels)
        annotations.append(annotation if reference_frame is None else replace(annotation, frame=reference_frame))
        diagnostics += label_diagnostics
    for frame, path in inputs.guide_segmentations.items():
        validate_frame_index(frame, stack.frame_count, "The frame of a guide segmentation", "guide_segmentations")
        annotations.append(read_guide(path, stack.grid, int(frame), inputs.labels))

    long_axis = (
        View(format_view_key(index), view, view.name, view.file_grid) for index, view in enumerate(images.views)
    )
    return Study(
        views=(View(STACK, stack, stack.name, stack.file_grid), *long_axis),
        annotations=tuple(annotations),
        landmarks=read_landmarks(Path(inputs.guide_landmarks), UNKNOWN_FRAME) if inputs.guide_landmarks else {},
        reference_frame=reference_frame,
        requires_long_axis=inputs.long_axis is not None,
        options=options,
        diagnostics=tuple(diagnostics),
    )


def _get_stated_frame(frame_count: int, segmentation: Segmentation | None, reference_frame: int | None) -> int | None:
    """Return the reference frame that the user stated, directly or by labelling one frame of a 4D file."""
    if segmentation and segmentation.frame is not None and segmentation.frame_count != frame_count:
        raise InputError(
            f"The segmentation has {segmentation.frame_count} frames or channels, and the cine {frame_count} "
            "frames. Save the labels of one frame as a 3D label map."
        )
    if reference_frame is None:
        return segmentation.frame if segmentation else None
    validate_frame_index(reference_frame, frame_count, "The reference frame", "reference_frame")
    return int(reference_frame)
