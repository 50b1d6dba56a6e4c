"""Detection of partial cycles and of repeated frames."""

import numpy as np
import pytest
from support.volume_files import assert_same_study


@pytest.mark.parametrize("frame_indices", [[0, 4], [0, 2, 4], [0, 1, 2, 3, 4], [0, 1, 2, 3, 4, 5]], ids=str)
def test_load_study_detects_partial_cycle(load_study, cine, write_volume, frame_indices):
    study = load_study(cine=write_volume(cine.frames[frame_indices]))
    assert not study.whole_cycle and study.cycle_fractions[-1] == 1


def test_load_study_retains_last_frame_that_repeats_first(load_study, expected_study, cine, write_volume):
    study = load_study(cine=write_volume(cine.frames[[*range(10), 0]]), reference_frame=None)
    assert (study.frame_count, study.whole_cycle, study.repeats_first_frame, study.reference_frame) == (
        11,
        True,
        True,
        0,
    )
    np.testing.assert_allclose(study.cycle_fractions[:10], expected_study.cycle_fractions)


def test_load_study_drops_duplicated_last_frame(load_study, expected_study, cine, write_volume):
    assert_same_study(load_study(cine=write_volume(cine.frames[[*range(10), 9]])), expected_study)
