"""The output of preprocessing: a `PreparedStudy`, which every later stage reads and none reinterprets."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import Self

import numpy as np

from .breath_holds import BreathHolds
from .cine import Cine
from .diagnostics import HasDiagnostics
from .geometry import Array, Grid
from .labels import Annotation, AnnotationSource, Labels, compute_heart_scale, compute_ventricle_radius
from .study import STACK, StudyOptions, format_view_key


@dataclass(frozen=True, eq=False)
class PreparedView:
    """One view, cropped to the heart and to one beat."""

    key: str
    acquired: Cine
    """The images as they were acquired."""
    repaired: Cine | None = None
    """The same with corrupt slices repaired; None if there were none."""
    file_grid: Grid | None = None
    """The uncropped voxels in the order of the user's file, on which labels are written."""

    @property
    def cine(self) -> Cine:
        """The images to analyse."""
        return self.repaired or self.acquired


@dataclass(frozen=True, eq=False)
class AlignedView:
    """A view with its position in the heart's space and time."""

    cine: Cine
    offsets_lps: Array
    """[k, 3]: each slice's breath-hold offset in mm."""
    times: Array
    """[study frame]: the fractional frame index in this view."""


@dataclass(frozen=True, eq=False)
class LandmarkPairs:
    """Points [n, 3] on the reference frame, and their positions on the frames [n], in the acquired space."""

    reference_lps: Array
    target_lps: Array
    frames: Array


@dataclass(frozen=True, eq=False)
class SegmenterOutput:
    """The segmenter's raw output on the stack. Its post-processed labels are among the study's annotations."""

    probabilities: Mapping[int, Array]
    """By frame, [4, k, j, i]: background, RV cavity, LV myocardium and LV cavity."""
    end_systole: int
    """The segmented frame with the smallest cavity."""
    weights: str
    """The name and checksum of the weights."""


@dataclass(frozen=True)
class CardiacPhases:
    """The left ventricle's phases, as frame indices.

    The end of ejection is not among them. It is measured on the tracked volume curve, which resolves the flat minimum
    of a weak ventricle where the segmenter's noise does not.
    """

    end_diastole: int
    minimum_volume: int
    """The frame of the smallest cavity, whose labels give the stroke volume."""
    is_reference_systolic: bool
    """Whether the cavity is clearly smaller on the reference frame than at end-diastole."""


class ArtifactKind(StrEnum):
    """A defect of the stack. Each value is the description that messages use."""

    BLANK = "a blank or unreadable image"
    UNORDERED_FRAMES = "a slice whose frames are out of order"
    MISTRIGGERED = "a slice that does not beat in step with the others"
    MISPLACED = "a slice that is out of its place in the stack"
    SIGNAL_VOID = "a dark band or a void in the images"


@dataclass(frozen=True, eq=False)
class Artifact:
    """A defect that no motion can explain."""

    kind: ArtifactKind
    mask: Array
    """The affected voxels of the stack; it broadcasts to [k, j, i]."""


