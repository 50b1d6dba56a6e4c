"""Every type of diagnostic: its code, severity, message and affected measurements. docs/diagnostics.md lists them."""

from .diagnostics import DiagnosticType, MeasurementGroup, Severity

STRAIN, VOLUMES = MeasurementGroup.STRAIN, MeasurementGroup.VOLUMES
TIMING, REGIONS = MeasurementGroup.TIMING, MeasurementGroup.REGIONS

DIAGNOSTIC_TYPES: dict[str, DiagnosticType] = {}
"""By code."""


def _define_note(code: str, template: str, *groups: MeasurementGroup) -> DiagnosticType:
    return DIAGNOSTIC_TYPES.setdefault(code, DiagnosticType(code, Severity.NOTE, template, groups))


def _define_warning(code: str, template: str, *groups: MeasurementGroup) -> DiagnosticType:
    return DIAGNOSTIC_TYPES.setdefault(code, DiagnosticType(code, Severity.WARNING, template, groups))


# Reading
CINE_SOURCE = _define_note("cine_source", "The cine was read from {source}.")
STORED_WARNING = _define_warning("stored_warning", "{text}", STRAIN, VOLUMES, TIMING)
FRAME_FILES_SORTED = _define_note(
    "frame_files_sorted", "The frames were put in the order of the numbers in their names."
)
VOXEL_SIZE_FROM_SFORM = _define_note(
    "voxel_size_from_sform", "{file}'s voxel size was taken from its sform, since its pixdim gives none."
)
PLACEHOLDER_VOXEL_SIZE = _define_warning(
    "placeholder_voxel_size",
    "{file}'s voxel size is exactly {voxel_size}, as when a conversion has lost it. Lengths may be wrong.",
    VOLUMES,
)
RODENT_SIZED_VENTRICLE = _define_warning(
    "rodent_sized_ventricle",
    "With the header's voxel size, {voxel_size}, the ventricle is {width_mm:.2g} mm wide, like a rodent's. "
    "If this heart is larger, that size is probably in centimetres, and all lengths and volumes are wrong.",
    STRAIN,
    VOLUMES,
)
_CONFLICTING_AFFINES = "{file}'s header places it in two ways, in its qform and its sform."
AFFINE_FROM_SEGMENTATION = _define_warning(
    "affine_from_segmentation",
    f"{_CONFLICTING_AFFINES} The segmentation's was used, and Slicer shows the cine at the other.",
    VOLUMES,
    REGIONS,
)
AFFINE_AMBIGUOUS = _define_warning(
    "affine_ambiguous",
    f"{_CONFLICTING_AFFINES} The one that Slicer takes was used. Check its voxel size and the segments' order.",
    VOLUMES,
    REGIONS,
)

# DICOM
UNREADABLE_DICOM_FILES = _define_warning(
    "unreadable_dicom_files", "{summary} Check that no slice is missing from the ends of the stack.", VOLUMES
)
NON_CINE_SERIES = _define_warning(
    "non_cine_series",
    "DICOM {series} was chosen, though its header says {image_type} rather than a cine.",
    STRAIN,
    VOLUMES,
    TIMING,
)
PARALLEL_STACK_IGNORED = _define_note("parallel_stack_ignored", "A parallel stack was passed over: {description}.")
SLICES_REACQUIRED = _define_note(
    "slices_reacquired", "In {series}, {slice_count} slice(s) were acquired again, and the later was kept."
)
SLICES_RESAMPLED_IN_TIME = _define_note(
    "slices_resampled_in_time",
    "In {series}, {slice_count} slice(s) had another number of phases, and were fitted to {frame_count}.",
    TIMING,
)
AMBIGUOUS_IMAGE_SETS = _define_warning(
    "ambiguous_image_sets",
    "In {series}, {slice_count} slice(s) have a second set of images that the headers do not explain. "
    "The first set was used: check that it shows the magnitude images.",
    STRAIN,
    VOLUMES,
)
SLICE_HEART_RATES_DIFFER = _define_warning(
    "slice_heart_rates_differ",
    "In {series}, {slice_count} slice(s) were acquired at quite another heart rate than the rest, "
    "so their frames may show other phases of the beat.",
    STRAIN,
    TIMING,
)
_DICOM_VIEW_EXCLUDED = "DICOM {series} was left out as a long-axis view:"
VIEW_OTHER_STRESS_LEVEL = _define_note(
    "view_other_stress_level",
    f"{_DICOM_VIEW_EXCLUDED} it was acquired at another heart rate or level of stress than the stack.",
)
VIEW_OTHER_FRAME_OF_REFERENCE = _define_warning(
    "view_other_frame_of_reference",
    f"{_DICOM_VIEW_EXCLUDED} it is in another frame of reference than the stack.",
    STRAIN,
)
VIEW_INCOMPLETE = _define_warning("view_incomplete", f"{_DICOM_VIEW_EXCLUDED} its phases are incomplete.", STRAIN)
VIEW_TOO_LARGE = _define_note("view_too_large", f"{_DICOM_VIEW_EXCLUDED} its size is beyond the limits.")

