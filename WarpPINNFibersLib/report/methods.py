"""A methods paragraph for a manuscript, generated from a result's summary."""

import re

from ..anatomy.heart import RIGHT_VENTRICLE
from ..measure.blood_volume import SEGMENTER_WEIGHT
from ..measure.values import MIN_QUALITY_SCORE
from ..results.result import Result
from ..settings import Settings
from ..version import VERSION
from .svg import format_number

_REFERENCES = {
    "warppinn": "Arratia López P, Mella H, Uribe S, Hurtado DE, Sahli Costabal F. WarpPINN: Cine-MR image registration "
    "with physics-informed neural networks. Medical Image Analysis 2023;89:102925. doi:10.1016/j.media.2023.102925",
    "fibers": "Álvarez Barrientos F, Banduc T, Sirven I, Sahli Costabal F. WarpPINN-fibers: improved cardiac strain "
    "estimation from cine-MR with physics-informed neural networks. Engineering with Computers, 2026. "
    "doi:10.1007/s00366-026-02295-4",
    "spectral": "Baluyot BC, Varela M, Qin C. Spectral bias correction in PINNs for myocardial image registration of "
    "pathological data. arXiv:2504.17945, 2025.",
    "fourier": "Tancik M, Srinivasan P, Mildenhall B, et al. Fourier features let networks learn high frequency "
    "functions in low dimensional domains. Advances in Neural Information Processing Systems 2020;33:7537–7547.",
    "siren": "Sitzmann V, Martel J, Bergman A, Lindell D, Wetzstein G. Implicit neural representations with periodic "
    "activation functions. Advances in Neural Information Processing Systems 2020;33:7462–7473.",
    "ldrb": "Bayer JD, Blake RC, Plank G, Trayanova NA. A novel rule-based algorithm for assigning myocardial fiber "
    "orientation to computational heart models. Annals of Biomedical Engineering 2012;40:2243–2254. "
    "doi:10.1007/s10439-012-0593-5",
    "adam": "Kingma DP, Ba J. Adam: A method for stochastic optimization. arXiv:1412.6980, 2014.",
    "segments": "Selvadurai BS, Puntmann VO, Bluemke DA, et al. Definition of left ventricular segments for cardiac "
    "magnetic resonance imaging. JACC: Cardiovascular Imaging 2018;11:926–928. doi:10.1016/j.jcmg.2017.09.010",
}
_CITATION_PATTERN = rf"\[({'|'.join(_REFERENCES)})\]"
_ACTIVATIONS = {
    "siren-ffs": "sine activations ({omega}) [siren] [spectral]",
    "siren-am": "amplitude-modulated sine activations ({omega}) [siren] [spectral]",
    "siren-psk": "phase-shifted sine activations ({omega}) [siren] [spectral]",
    "siren-qpsk": "quadrature phase-shifted sine activations ({omega}) [siren] [spectral]",
}


def describe_methods(result: Result) -> tuple[str, list[str]]:
    """Generate the methods paragraph.

    Args:
        result: A result of format 2 or later.

    Returns:
        The paragraph, and the references that it cites by number.
    """
    settings = Settings(**result.summary["settings"])
    describers = (_describe_images, _describe_labels, _describe_fibers, _describe_fit, _describe_strain)
    paragraph = " ".join(describe(result, settings) for describe in describers)
    cited_keys = list(dict.fromkeys(re.findall(_CITATION_PATTERN, paragraph)))
    numbered_paragraph = re.sub(_CITATION_PATTERN, lambda source: f"[{cited_keys.index(source[1]) + 1}]", paragraph)
    return numbered_paragraph, [_REFERENCES[source] for source in cited_keys]


