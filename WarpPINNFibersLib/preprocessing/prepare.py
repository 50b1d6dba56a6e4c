"""The entry point of preprocessing."""

from dataclasses import fields, replace

from ..anatomy.breath_holds import estimate_breath_holds
from ..core.prepared_study import LabelledStudy, PreparedStudy
from ..core.study import Study
from ..settings import Settings
from .artifacts import detect_spatial_artifacts
from .label_selection import select_initial_labels
from .labelling import label_study
from .slice_repair import repair_slices


def prepare_study(study: Study | LabelledStudy, settings: Settings) -> PreparedStudy:
    """Label a study, align its breath-holds, repair its corrupt slices, and select the labels that the fit starts on.

    Args:
        study: The study as it was read, or the result of `label_study` with the same segmenter.
        settings: Its `segmenter`, `start`, `fibers` and `correct_breath_holds` are used.

    Raises:
        InputError: The images or labels are unusable, or do not belong together.
    """
    if isinstance(study, Study):
        study = label_study(study, settings.segmenter)
    initial = select_initial_labels(study, settings)
    if settings.correct_breath_holds:
        # From the initial labels, so that the offsets do not depend on who drew the reference labels either.
        aligned = estimate_breath_holds(replace(study, reference=initial or study.reference))
        study = replace(aligned, reference=study.reference)
    study, corrupt_slices = repair_slices(study)
    return PreparedStudy(
        **{field.name: getattr(study, field.name) for field in fields(LabelledStudy)},
        initial=study.segmenter_annotations[initial.frame] if initial else study.reference,
        is_segmenter_trusted=initial is not None,
        artifacts=(*corrupt_slices, *detect_spatial_artifacts(study)),
    )