# Label files
LABELLED_FRAMES_IGNORED = _define_note(
    "labelled_frames_ignored", "{file} has labels on {frame_count} frames; only frame {frame}'s were used."
)
CAVITY_DERIVED = _define_note(
    "cavity_derived", "There is no cavity label, so the cavity is what the myocardium encloses.", VOLUMES
)
EXTRA_LABEL_MERGED = _define_note(
    "extra_label_merged", "A further label was counted as {structure}, from its name or its place.", VOLUMES
)
STRAY_VOXELS_IGNORED = _define_note(
    "stray_voxels_ignored", "{voxel_count} labelled voxel(s) apart from the ventricle were ignored."
)
UNLABELLED_SLICES_INTERPOLATED = _define_note(
    "unlabelled_slices_interpolated",
    "{slice_count} slice(s) within the ventricle have no labels, and the wall is interpolated there.",
    VOLUMES,
)

# Timing
TRIGGER_TIMES_LOST = _define_warning(
    "trigger_times_lost",
    "Slicer's DICOM module did not keep the cine's trigger times, and its DICOM files are missing or differ from the "
    "images in the scene. Rates and times need the heart rate, or a cine loaded with the DICOM button.",
    TIMING,
)
DUPLICATE_FRAME_DROPPED = _define_note(
    "duplicate_frame_dropped", "Frame {frame} is a copy of the one before it, and was dropped."
)
MULTIPLE_BEATS = _define_warning(
    "multiple_beats",
    "The cine holds about {beat_count:.2g} beats. Only the first, frames 0 to {last_frame}, was analysed.",
    TIMING,
)
TIMES_EXCEED_BEAT = _define_warning(
    "times_exceed_beat",
    "The frames span several of the header's R-R intervals, but the images do not repeat. "
    "If the cine holds several beats, its times to peak are wrong.",
    TIMING,
)
TIMES_ESTIMATED = _define_note("times_estimated", "{method}", TIMING)
TIMES_STRETCHED = _define_warning("times_stretched", "{method} Times may be too long, and rates too low.", TIMING)
TIMES_FROM_HEART_RATE = _define_note(
    "times_from_heart_rate", "The times follow the heart rate given, {bpm:g} beats a minute.", TIMING
)
TIMES_COVER_PARTIAL_BEAT = _define_note(
    "times_cover_partial_beat",
    "The header's times cover part of a beat at the heart rate given, {bpm:g} beats a minute.",
    TIMING,
)
HEART_RATE_CONFLICT = _define_warning(
    "heart_rate_conflict",
    "The header's heart rate is {header_bpm:.0f}, but the times follow the heart rate given, {bpm:g} beats a minute.",
    TIMING,
)
HEART_RATE_UNUSED = _define_warning(
    "heart_rate_unused",
    "The cine covers an unknown part of a beat, so the heart rate given, {bpm:g} beats a minute, "
    "cannot time its frames.",
    TIMING,
)
TIME_STEP_IGNORED = _define_note(
    "time_step_ignored",
    "The header's time step of {step_ms:.3g} ms is too {defect} to be the time between frames, and was ignored. "
    "Give the heart rate to get times and rates.",
    TIMING,
)
ATYPICAL_HEART_RATE = _define_warning(
    "atypical_heart_rate",
    "The header's times make a heart rate of {bpm:.0f}. If that is wrong, give the true one.",
    TIMING,
)
PARTIAL_CYCLE = _define_note(
    "partial_cycle", "The cine covers only part of the cycle, so its motion need not close.", TIMING
)

