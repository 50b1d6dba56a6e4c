"""Detection and validation of the reference frame."""

from dataclasses import replace

import numpy as np
import pytest
from support import studies
from support.volume_files import build_label_map

from WarpPINNFibersLib.phantoms.heart import synthetic_heart


@pytest.mark.parametrize("start_frame", [0, 2, 7])
@pytest.mark.parametrize("labelled_frame", [0, 4], ids=["end-diastole", "end-systole"])
def test_load_study_detects_reference_frame_for_any_start_phase(
    load_study, heart, cine, write_volume, start_frame, labelled_frame
):
    study = load_study(
        cine=write_volume(np.roll(cine.frames, -start_frame, 0), name="a.nii"),
        segmentation=write_volume(build_label_map(heart.labels_at(labelled_frame))),
        reference_frame=None,
    )
    assert study.reference_frame == (labelled_frame - start_frame) % 10
    assert study.whole_cycle


@pytest.mark.parametrize("variant", ["dilated", "hypertrophic"])
def test_load_study_detects_reference_frame_of_realistic_heart(tmp_path, variant):
    heart = synthetic_heart(variant, realistic=True, frames=10, pixel_mm=2.5, end_diastole_frame=3)
    study = studies.load_study(replace(heart.write(tmp_path), reference_frame=None))
    assert (study.reference_frame, study.whole_cycle) == (3, True)
    assert study.labels.myocardium.sum() == pytest.approx(heart.study.labels.myocardium.sum(), rel=0.002)


def test_load_study_rejects_reference_frame_that_mismatches_labels(assert_rejected):
    assert_rejected("does not fit frame 4, but it fits frame 0", reference_frame=4)


def test_load_study_accepts_adjacent_reference_frame(load_study):
    assert load_study(reference_frame=9).reference_frame == 9
