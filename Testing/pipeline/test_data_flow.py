"""Each decision is made once, and the anatomy is built once for each set of labels."""

from dataclasses import replace

import pytest
from support.studies import load_study

from WarpPINNFibersLib import InputError, Inputs, Settings, analyse
from WarpPINNFibersLib.anatomy import build
from WarpPINNFibersLib.anatomy.left_ventricle import contours
from WarpPINNFibersLib.core.labels import AnnotationSource
from WarpPINNFibersLib.core.study import STACK
from WarpPINNFibersLib.io.read_study import read_study
from WarpPINNFibersLib.phantoms.heart import synthetic_heart
from WarpPINNFibersLib.pipeline import prepare
from WarpPINNFibersLib.preprocessing.prepare import prepare_study

SETTINGS = Settings(steps=40, device="cpu")


@pytest.fixture(scope="module")
def phantom():
    return synthetic_heart(frames=6, pixel_mm=2.0, realistic=True, long_axis=True)


@pytest.fixture(scope="module")
def inputs(phantom, tmp_path_factory):
    return phantom.write(tmp_path_factory.mktemp("heart"))


def record_calls(monkeypatch, module, name):
    """Wrap the function `name` of `module`, and return the list of each call's first argument."""
    calls, function = [], getattr(module, name)
    monkeypatch.setattr(module, name, lambda first, *others: calls.append(first) or function(first, *others))
    return calls


@pytest.mark.parametrize(
    ("has_labels", "segmenter", "label_set_count"), [(False, "built-in", 1), (True, "built-in", 2), (True, "none", 1)]
)
def test_anatomy_is_built_once_per_label_set(inputs, has_labels, segmenter, label_set_count, monkeypatch, tmp_path):
    modelled_studies = record_calls(monkeypatch, build, "fit_wall_model")
    contoured_labels = record_calls(monkeypatch, contours, "_measure_contours")

    analyse(
        inputs if has_labels else Inputs(inputs.cine), tmp_path, replace(SETTINGS, segmenter=segmenter), fields=False
    )

    assert len(modelled_studies) == len(contoured_labels) == label_set_count
    assert {study.labels for study in modelled_studies} == set(contoured_labels)


def test_result_reports_the_phases_of_preprocessing(inputs, phantom, tmp_path):
    study, heart = prepare(Inputs(inputs.cine), SETTINGS)

    summary = analyse((study, heart), tmp_path, SETTINGS, fields=False).summary

    expected = (phantom.truth.end_diastole_frame, phantom.truth.end_systole_frame)
    assert (study.phases.end_diastole, study.phases.minimum_volume) == expected
    assert (summary["end_diastole_frame"], summary["end_systole_frame"]) == expected
    assert summary["fit"]["start_frame"] == study.phases.end_diastole


def test_read_study_collects_views_and_annotations_without_segmenting(inputs, phantom, tmp_path):
    guide_path = phantom.labelled_on(2).write(tmp_path).segmentation

    study = read_study(replace(inputs, guide_segmentations={2: guide_path}))

    assert [view.key for view in study.views] == [STACK, "long_axis_1", "long_axis_2", "long_axis_3"]
    reference, guide = study.annotations
    assert {(item.view, item.source) for item in study.annotations} == {(STACK, AnnotationSource.USER)}
    assert (reference.frame, reference.is_guide, reference.slices.all()) == (0, False, True)
    assert (guide.frame, guide.is_guide) == (2, True)
    assert guide.slices.tolist() == guide.labels.foreground.any((1, 2)).tolist()
    assert not guide.slices.all()
    assert (study.warnings, study.notes) == ((), ("The cine was read from one file.",))


def test_study_without_stack_is_rejected_by_preprocessing(inputs):
    study = read_study(inputs)
    views_only = replace(study, views=study.long_axis, annotations=())

    assert views_only.stack is None
    with pytest.raises(InputError, match="no short-axis stack"):
        prepare_study(views_only, SETTINGS)


def test_fit_starts_on_user_labels_if_segmenter_has_none_for_their_frame(inputs):
    study = load_study(inputs)
    other_frames = tuple(item for item in study.annotations if item.frame != study.reference_frame)

    prepared = prepare_study(replace(study, annotations=other_frames), SETTINGS)

    assert (prepared.initial is prepared.reference, prepared.is_segmenter_trusted) == (True, False)


def test_invalid_segmenter_labels_do_not_reject_valid_user_labels(inputs):
    study = load_study(inputs)
    automatic = study.segmenter_reference
    shuffled_slices = list(range(study.stack.grid.shape[0]))
    wide_slices = automatic.labels.left_ventricle.sum((1, 2)).argsort()
    apex, middle = next(k for k in wide_slices if automatic.labels.cavity[k].any()), wide_slices[-3]
    shuffled_slices[middle] = apex
    invalid = replace(automatic, labels=automatic.labels.map_masks(lambda mask: mask[shuffled_slices]))
    study = replace(study, annotations=tuple(invalid if item is automatic else item for item in study.annotations))
    with pytest.raises(InputError):
        contours.find_contours(replace(study, reference=invalid))

    prepared, heart = prepare(study, SETTINGS)

    assert prepared.initial is prepared.reference
    assert list(heart.chambers) == ["left_ventricle", "right_ventricle"]