# Label selection
_CHECK_AUTOMATIC_LABELS = "Check the automatic labels, and correct them if need be:"
AUTOMATIC_REFERENCE = _define_note(
    "automatic_reference", "The segmenter labelled the heart on frame {frame}{phase}, which is the reference frame."
)
SEGMENTER_UNCERTAIN = _define_warning(
    "segmenter_uncertain", f"{_CHECK_AUTOMATIC_LABELS} the segmenter is unsure of the wall.", STRAIN, VOLUMES
)
SEGMENTER_OVAL_VENTRICLE = _define_warning(
    "segmenter_oval_ventricle",
    f"{_CHECK_AUTOMATIC_LABELS} the ventricle is not round, so the slices may not be short-axis.",
    STRAIN,
    VOLUMES,
)
SEGMENTER_WALL_VOLUME_CHANGE = _define_warning(
    "segmenter_wall_volume_change",
    f"{_CHECK_AUTOMATIC_LABELS} the wall's volume at end-systole is {{ratio:.1f}} times that at end-diastole.",
    STRAIN,
    VOLUMES,
)
REFERENCE_FRAME_DETECTED = _define_note(
    "reference_frame_detected", "The segmentation fits frame {frame} best, so that is the reference frame."
)
REFERENCE_FRAME_DOUBTFUL = _define_warning(
    "reference_frame_doubtful",
    "The segmentation fits frame {best_frame} better than frame {frame}: check the reference frame.",
    STRAIN,
    VOLUMES,
)
LABELS_OFF_EDGES = _define_warning(
    "labels_off_edges", "The segmentation lies a few pixels off the image's edges. Check it over the cine.", STRAIN
)
LABELS_DIFFER_FROM_SEGMENTER = _define_warning(
    "labels_differ_from_segmenter",
    "The segmentation's wall lies away from the one that the segmenter sees. Check it over the cine.",
    STRAIN,
    VOLUMES,
)
RIGHT_VENTRICLE_FROM_SEGMENTER = _define_note(
    "right_ventricle_from_segmenter", "The given labels have no right ventricle, so the segmenter's was used."
)

# Long-axis views
VIEW_USED = _define_note("view_used", "{view} is used as a long-axis view.")
VIEW_OFF_AXIS = _define_note(
    "view_off_axis", "{view} was left out: it does not pass through the left ventricle's long axis."
)
VIEW_REACQUIRED = _define_note("view_reacquired", "{view} was left out: the same view was acquired again.")
VIEW_OTHER_PHASES = _define_note(
    "view_other_phases", "{view} was left out: it covers another part of the cycle than the stack."
)

# Alignment and repair
SLICES_ALIGNED = _define_note(
    "slices_aligned", "Breath-hold shifts of up to {max_shift_mm:.1f} mm between the slices were corrected."
)
VIEWS_ALIGNED = _define_note(
    "views_aligned",
    "Breath-hold shifts of up to {max_shift_mm:.1f} mm between the stack and the long-axis views were corrected.",
)
_CORRUPT_SLICE = "Slice {slice_number} of the {slice_count} that show the cavity is {defect}."
SLICE_SYNCHRONISED = _define_warning(
    "slice_synchronised",
    f"{_CORRUPT_SLICE} It was {{delay}} frames late, and was put back in step for the fit and the report.",
    STRAIN,
    VOLUMES,
)
SLICE_INTERPOLATED = _define_warning(
    "slice_interpolated",
    f"{_CORRUPT_SLICE} It was replaced by a blend of its neighbours, in the fit and in the report. "
    "A lesion on that slice alone would be missed.",
    STRAIN,
    VOLUMES,
)

