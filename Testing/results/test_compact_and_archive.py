"""Results without displacement fields, and results serialised for a scene."""

import shutil
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from WarpPINNFibersLib import InputError, load_result
from WarpPINNFibersLib.report.export import export_result
from WarpPINNFibersLib.report.page import render_report
from WarpPINNFibersLib.results.archive import deserialise_result, serialise_result
from WarpPINNFibersLib.results.array_files import from_npz, to_packed_npz
from WarpPINNFibersLib.results.files import is_intact_result
from WarpPINNFibersLib.results.write import write_result


def test_compact_result_has_same_measurements_and_recomputes_fields_exactly(fitted_result, compact_result):
    loaded_result = load_result(compact_result.folder)
    assert not loaded_result.has_fields
    assert not (compact_result.folder / "displacement").exists()
    for name in ("strain.csv", "regions.csv", "measurements.json", "right_ventricle/strain.csv"):
        assert loaded_result.files[name] == fitted_result.files[name]
    assert np.array_equal(loaded_result.displacement(2).vectors, fitted_result.displacement(2).vectors)
    apex = fitted_result.geometry.apex
    assert loaded_result.track(apex, from_frame=2) == pytest.approx(fitted_result.track(apex, from_frame=2))


def test_packed_shapes_are_within_quantisation_steps(fitted_result, compact_result):
    loaded_result = load_result(compact_result.folder)
    for name, chamber in fitted_result.chambers.items():
        np.testing.assert_allclose(loaded_result.chambers[name].wall.points, chamber.wall.points, atol=0.04)
        np.testing.assert_allclose(loaded_result.chambers[name].wall.strain, chamber.wall.strain, atol=0.25)
    np.testing.assert_allclose(loaded_result.fiber_lines.stretch, fitted_result.fiber_lines.stretch, atol=0.0025)
    np.testing.assert_allclose(loaded_result.fiber_field().vectors, fitted_result.fiber_field().vectors, atol=0.008)


@settings(derandomize=True, max_examples=30, deadline=None)
@given(st.integers(2, 40), st.integers(0, 50), st.sampled_from([0, 1, 1000]), st.integers(0, 99))
def test_packing_preserves_values_and_nans(frame_count, point_count, magnitude, seed):
    rng = np.random.default_rng(seed)
    values = magnitude * rng.normal(size=(frame_count, point_count, 3)).astype(np.float32)
    values[rng.random(values.shape) < 0.1] = np.nan
    unpacked_arrays = from_npz(to_packed_npz({"packed": values, "lossless": np.arange(3)}, {"packed": 0.01}))
    np.testing.assert_allclose(unpacked_arrays["packed"], values, atol=0.015)
    assert unpacked_arrays["lossless"].tolist() == [0, 1, 2]


def test_compact_result_is_small_exportable_and_expandable(fitted_case, fitted_result, tmp_path):
    compact_result_with_report = fitted_case.save_result(
        tmp_path / "a", fields=False, report=partial(render_report, study=fitted_case.study)
    )
    assert sum(map(len, compact_result_with_report.files.values())) < 2e6
    assert (export_result(compact_result_with_report.folder, formats="paraview") / "right_ventricle_wall.pvd").exists()
    full_result = write_result(compact_result_with_report.folder, load_result(compact_result_with_report.folder))
    assert is_intact_result(full_result.folder)
    assert set(full_result.files) == {*fitted_result.files, "report.html"}
    assert full_result.files["displacement/frame_003.nrrd"] == fitted_result.files["displacement/frame_003.nrrd"]
    assert load_result(full_result.folder).summary["displacement"] == fitted_result.summary["displacement"]


def test_omitting_fields_requires_network(result, tmp_path):
    with pytest.raises(InputError, match="network"):
        write_result(tmp_path, result, fields=False)


def test_archive_round_trip_preserves_every_file(result, tmp_path):
    archive_bytes = serialise_result(result)
    restored_result = write_result(tmp_path / "another name", deserialise_result(archive_bytes, result.displacement))
    assert len(archive_bytes) < sum(map(len, result.files.values())) / 2
    assert restored_result.summary == result.summary
    assert is_intact_result(restored_result.folder)


def test_modified_field_or_truncated_archive_is_rejected(result):
    archive_bytes = serialise_result(result)
    modified_field = replace(result.displacement(1), vectors=result.displacement(1).vectors + 0.001)
    for content, get_field in (
        (archive_bytes, lambda frame: modified_field),
        (archive_bytes[:-99], result.displacement),
    ):
        with pytest.raises(InputError, match="deleted from the scene or changed"):
            deserialise_result(content, get_field)


def test_edited_table_is_omitted_from_archive(result, tmp_path):
    edited_directory = shutil.copytree(result.folder, tmp_path / "edited")
    (edited_directory / "regions.csv").write_text("user content")
    restored_result = write_result(
        tmp_path / "copy", deserialise_result(serialise_result(load_result(edited_directory)), result.displacement)
    )
    assert set(result.files) - set(restored_result.files) == {"regions.csv"}
