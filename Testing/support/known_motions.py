"""Test cases with a known motion, which are measured without a fit."""

from dataclasses import dataclass, replace
from functools import cache

import numpy as np
from support.studies import mark_artifacts, modify_study

from WarpPINNFibersLib import Settings
from WarpPINNFibersLib.anatomy.build import build_heart, build_ventricle
from WarpPINNFibersLib.anatomy.heart import LEFT_VENTRICLE
from WarpPINNFibersLib.core import diagnostic_codes as codes
from WarpPINNFibersLib.measure.measurements import measure_heart
from WarpPINNFibersLib.phantoms.heart import synthetic_heart
from WarpPINNFibersLib.results.assemble import assemble_result
from WarpPINNFibersLib.results.write import write_result


@dataclass(frozen=True, eq=False)
class KnownMotionCase:
    """A labelled study, its anatomy, and a motion."""

    study: object
    anatomy: object
    motion: object
    heart: object = None
    """The synthetic heart, which has the ground truth."""

    @property
    def ventricle(self):
        return self.anatomy.left_ventricle

    def add_right_ventricle(self):
        """Return a copy whose anatomy has all chambers."""
        return replace(self, anatomy=build_heart(self.study, Settings()))

    def add_warning(self, text):
        """Return a copy whose study has a warning with the message `text`."""
        return replace(self, study=self.study.add_diagnostics(codes.STORED_WARNING.create(text=text)))

    def measure_chamber(self, chamber=LEFT_VENTRICLE, **settings):
        """Return the `Measurements` of `chamber`, with `settings` as the fields of `Settings`."""
        return measure_heart(mark_artifacts(self.study), self.anatomy, [self.motion], Settings(**settings))[chamber]

    def build_result(self, settings=None, subject=None):
        """Measure all chambers, and return the result in memory."""
        settings, study = settings or Settings(), mark_artifacts(self.study)
        measurements = measure_heart(study, self.anatomy, [self.motion], settings)
        return assemble_result(study, self.anatomy, self.motion, measurements, settings, subject=subject)

    def save_result(self, out, settings=None, **options):
        """Write the result to the directory `out`, and return it. `options` are those of `write_result`."""
        return write_result(out, self.build_result(settings), **options)

    def replace_study_fields(self, **changes):
        """Return a copy with `changes` applied by `modify_study`."""
        return replace(self, study=modify_study(self.study, **changes))

    def replace_stack_fields(self, **changes):
        """Return a copy in which `changes` replace fields of the stack's `Cine`."""
        return replace(self, study=modify_study(self.study, stack=replace(self.study.stack, **changes)))

    def select_frames(self, frames, **changes):
        """Return a copy with only `frames` of the images and the motion, in that order, and `changes` to the study."""
        frames, cine = list(frames), self.study.stack
        case = self.replace_stack_fields(frames=cine.frames[frames], times_ms=cine.times_ms[1] * np.arange(len(frames)))
        study = modify_study(case.study, reference_frame=frames.index(self.study.reference_frame), **changes)
        return replace(case, study=study, motion=ScaledMotion(self.motion, frames=frames))


@cache
def build_true_case(variant="normal", **options):
    """Build a synthetic heart with its true motion and breath-hold offsets. `options` are the phantom's."""
    heart = synthetic_heart(variant, **{"frames": 10, "pixel_mm": 2.0} | options)
    study = replace(heart.study, breath_holds=heart.breath_holds)
    return KnownMotionCase(study, build_ventricle(study, Settings()), heart.motion, heart)


def build_affine_case(matrices, shifts=None, reference_frame=0):
    """Deform the synthetic heart's first image and its ventricle by x = c + A(t) (X − c) + b(t) about its centre c.

    Args:
        matrices: A, [frame, 3, 3].
        shifts: b in mm, [frame, 3]; zero by default.
        reference_frame: The frame of the labels, on which A must be the identity.
    """
    case = build_true_case()
    matrices = np.array(matrices, float)
    shifts = np.zeros((len(matrices), 3)) if shifts is None else np.array(shifts, float)
    centre, grid = case.anatomy.centre, case.study.stack.grid
    frames = [
        grid.interpolate_values(
            case.study.stack.frames[0],
            centre + (grid.compute_voxel_centres() - centre - shift) @ np.linalg.inv(matrix).T,
        )
        for matrix, shift in zip(matrices, shifts, strict=True)
    ]
    frames = np.reshape(frames, (-1, *grid.shape)).astype(np.float32)
    study = case.replace_stack_fields(frames=frames, times_ms=50.0 * np.arange(len(frames))).study
    study = modify_study(study, reference_frame=reference_frame, whole_cycle=len(frames) > 2)
    return KnownMotionCase(study, case.anatomy, AffineMotion(matrices, shifts, centre))


@dataclass(frozen=True, eq=False)
class AffineMotion:
    """The motion x = centre + matrices[t] (X − centre) + shifts[t]."""

    matrices: np.ndarray
    shifts: np.ndarray
    centre: np.ndarray

    def displacement(self, points):
        return (points - self.centre) @ (self.matrices - np.eye(3)).swapaxes(1, 2) + self.shifts[:, None]

    def deformation_gradient(self, points):
        return np.repeat(self.matrices[:, None], len(points), 1)

    displacement_as_acquired = displacement


class ScaledMotion:
    """The selected `frames` of `motion`, with the displacement multiplied by `gain`: a number or a function of X."""

    def __init__(self, motion, gain=1.0, frames=slice(None)):
        self.motion, self.frames = motion, frames
        self.gain = gain if callable(gain) else lambda points: np.full(len(points), gain)

    def displacement(self, points):
        return self.gain(points)[:, None] * self.motion.displacement(points)[self.frames]

    def displacement_as_acquired(self, points):
        return self.gain(points)[:, None] * self.motion.displacement_as_acquired(points)[self.frames]

    def deformation_gradient(self, points):
        displacement_gradient = self.motion.deformation_gradient(points)[self.frames] - np.eye(3)
        return np.eye(3) + self.gain(points)[:, None, None] * displacement_gradient