# Anatomy
_GIVE_INSERTION_POINT = "Give the anterior insertion point to settle it."
_TRUNCATED_LABELS = (
    "{evidence} So volumes are unknown, and the levels rest on an estimate of the ventricle's length. "
    "If the labels do cover the ventricle, declare it whole."
)
APEX_END_UNCERTAIN = _define_warning(
    "apex_end_uncertain",
    "The labelled slices barely narrow, so check which end was taken as the apex.",
    STRAIN,
    REGIONS,
)
OBLIQUE_SLICES = _define_note(
    "oblique_slices",
    "The ventricle leans {tilt_degrees:.0f}° or more from the slices' normal; "
    "the base and the AHA levels follow the slices.",
    REGIONS,
)
LABELS_TRUNCATED = _define_warning("labels_truncated", _TRUNCATED_LABELS, VOLUMES, REGIONS)
STACK_TRUNCATED = _define_note("stack_truncated", _TRUNCATED_LABELS, VOLUMES, REGIONS)
NO_THROUGH_PLANE_MOTION = _define_note(
    "no_through_plane_motion",
    "The slices are too few or too far apart to show motion along the long axis.",
    STRAIN,
    VOLUMES,
)
SEPTUM_FROM_POINT = _define_note("septum_from_point", "The septum was placed from the given insertion point.")
SEPTUM_DETECTED = _define_note("septum_detected", "The septum was found from {source}.")
SEPTUM_NOT_DETECTED = _define_warning(
    "septum_not_detected",
    "No right ventricle was seen, so the septum and the segments round it were {placement}. " + _GIVE_INSERTION_POINT,
    REGIONS,
)
HANDEDNESS_INFERRED = _define_note(
    "handedness_inferred", "The header gives no patient orientation. From {source}, it {conclusion}.", REGIONS
)
HANDEDNESS_UNCERTAIN = _define_warning(
    "handedness_uncertain",
    "The header gives no patient orientation, and the evidence is weak on whether it mirrors the heart. "
    f"Anterior and inferior may be swapped, and twist reversed. {_GIVE_INSERTION_POINT}",
    REGIONS,
)
SITUS_INVERSUS_ASSUMED = _define_warning(
    "situs_inversus_assumed",
    "The apex points to the patient's right, so the heart was treated as the mirror image of a usual one, "
    "as in situs inversus. Check the segments if it is only turned.",
    REGIONS,
)
HANDEDNESS_CONFLICT = _define_warning(
    "handedness_conflict",
    "The anatomy looks like the mirror image of a usual heart, but the header's patient orientation was "
    "followed. If the header is wrong, anterior and inferior are swapped and twist is reversed.",
    REGIONS,
)
FIBERS_FROM_LDRB = _define_note("fibers_from_ldrb", "The fibers come from the fenicsx-ldrb package.")
FIBERS_FROM_FILE = _define_note(
    "fibers_from_file", "The fibers come from a file, whose vectors were read along {axes}."
)
FIBER_FILE_INCOMPLETE = _define_note(
    "fiber_file_incomplete", "The fiber file covers {coverage:.0%} of the wall, and the rule gives the rest."
)
RIGHT_VENTRICLE_UNLABELLED = _define_note(
    "right_ventricle_unlabelled", "There is no label of the right ventricle, so it is not measured."
)
RIGHT_VENTRICLE_TOO_SMALL = _define_note(
    "right_ventricle_too_small",
    "The right ventricle's label is too small to give it a wall, so it is not measured.",
)
FREE_WALL_LABELLED = _define_note(
    "free_wall_labelled", "The thickness of the right ventricle's free wall was as drawn."
)
FREE_WALL_ASSUMED = _define_note(
    "free_wall_assumed", "The thickness of the right ventricle's free wall was taken as {thickness_mm:.2g} mm."
)

# Measurement
_INSPECT_CONTOURS = "Look at the contours on frame {frame}; labels of that frame as a guide may help."
TRACKING_FAILED = _define_warning(
    "tracking_failed", "{chamber}: no strain is given. {reason} " + _INSPECT_CONTOURS, STRAIN, VOLUMES
)
SEGMENTS_FAILED = _define_warning(
    "segments_failed", "{chamber}: no strain is given for {segments}. {reason} " + _INSPECT_CONTOURS, STRAIN, VOLUMES
)
EJECTION_FRACTION_CONFLICT = _define_warning(
    "ejection_fraction_conflict",
    "{chamber}: the tracked wall ejects {tracked_percent:.0f} % of the cavity, but {source} {labelled_percent:.0f} %. "
    "Either its strain or its ejection fraction is wrong. Look at the contours on frame {frame}.",
    STRAIN,
    VOLUMES,
)

# Writing
FIELDS_APPROXIMATE = _define_note(
    "fields_approximate",
    "At their largest size, the displacement fields differ from the motion by {error_mm:.2g} mm on average in the "
    "wall. The measurements do not come from them.",
)
