"""The `Problem`: all data of one fit, as host tensors and numbers.

Coordinates are in heart space, in mm of a human-sized heart. Tensors are float32, except for frame indices, which are
int64. A fit does not modify them. The axes are named as follows:

    s        mini-batches, which are sampled in advance. Step i uses mini-batch i % s, and s may differ between fields
    n        points of one mini-batch
    f        frames of one mini-batch
    t        frames of an image series
    k, j, i  slices, rows and columns
"""

from dataclasses import dataclass

from torch import Tensor

from .networks.network import Timing

COLUMN_DEPTH_COUNT = 3
"""Points in a transmural column, from endocardium to epicardium."""


@dataclass(frozen=True, eq=False, kw_only=True)
class PyramidData:
    """An image series and its coarse-to-fine blur schedule."""

    frames: Tensor
    """[channel, t, k, j, i], before blurring and downsampling."""
    pixel_mm: tuple[float, float]
    """The spacing of `frames` along j and i."""
    stride: tuple[float, float]
    """The downsampling factors along j and i, at least 1."""
    output_shape: tuple[int, int, int]
    """(k, j, i) after downsampling."""
    blur_range_mm: tuple[float, float]
    """The Gaussian's σ at the first and the last level."""
    shading_removal: float
    """The fraction of the local mean to subtract."""


@dataclass(frozen=True, eq=False, kw_only=True)
class SamplerData:
    """Where an image series lies in heart space."""

    matrix: Tensor
    """[3, 3]. `matrix @ X + offset` is (x, y, slice index), with x and y from -1 to 1 across a slice."""
    offset: Tensor
    """[3, 1]."""
    shape: tuple[int, int, int, int]
    """(t, k, j, i) of the sampled images."""
    is_stack: bool
    """True for the stack's slices, which have breath-hold offsets. False for one plane, onto which points project."""
    through_plane: bool = False
    """Whether points may move between the slices of a stack."""
    smoothing: float = 0.0
    """The weight of each adjacent slice, for a point that lies exactly on a slice."""


@dataclass(frozen=True, eq=False, kw_only=True)
class SliceOffsetData:
    """The stack's breath-hold offsets."""

    estimate: Tensor
    """[k, 3], estimated from the labels."""
    is_trainable: bool


@dataclass(frozen=True, eq=False, kw_only=True)
class ViewData:
    """One view of the image term."""

    pyramid: PyramidData
    sampler: SamplerData
    points: Tensor
    """[s, n, 3]. All views have the same s."""
    weight: float


@dataclass(frozen=True, eq=False, kw_only=True)
class ImageTermData:
    """The data of `ImageTerm`."""

    views: tuple[ViewData, ...]
    frames: Tensor
    """[s, f] frame indices in ascending order, including the start frame."""
    comparisons: Tensor
    """[s, comparison, f]. A row times the intensities along a trajectory is one weighted difference."""
    typical_mismatch: float
    """The mismatch at which a view has its nominal weight. 0 makes the term linear in the mismatch."""


@dataclass(frozen=True, eq=False, kw_only=True)
class MechanicsTermData:
    """The data of `MechanicsTerm`. A mini-batch has w wall points followed by b background points.

    The wall points are a flattened array [2, COLUMN_DEPTH_COUNT, pair]: pairs of adjacent transmural columns.
    """

    points: Tensor
    """[s, w + b, 3]."""
    directions: Tensor
    """[s, 4, 3, w]: radial, circumferential, longitudinal and fiber unit vectors."""
    frames: Tensor
    """[s, f] frame indices. The first is end-diastole, relative to which stretches are measured."""

    elastic_weight: float
    """μ."""
    elastic_point_weights: Tensor
    """[s, w + b]."""
    bulk_moduli: Tensor
    """[w + b]: λ."""
    stiffening: float
    """The fraction of the training over which λ rises to `bulk_moduli`."""

    volume_weights: Tensor
    """[w]."""
    swelling_discounts: Tensor
    """[w]: the fraction by which the cost |J − 1| is lower for growth and higher for shrinkage."""
    min_J: Tensor
    """[s, b]: the volume ratio below which a background point is penalised."""
    fold_weight: float
    """Per background point."""

    has_strain_priors: bool
    """Whether the shear and smoothness penalties are evaluated."""
    shear_weights: Tensor
    """[w]."""
    smoothness_weights: Tensor
    """[2]: circumferential and longitudinal."""

    fiber_point_weights: Tensor
    """[s, w], 0 where the fiber direction is unreliable."""
    fiber_weight: float
    fiber_start: float
    fiber_saturation: float
    fiber_evenness: float
    """These four are as in `Settings`."""


@dataclass(frozen=True, eq=False, kw_only=True)
class SegmenterTermData:
    """The data of `SegmenterTerm`."""

    pyramid: PyramidData
    """Probabilities, with one channel per region and one image per entry of `frames`."""
    sampler: SamplerData
    frames: Tensor
    """[f] indices of the segmented frames, with the start frame first."""
    points: Tensor
    """[s, n, 3]."""
    gradient_scales: Tensor
    """[s, 3, n]: the factor on the gradient along each axis."""
    weights: Tensor
    """[channel × (f − 1)]."""


@dataclass(frozen=True, eq=False, kw_only=True)
class ApexTermData:
    """The data of `ApexTerm`."""

    points: Tensor
    """[apex, n, 3]."""
    frames: Tensor
    """[f] frame indices."""
    weight: float


@dataclass(frozen=True, eq=False, kw_only=True)
class LabelGuideData:
    """The data of `LabelGuideTerm`, for one guide frame."""

    distance_maps: Tensor
    """[2 × border, 2, k, j, i] on both `frames`: each border's signed distance, then each one's labelled-slice mask."""
    sampler: SamplerData
    frames: Tensor
    """[2]: the frame of the user's labels, and that of the guide."""
    points: Tensor
    """[s, n, 3]."""
    border_masks: Tensor
    """[s, border, n]: 1 where a point represents a border."""
    tolerance_mm: float
    """Smaller errors are not penalised."""
    weight: float


@dataclass(frozen=True, eq=False, kw_only=True)
class LandmarkGuideData:
    """The data of `LandmarkGuideTerm`."""

    frames: Tensor
    """[1 + f]: the frame on which the landmarks were placed, then the target frames."""
    target_masks: Tensor
    """[f, 1, n]: 1 on each landmark's target frame."""
    points: Tensor
    """[n, 3] on `frames[0]`."""
    displacements: Tensor
    """[3, n] from `frames[0]` to the target frame."""
    weight: float


@dataclass(frozen=True, eq=False, kw_only=True)
class IdentityTermData:
    """The data of `IdentityTerm`."""

    points: Tensor
    """[s, n, 3]."""
    frames: Tensor
    """[s, f] frame indices."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Problem:
    """One fit's data, including every random draw, so that all devices optimise the same loss from the same start.

    A term whose field is None or empty is absent from the loss.
    """

    timing: Timing
    random_network_state: dict[str, Tensor]
    """The `state_dict` of a network that was initialised from this problem's seed."""
    slice_offsets: SliceOffsetData
    image: ImageTermData
    mechanics: MechanicsTermData
    segmenter: SegmenterTermData | None
    apex: ApexTermData | None
    label_guides: tuple[LabelGuideData, ...]
    landmark_guide: LandmarkGuideData | None
    identity: IdentityTermData
    """For pre-training only."""
