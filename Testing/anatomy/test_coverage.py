"""Stacks that cover only part of the ventricle, or are not short-axis stacks."""

import numpy as np
import pytest
from support import shapes
from support.studies import modify_study

from WarpPINNFibersLib.anatomy.breath_holds import estimate_breath_holds
from WarpPINNFibersLib.anatomy.build import build_ventricle
from WarpPINNFibersLib.core.errors import InputError
from WarpPINNFibersLib.settings import Settings

BASAL, MID, APICAL = set(range(1, 7)), set(range(7, 13)), set(range(13, 17))


@pytest.mark.parametrize(
    ("heights", "segments", "reaches_base", "reaches_apex", "through_plane"),
    [
        ([-36], MID, False, False, False),
        ([-58, -36, -14], BASAL | MID | APICAL, False, False, False),
        (range(-36, 13, 8), BASAL | MID, True, False, True),
        (range(-52, 13, 8), BASAL | MID | APICAL, True, False, True),
        (range(-84, -35, 8), MID | APICAL | {17}, False, True, True),
    ],
)
def test_partial_stack_reports_only_covered_segments(heights, segments, reaches_base, reaches_apex, through_plane):
    heart = build_ventricle(shapes.build_ellipsoid_study(heights), Settings())
    assert set(heart.left_ventricle.wall.segment) == segments
    assert (heart.left_ventricle.reaches_base, heart.left_ventricle.reaches_apex, heart.through_plane) == (
        reaches_base,
        reaches_apex,
        through_plane,
    )
    assert heart.long_axis == pytest.approx([0, 0, 1], abs=1e-3)
    assert "stop short" in " ".join(heart.notes)
    assert heart.left_ventricle.missing_volume_reason and not heart.left_ventricle.volume_caveat
    slab_mm = heights[1] - heights[0] if len(heights) > 1 else 8
    assert abs(heart.left_ventricle.wall.points[:, 2, None] - np.array(heights)).min(1).max() <= slab_mm / 2 + 1


def test_three_slices_map_to_three_levels():
    wall = shapes.build_left_chamber(shapes.build_ellipsoid_study([-58, -36, -14])).wall
    for height, level in ((-58, APICAL), (-36, MID), (-14, BASAL)):
        assert set(wall.segment[abs(wall.points[:, 2] - height) < 4]) == level


def test_long_axis_view_enables_through_plane_motion():
    study = shapes.build_ellipsoid_study([-58, -36, -14])
    assert build_ventricle(modify_study(study, long_axis=(study.stack,)), Settings()).through_plane


def test_complete_ventricle_has_volumes_without_caveat(ellipsoid, ellipsoid_heart):
    assert (ellipsoid.missing_volume_reason, ellipsoid.volume_caveat, ellipsoid_heart.warnings) == (None, None, ())


@pytest.mark.parametrize(("heights", "end"), [(range(-84, 0, 8), "base"), (range(-68, 13, 8), "apex")])
def test_labels_at_stack_edge_give_volume_caveat(heights, end):
    ventricle = shapes.build_left_chamber(shapes.build_ellipsoid_study(heights))
    assert not ventricle.missing_volume_reason and f"last slice at the {end}," in ventricle.volume_caveat


def test_widening_right_ventricle_indicates_missing_base():
    study = shapes.build_ellipsoid_study(range(-84, 0, 8))
    rv_mask = study.labels.right_ventricle.copy()
    rv_mask[:-1, :, :30] = False
    assert (
        "still widens"
        in shapes.build_left_chamber(shapes.replace_labels(study, right_ventricle=rv_mask)).missing_volume_reason
    )


@pytest.mark.parametrize(
    ("labelled_slices", "end"), [(slice(10), "base"), (slice(9), "base"), (slice(5, None), "apex")]
)
def test_unlabelled_slices_withhold_volumes_and_preserve_segments(ellipsoid_study, ellipsoid, labelled_slices, end):
    study = shapes.keep_labels_on_slices(shapes.add_automatic_labels(ellipsoid_study), labelled_slices)
    heart = build_ventricle(study, Settings())
    assert f"stop short of the {end}: the segmenter finds" in heart.left_ventricle.missing_volume_reason
    assert "declare it whole" in " ".join(heart.warnings)
    wall = heart.left_ventricle.wall
    assert (wall.segment == ellipsoid.wall.segment[ellipsoid.wall.find_nearest(wall.points)]).mean() > 0.93