@dataclass(frozen=True, eq=False, kw_only=True)
class LabelledStudy(HasDiagnostics):
    """A study that is cropped, timed and labelled. It depends on no setting but the segmenter's weights."""

    views: tuple[PreparedView, ...]
    """The stack, and then the long-axis views. All start at the same phase and span the same time."""
    reference: Annotation
    """The accepted labels: they define the walls that are measured, and the frame that the motion starts from."""
    breath_holds: BreathHolds
    """Zero until `estimate_breath_holds` has run."""
    annotations: tuple[Annotation, ...] = ()
    """The further accepted labels: the user's guides, and the segmenter's on several frames."""
    automatic: SegmenterOutput | None = None
    """None if the segmenter is disabled or its output was rejected."""
    phases: CardiacPhases | None = None
    """None without the segmenter; the phases then follow from the tracked motion."""
    whole_cycle: bool = True
    """Whether the frame after the last would be the first again."""
    repeats_first_frame: bool = False
    """Whether the last frame repeats the first, so that the cycle is one frame shorter than the cine."""
    guide_landmarks: LandmarkPairs | None = None
    options: StudyOptions = field(default_factory=StudyOptions)

    @classmethod
    def from_cines(
        cls,
        stack: Cine,
        labels: Labels,
        reference_frame: int = 0,
        long_axis: Sequence[Cine] = (),
        whole_cycle: bool = True,
    ) -> Self:
        """Create a study from images and labels that are known to be valid, such as a phantom's.

        Args:
            stack: The short-axis cine.
            labels: Masks on its grid, treated as the user's.
            reference_frame: The frame of the labels.
            long_axis: Single-slice cines that span the same time as the stack.
            whole_cycle: Whether the cines cover a whole cycle.
        """
        long_axis_views = (PreparedView(format_view_key(index), cine) for index, cine in enumerate(long_axis))
        return cls(
            views=(PreparedView(STACK, stack), *long_axis_views),
            reference=Annotation.from_labels(STACK, reference_frame, AnnotationSource.USER, labels),
            breath_holds=BreathHolds.create_zero(stack.grid, len(long_axis)),
            whole_cycle=whole_cycle,
        )

    def get_view(self, key: str) -> PreparedView:
        """Return the view with this key, or raise `KeyError`."""
        return {view.key: view for view in self.views}[key]

    @property
    def stack(self) -> Cine:
        """The short-axis images to analyse."""
        return self.get_view(STACK).cine

    @property
    def long_axis(self) -> tuple[Cine, ...]:
        """The long-axis images to analyse."""
        return tuple(view.cine for view in self.views if view.key != STACK)

    @property
    def labels(self) -> Labels:
        """The masks of `reference`."""
        return self.reference.labels

    @property
    def reference_frame(self) -> int:
        """The frame of `reference`. It need not be end-diastole."""
        return self.reference.frame

    @property
    def has_automatic_labels(self) -> bool:
        """Whether `reference` is the segmenter's."""
        return self.reference.source is AnnotationSource.SEGMENTER

    @property
    def guides(self) -> dict[int, Annotation]:
        """The user's guide annotations of the stack, by frame."""
        return {item.frame: item for item in self.annotations if item.view == STACK and item.is_guide}

    @property
    def segmenter_annotations(self) -> dict[int, Annotation]:
        """The segmenter's annotations of the stack, by frame. They include `phases`' two extremes."""
        source = AnnotationSource.SEGMENTER
        return {item.frame: item for item in self.annotations if item.view == STACK and item.source is source}

    @property
    def segmenter_reference(self) -> Annotation | None:
        """The segmenter's annotation of the reference frame."""
        return self.segmenter_annotations.get(self.reference_frame)

    @property
    def segmenter_end_diastole(self) -> Annotation | None:
        """The segmenter's annotation of end-diastole."""
        return self.segmenter_annotations.get(self.phases.end_diastole) if self.phases else None

    @property
    def end_diastolic_labels(self) -> Labels:
        """The labels that show the heart at its longest: the reference labels, unless end-diastole is another frame."""
        automatic = self.segmenter_end_diastole
        return automatic.labels if automatic and automatic.frame != self.reference_frame else self.labels

    @property
    def scale(self) -> float:
        """The heart's size relative to a human one; see `compute_heart_scale`."""
        return compute_heart_scale(compute_ventricle_radius(self.labels.left_ventricle, self.stack.grid))

    @property
    def frame_count(self) -> int:
        """The number of frames of the stack."""
        return self.stack.frame_count

    @property
    def distinct_frame_count(self) -> int:
        """The number of frames without a repetition of the first."""
        return self.frame_count - (self.repeats_first_frame and self.frame_count > 2)

    @property
    def cycle_fractions(self) -> Array:
        """[frame]: the fraction of the cycle, or of the time covered, from 0 at the first frame."""
        step_count = self.frame_count if self.whole_cycle and not self.repeats_first_frame else self.frame_count - 1
        return np.arange(self.frame_count) / step_count

    @property
    def aligned_views(self) -> tuple[AlignedView, ...]:
        """The stack, and then each long-axis view."""
        stack = AlignedView(self.stack, self.breath_holds.slice_offsets_lps, np.arange(self.frame_count, dtype=float))
        long_axis = zip(self.long_axis, self.breath_holds.view_offsets_lps, strict=True)
        return stack, *(AlignedView(cine, offset[None], self.compute_view_times(cine)) for cine, offset in long_axis)

    def compute_view_times(self, view: Cine) -> Array:
        """Return the fractional frame index in a long-axis `view` of each frame of the stack, [frame]."""
        return self.cycle_fractions * (view.frame_count if self.whole_cycle else view.frame_count - 1)

    def find_nearest_view_frames(self, view: Cine) -> Array:
        """Return the index of the nearest frame in a long-axis `view` to each frame of the stack, [frame]."""
        return np.rint(self.compute_view_times(view)).astype(int) % view.frame_count


@dataclass(frozen=True, eq=False, kw_only=True)
class PreparedStudy(LabelledStudy):
    """A labelled study whose breath-holds are aligned, whose artifacts are repaired or marked, ready for the fit."""

    initial: Annotation
    """The labels that the fit starts on. It is `reference` itself unless the segmenter's labels serve better."""
    is_segmenter_trusted: bool
    """Whether the segmenter's probabilities drive the fit."""
    artifacts: tuple[Artifact, ...] = ()
    """The defects that remain in the repaired images."""

    def rebase(self, annotation: Annotation) -> Self:
        """Return the study with `annotation` as its reference, to build the anatomy of those labels."""
        return replace(self, reference=annotation)
