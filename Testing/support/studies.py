"""Load labelled studies from files, and derive variants of them."""

from dataclasses import fields, replace

import numpy as np

from WarpPINNFibersLib import Settings
from WarpPINNFibersLib.core.labels import Annotation, AnnotationSource
from WarpPINNFibersLib.core.prepared_study import Artifact, LabelledStudy, PreparedStudy, PreparedView, SegmenterOutput
from WarpPINNFibersLib.core.study import STACK, StudyOptions, format_view_key
from WarpPINNFibersLib.io.read_study import read_study
from WarpPINNFibersLib.preprocessing.artifacts import detect_corrupt_slices, detect_spatial_artifacts
from WarpPINNFibersLib.preprocessing.labelling import label_study
from WarpPINNFibersLib.preprocessing.phases import find_phases

DEFAULT_SETTINGS = Settings()
OPTION_NAMES = {field.name for field in fields(StudyOptions)}


def load_study(inputs, settings=DEFAULT_SETTINGS):
    """Read, crop and label the files of `inputs`."""
    return label_study(read_study(inputs), settings.segmenter)


def modify_study(study, *, stack=None, long_axis=None, labels=None, reference_frame=None, guide_labels=None, **changes):
    """Like `dataclasses.replace`, but also accept the study's derived properties and the fields of its options."""
    if stack is not None:
        study = replace(study, views=(replace(study.views[0], acquired=stack, repaired=None), *study.views[1:]))
    if long_axis is not None:
        views = (PreparedView(format_view_key(index), cine) for index, cine in enumerate(long_axis))
        study = replace(study, views=(study.views[0], *views))
    if labels is not None or reference_frame is not None:
        frame = study.reference_frame if reference_frame is None else reference_frame
        reference = Annotation.from_labels(STACK, frame, AnnotationSource.USER, labels or study.labels)
        study = replace(study, reference=reference)
    if guide_labels is not None:
        guides = (
            Annotation.from_labels(STACK, frame, AnnotationSource.USER, guide, is_guide=True)
            for frame, guide in guide_labels.items()
        )
        study = replace(study, annotations=(*(item for item in study.annotations if not item.is_guide), *guides))
    options = {name: changes.pop(name) for name in OPTION_NAMES & changes.keys()}
    return replace(study, options=replace(study.options, **options), **changes)


def add_segmenter_output(study, labels_by_frame):
    """Return `study` as if the segmenter had given `labels_by_frame` with certainty. Its phases follow from them."""
    annotations = [
        Annotation.from_labels(STACK, frame, AnnotationSource.SEGMENTER, labels)
        for frame, labels in labels_by_frame.items()
    ]
    frames = sorted(labels_by_frame)
    sizes = [labels_by_frame[frame].cavity.sum() for frame in frames]
    cavity_sizes = np.full(study.frame_count, np.mean([min(sizes), max(sizes)]))
    cavity_sizes[frames] = sizes
    phases = find_phases(cavity_sizes, study.reference_frame)
    probabilities = {frame: to_probabilities(labels) for frame, labels in labels_by_frame.items()}
    return replace(
        study,
        annotations=(*study.guides.values(), *annotations),
        automatic=SegmenterOutput(probabilities, phases.minimum_volume, "test"),
        phases=phases,
    )


def to_probabilities(labels):
    """Return the one-hot probabilities [4, k, j, i] of `labels`."""
    right_ventricle = np.zeros_like(labels.cavity) if labels.right_ventricle is None else labels.right_ventricle
    masks = np.stack([right_ventricle, labels.myocardium, labels.cavity])
    return np.vstack([~masks.any(0)[None], masks]).astype(np.float32)


def mark_artifacts(study):
    """Return a `PreparedStudy` whose artifacts are detected but not repaired, and whose offsets are unchanged."""
    defects = detect_corrupt_slices(study, study.stack.frames)
    corrupt_slices = (Artifact(kind, mask[:, None, None]) for kind, mask in defects.items() if mask.any())
    return PreparedStudy(
        **{field.name: getattr(study, field.name) for field in fields(LabelledStudy)},
        initial=study.reference,
        is_segmenter_trusted=False,
        artifacts=(*corrupt_slices, *detect_spatial_artifacts(study)),
    )