def format_count(count: int, noun: str) -> str:
    """Format a count with its noun.

    Args:
        count: The number.
        noun: The singular, whose plural must end in "s".

    Returns:
        Such as "1 frame" or "30 frames".
    """
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def _describe_images(result: Result, settings: Settings) -> str:
    images = result.summary["images"]
    i, j, k = (f"{spacing:.3g}" for spacing in images["spacing_mm"])
    has_several_slices = images["labelled_slices"] > 1
    view_count = images["long_axis_views"] if settings.long_axis_weight else 0
    views_clause = f" and {format_count(view_count, 'long-axis view')}" if view_count else ""
    subject = "The motion of both ventricles" if RIGHT_VENTRICLE in result.chambers else "Left-ventricular motion"
    shift_sentence = " Shifts between breath-holds were estimated, and corrected where found."
    spacing_clause = f", {k} mm between slices" if has_several_slices else ""
    return (
        f"{subject} was estimated with WarpPINNFibers {VERSION} (method “{settings.method}”) from short-axis cine MRI "
        f"({result.frame_count} frames, {i} × {j} mm pixels{spacing_clause}){views_clause}."
        f"{shift_sentence if settings.correct_breath_holds and has_several_slices else ''}"
    )


def _describe_labels(result: Result, settings: Settings) -> str:
    """Describe the labels' source and frame, and any other use of the segmenter."""
    summary, segmenter = result.summary, result.summary["segmenter"]
    slices = format_count(summary["images"]["labelled_slices"], "slice")
    frame = _describe_frame(result, summary["reference_frame"])
    network = f"a convolutional network (weights {segmenter['weights']})"
    if segmenter["labels"]:
        return f"The heart was segmented automatically, by {network}, in {slices} of {frame}."
    text = f"The region measured was a segmentation that the user gave, of {slices} of {frame}."
    if segmenter["evidence"]:
        text += f" The fit itself started from an automatic segmentation by {network}."
    elif segmenter["weights"]:
        text += f" The heart was also segmented by {network}, but the fit of the left ventricle did not rely on that."
    if segmenter["right_ventricle"]:
        text += " The right ventricle was segmented automatically."
    return text


def _describe_frame(result: Result, frame: int) -> str:
    measurements = result.measurements
    phases = {measurements.end_systole_frame: " (end-systole)", measurements.end_diastole_frame: " (end-diastole)"}
    return f"frame {frame}{phases.get(frame, '')}"


def _describe_fibers(result: Result, settings: Settings) -> str:
    if settings.has_fiber_file:
        return "Myocardial fiber directions were supplied by the user."
    rule = "the LDRB package" if settings.fibers == "ldrb" else "a Laplace–Dirichlet rule"
    return (
        f"Myocardial fibers were modelled, not imaged, with {rule} [ldrb], the helix angle running from "
        f"{format_number(settings.helix_endo_degrees)}° at the endocardium to "
        f"{format_number(settings.helix_epi_degrees)}° at the epicardium."
    )


def _describe_fit(result: Result, settings: Settings) -> str:
    network = [f"{format_count(settings.depth, 'hidden layer')} of {settings.width} units"]
    if settings.network in _ACTIVATIONS:
        network.append(_ACTIVATIONS[settings.network].format(omega=f"ω₀ = {settings.siren_omega:g}"))
    if settings.fourier_features:
        network.append(f"{settings.fourier_features} Fourier features [fourier]")
    if settings.network == "separable":
        network.append(f"up to {format_count(settings.modes, 'mode')} separable in space and time")
    sampling_clause = "" if settings.sampling == "voxels" else " on random samples of points"
    steps = format_count(settings.get_step_count(result.frame_count), "step")
    pretraining_clause = f", after {format_count(settings.pretraining_steps, 'step')} of learning the identity map"
    start_frame = result.summary["fit"]["start_frame"]
    origin_clause = "" if start_frame is None else f" from {_describe_frame(result, start_frame)}"
    return (
        f"The displacement{origin_clause} was represented by a physics-informed neural network [warppinn] with "
        f"{_join_with_and(network)}. It was fitted to this subject alone, by {steps} of Adam [adam]{sampling_clause} "
        f"(seed {settings.seed}){pretraining_clause if settings.pretraining_steps else ''}, "
        f"to minimise {_join_with_and(_list_loss_terms(result, settings))}."
    )