def test_unlabelled_apical_tip_keeps_volumes(ellipsoid_study):
    study = shapes.keep_labels_on_slices(shapes.add_automatic_labels(ellipsoid_study), slice(3, None))
    assert not shapes.build_left_chamber(study).missing_volume_reason


def test_blunt_apex_is_complete_only_if_segmenter_agrees(ellipsoid_study):
    blunt_study = shapes.keep_labels_on_slices(ellipsoid_study, slice(5, None))
    assert "still wide" in shapes.build_left_chamber(blunt_study).missing_volume_reason
    assert not shapes.build_left_chamber(shapes.add_automatic_labels(blunt_study)).missing_volume_reason


def test_whole_ventricle_option_overrides_evidence(ellipsoid_study):
    truncated_study = shapes.keep_labels_on_slices(shapes.add_automatic_labels(ellipsoid_study), slice(10))
    heart = build_ventricle(modify_study(truncated_study, whole_ventricle=True), Settings())
    assert not (heart.left_ventricle.missing_volume_reason or heart.warnings)
    assert heart.left_ventricle.wall_surface_anatomy.height.max() == pytest.approx(1)
    declared_partial_study = modify_study(ellipsoid_study, whole_ventricle=False)
    assert "declared" in shapes.build_left_chamber(declared_partial_study).missing_volume_reason
    single_slice_study = modify_study(shapes.build_ellipsoid_study([-36]), whole_ventricle=True)
    assert shapes.build_left_chamber(single_slice_study).missing_volume_reason


def test_alternate_slice_labels_give_same_wall(ellipsoid):
    sparse_study = shapes.keep_labels_on_slices(shapes.build_ellipsoid_study(range(-88, 13, 4)), slice(1, None, 2))
    assert shapes.build_left_chamber(sparse_study).wall.points == pytest.approx(ellipsoid.wall.points, abs=1e-6)


def test_labels_resampled_to_thin_slices_give_same_wall():
    heights = np.arange(-76, 0, 8)
    study = shapes.build_ellipsoid_study(heights, np.outer(heights == -36, [6, 0]))
    thin_slice_heights, labels = np.arange(-76, -3, 2), study.labels
    nearest_indices = abs(thin_slice_heights[:, None] + 0.1 - heights).argmin(1)
    masks = (mask[nearest_indices] for mask in (labels.myocardium, labels.cavity, labels.right_ventricle))
    resampled_study = shapes.build_study(shapes.build_stack_grid(thin_slice_heights), *masks)
    actual, expected = (shapes.build_left_chamber(estimate_breath_holds(case)) for case in (resampled_study, study))
    assert actual.wall.points == pytest.approx(expected.wall.points, abs=1e-6)
    assert actual.volume_caveat == expected.volume_caveat


def test_interleaved_slices_raise_input_error(ellipsoid_study):
    labels, order = ellipsoid_study.labels, np.r_[1:11:2, 2:11:2, 0, 11, 12]
    study = shapes.build_study(ellipsoid_study.stack.grid, labels.myocardium[order], labels.cavity[order])
    with pytest.raises(InputError, match="out of order"):
        build_ventricle(study, Settings())


def test_long_axis_slices_raise_input_error():
    labels = shapes.build_ellipsoid_study(np.arange(-99.5, 40)).labels
    myocardium, cavity = (np.moveaxis(mask, 1, 0)[38:103:8] for mask in (labels.myocardium, labels.cavity))
    with pytest.raises(InputError, match="short-axis stack"):
        build_ventricle(shapes.build_study(shapes.build_stack_grid(range(0, 72, 8)), myocardium, cavity), Settings())


def test_moderate_tilt_adds_note_and_steep_tilt_raises_input_error():
    def build_tilted_heart(slope):
        heights = np.arange(-84, 13, 8)
        return build_ventricle(shapes.build_ellipsoid_study(heights, np.outer(heights + 40, [0, slope])), Settings())

    heart = build_tilted_heart(0.3)
    assert shapes.compute_angle_degrees(heart.long_axis, np.array([0, 0.3, 1])) < 0.5
    assert "leans 17°" in " ".join(heart.notes)
    with pytest.raises(InputError, match="leans 31°"):
        build_tilted_heart(0.6)


def test_uncorrected_jump_is_not_rejected_as_tilt():
    heights = np.arange(-84, 13, 8)
    study = shapes.build_ellipsoid_study(heights, np.outer((heights > -40) - 0.5, [0, 32]))
    assert "leans" in " ".join(build_ventricle(study, Settings()).notes)
