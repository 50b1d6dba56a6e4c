"""The first half of preprocessing: crop, time and label a study."""

from dataclasses import replace
from typing import TYPE_CHECKING

from scipy import ndimage

from ..core import diagnostic_codes as codes
from ..core.breath_holds import BreathHolds
from ..core.cine import CineSource
from ..core.errors import InputError
from ..core.labels import UNKNOWN_FRAME, Annotation
from ..core.prepared_study import LabelledStudy, PreparedView
from ..core.study import STACK, Study
from ..io.images.voxel_size import check_ventricle_size
from ..segmentation.connected_components import IN_PLANE_STRUCTURE
from ..segmentation.weights import compute_weights_id, resolve_weights_path
from .cine_segmentation import CineSegmentation
from .cycle_coverage import find_cycle_coverage
from .guides import add_guides
from .heart_region import HeartRegion, compute_labelled_region, detect_heart_region
from .image_checks import replace_nonfinite_voxels, validate_frames
from .label_selection import create_segmenter_error, select_automatic_labels, select_user_labels
from .timing import extract_first_beat
from .view_selection import add_long_axis_views

if TYPE_CHECKING:
    from ..segmentation.network import Segmenter


def label_study(study: Study, segmenter_weights: str = "built-in") -> LabelledStudy:
    """Crop a study to the heart and to one beat, and decide its labels, cardiac phases and long-axis views.

    Args:
        study: The study as it was read.
        segmenter_weights: The value of `Settings.segmenter`. The segmenter makes the labels of a study that has none.
            Otherwise it validates the user's labels, and adds evidence for the fit.

    Raises:
        InputError: The images or labels are unusable, or do not belong together.
    """
    if study.stack is None:
        raise InputError("The study has no short-axis stack, which the analysis needs. Give one as the cine.", "cine")
    annotation = next((item for item in study.annotations if item.view == STACK and not item.is_guide), None)
    segmenter, images, detected = _load_segmenter(segmenter_weights), study.stack.images, None
    if segmenter:
        images = images.load(dtype=None)  # The search needs the whole image, and the file is read only once.
        detected = detect_heart_region(segmenter, images)
    region, detected = _choose_region(images, annotation, detected, has_segmenter=segmenter is not None)

    heart_mask = ndimage.binary_dilation(region.ventricle[region.box], IN_PLANE_STRUCTURE, 2)
    cine = replace_nonfinite_voxels(images.load(region.box), heart_mask, "The cine")
    validate_frames(cine.frames, heart_mask)
    cine, diagnostics = extract_first_beat(cine, heart_mask, study.options.heart_rate_bpm, study.reference_frame)
    diagnostics += check_ventricle_size(region.ventricle, images.grid, cine.times_ms)
    coverage = find_cycle_coverage(cine, heart_mask)

    # A duplicate last frame may have been dropped.
    frame = None if study.reference_frame is None else min(study.reference_frame, cine.frame_count - 1)
    segmentation = CineSegmentation(segmenter, cine, detected.ventricle[region.box]) if segmenter and detected else None
    if annotation:
        annotation = replace(annotation.crop(region.box), frame=UNKNOWN_FRAME if frame is None else frame)
        selection = select_user_labels(cine, annotation, segmentation)
    else:
        assert segmentation is not None
        selection = select_automatic_labels(segmentation, frame)
    diagnostics += selection.diagnostics
    if not coverage.whole_cycle:
        diagnostics.append(codes.PARTIAL_CYCLE.create())

    labelled = LabelledStudy(
        views=(PreparedView(STACK, cine, file_grid=study.stack.file_grid or images.grid),),
        reference=selection.reference,
        breath_holds=BreathHolds.create_zero(cine.grid),
        annotations=selection.segmenter_annotations,
        automatic=selection.automatic,
        phases=selection.phases,
        whole_cycle=coverage.whole_cycle,
        repeats_first_frame=coverage.repeats_first_frame,
        options=study.options,
        diagnostics=(*study.diagnostics, *diagnostics),
    )
    return add_long_axis_views(add_guides(labelled, study, region.box), study.long_axis, study.requires_long_axis)


def _load_segmenter(weights: str) -> "Segmenter | None":
    path = resolve_weights_path(weights)
    if path is None:
        return None
    from ..segmentation.network import load_segmenter  # It imports torch.

    return load_segmenter(path, compute_weights_id(weights))


def _choose_region(
    images: CineSource, annotation: Annotation | None, detected: HeartRegion | None, has_segmenter: bool
) -> tuple[HeartRegion, HeartRegion | None]:
    """Return the region to analyse, and the detected region unless it lies apart from the user's labels."""
    if annotation:
        if detected and not (detected.ventricle & annotation.labels.myocardium).any():
            detected = None
        return compute_labelled_region(annotation.labels, images.grid, detected), detected
    if not has_segmenter:
        raise InputError("The segmenter is switched off, so a segmentation is needed. Give one.", "segmentation")
    if detected is None:
        raise create_segmenter_error()
    return detected, detected