def _list_loss_terms(result: Result, settings: Settings) -> list[str]:
    """List every active loss term. Priors bias strain, so each must be reported."""
    elastic_term = f"a neo-Hookean energy (μ = {settings.elastic_weight:g}, λ = {settings.wall_bulk:g} in the wall)"
    fiber_term = f"{'a saturating' if settings.fiber_saturation else 'a'} penalty on fiber lengthening"
    active_terms, guides = result.summary["fit"]["terms"], result.summary["guides"]
    guide_frames, pair_count = guides["segmentation_frames"], guides["landmark_pairs"]
    guide_frames_text = f"frame{'s' * (len(guide_frames) > 1)} {_join_with_and(list(map(str, guide_frames)) or [''])}"
    weights = {
        "the intensity difference between frames along the tracked paths": 1,
        elastic_term: settings.elastic_weight,
        "change in the wall's volume": settings.volume_weight,
        "folding around the wall": settings.fold_weight,
        "movement of the apex along the axis": "apex" in active_terms,
        "transmural shear": settings.shear_weight,
        "local variation of strain along the wall": settings.smoothness_weight,
        f"{fiber_term} (weight {settings.fiber_weight:g}) [fibers]": settings.fiber_weight,
        "variation of fiber stretch across the wall": settings.fiber_weight * settings.fiber_evenness,
        "the mismatch with automatic segmentations of other frames": "segmenter" in active_terms,
        f"the mismatch with the user's segmentation of {guide_frames_text}": len(guide_frames) * settings.guide_weight,
        f"the error at {format_count(pair_count, 'landmark pair')} that the user gave": pair_count
        * settings.guide_weight,
    }
    return [term for term, weight in weights.items() if weight]


def _join_with_and(items: list[str]) -> str:
    return items[0] if len(items) == 1 else f"{', '.join(items[:-1])}{',' * (len(items) > 2)} and {items[-1]}"


def _describe_strain(result: Result, settings: Settings) -> str:
    measurements = result.measurements
    excluded_numbers = [str(measurements.regions.by_key[key].numbers[0]) for key in measurements.excluded_segments]
    excluded_text = _join_with_and(excluded_numbers or [""])
    sentences = {
        f"{measurements.strain_definition}, was averaged by volume in 16 AHA segments [segments], leaving out any that "
        f"were not imaged or had a tracking quality below {MIN_QUALITY_SCORE:g}.": True,
        f"The user excluded segment{'s' * (len(excluded_numbers) > 1)} {excluded_text}.": excluded_numbers,
        "Right-ventricular strain is that of the free wall, without the septum.": RIGHT_VENTRICLE in result.chambers,
        "A peak is the value of a region's mean curve that lies furthest from zero; in diastole only contraction "
        "counts.": True,
        "Volumes are the sum of the segmented slices, carried to the other frames by the tracked endocardium.": (
            measurements.key_values["end_diastolic_volume"].value is not None
        ),
        "The change of volume from end-diastole to end-systole was a weighted mean of the segmenter's "
        f"({SEGMENTER_WEIGHT:.0%}) and the tracked one, unless a guide covered the cavity.": (
            bool(result.summary["segmenter"]["weights"])
            and measurements.key_values["ejection_fraction"].value is not None
        ),
        "Values marked 2D were measured from the same motion within short-axis and long-axis planes, as in feature "
        "tracking.": any("_2d_" in key for key in measurements.key_values),
        f"Values are from the first of {settings.repeats} fits, ± the standard deviation over their seeds.": (
            settings.repeats > 1
        ),
    }
    return " ".join(sentence for sentence, is_applicable in sentences.items() if is_applicable)
