"""The panel's operations, usable without the panel. docs/slicer.md has examples.

Each long operation has two methods: `start_x` returns a `Job` immediately, and `x` waits for the job's value.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from slicer.i18n import tr as _
from slicer.ScriptedLoadableModule import ScriptedLoadableModuleLogic

from WarpPINNFibersLib import InputError, Inputs, Settings
from WarpPINNFibersLib.core.cine import Cine
from WarpPINNFibersLib.core.inputs import FilePath
from WarpPINNFibersLib.core.labels import Labels
from WarpPINNFibersLib.pipeline import DEFAULT_SETTINGS
from WarpPINNFibersLib.results.result import Result, load_result
from WarpPINNFibersLib.results.write import write_result
from WarpPINNFibersLib.settings import PATH_SETTING_KEYWORDS
from WarpPINNFibersLib.workers.jobs import Job, Worker

from . import installer
from .parameters import Parameters
from .scene import display
from .scene.archive import load_archive
from .scene.cine import add_cine, count_frames, find_dicom_slices, get_cine_grid, is_same_cine
from .scene.dicom import find_dicom_files
from .scene.inputs import NodeInputs, write_inputs
from .scene.matching import is_result_of
from .scene.moving_copy import add_moving_copy
from .scene.nodes import Node
from .scene.playback import get_sequence, go_to_frame
from .scene.report import write_temporary_report
from .scene.result import add_result
from .scene.run import Run
from .scene.segmentation import add_labels
from .scene.view_names import add_views, rename_views
from .views import show
from .worker import tasks
from .worker.slicer_worker import get_shared_worker

if TYPE_CHECKING:
    from WarpPINNFibersLib.cohort.batch import Cohort

RESULT_DIRECTORY_NAME = "warppinn-result"
"""It is also the name on the report of a subject that the user has not named."""


class WarpPINNFibersLogic(ScriptedLoadableModuleLogic):
    """Loads cines, segments and tracks them in a child process, and shows and exports the results."""

    def __init__(self, worker: Worker | None = None) -> None:
        """Use `worker` for long operations, or by default the worker that the panel and the console share."""
        super().__init__()
        self.worker = worker or get_shared_worker()

    @property
    def parameters(self) -> Parameters:
        """The panel's inputs and settings."""
        return Parameters(self.getParameterNode())

    def install(self, ask: bool = True) -> None:
        """Install PyTorch if it is missing.

        Args:
            ask: Whether to ask before installing, and to offer a restart if one is required.

        Raises:
            WorkerError: If PyTorch was not installed, or Slicer must be restarted because NumPy was replaced.
        """
        if not installer.is_torch_installed():
            installer.install_torch(ask)
            self.worker.stop()  # A running interpreter may not see new packages.
        installer.require_unchanged_numpy(offer_restart=ask)

    # Inputs

    def load_cine(self, paths: FilePath | Sequence[FilePath], series: str | None = None) -> NodeInputs:
        """Load a cine with the command's reader, and select it in the panel.

        Args:
            paths: A 4D file, one file per frame, or a DICOM directory.
            series: The DICOM series of the short-axis stack, or None to detect it.

        Returns:
            The new cine, with the long-axis views of a DICOM study.
        """
        return self.start_load_cine(paths, series).wait()

    def start_load_cine(self, paths: FilePath | Sequence[FilePath], series: str | None = None) -> Job:
        """Start `load_cine` with the same arguments, and return its job."""
        absolute_paths = [_to_absolute_path(path) for path in Inputs(paths).cine_paths]
        return self.worker.submit(lambda directory: partial(tasks.read_cines, absolute_paths, series), self._add_cines)

    def join_slices(self, series: str | None = None) -> NodeInputs:
        """Load the single-slice cines of Slicer's DICOM module again from their files, as one stack with its views.

        Args:
            series: The DICOM series of the short-axis stack, or None to detect it.

        Returns:
            The new cine and its long-axis views, which are also selected in the panel.

        Raises:
            InputError: If the scene has no such cines, or the files of one are missing.
        """
        return self.start_join_slices(series).wait()

    def start_join_slices(self, series: str | None = None) -> Job:
        """Start `join_slices` with the same arguments, and return its job."""
        paths: list[Path] = []
        for node in find_dicom_slices():
            if not (slice_paths := find_dicom_files(node)):
                message = _("The DICOM files of {name} were not found. Press DICOM, and choose the study's directory.")
                raise InputError(message.format(name=node.GetName()))
            paths += slice_paths
        if not paths:
            raise InputError(_("The scene has 0 single-slice cines from the DICOM module. Load the slices first."))
        return self.start_load_cine(list(dict.fromkeys(paths)), series)

    def load_sample(self) -> NodeInputs:
        """Generate the synthetic heart, select it in the panel, and return its cine, views and segmentation."""
        return self.start_load_sample().wait()

    def start_load_sample(self) -> Job:
        """Start `load_sample`, and return its job."""
        return self.worker.submit(lambda directory: tasks.generate_sample, lambda sample: self._add_sample(*sample))

    def select_cine(self, cine: Node) -> None:
        """Select a cine in the panel and show it. Another cine's result is hidden, lest it be taken for this one's.

        Args:
            cine: A volume sequence, its proxy volume, a MultiVolume, or None.
        """
        self.parameters.update_inputs(cine=cine)
        run = self.parameters.run
        if run and run.source and is_same_cine(run.source, cine):
            return
        if run:
            display.set_visible_run(None)
            show.show_measurements(None)
            self.parameters.set_run(None)
        if count_frames(cine):
            show.show_cine(cine)

    def check(self, inputs: NodeInputs, settings: Settings = DEFAULT_SETTINGS) -> tasks.CheckResult:
        """Run every stage that precedes the fit, and name the long-axis views that this module loaded.

        Until PyTorch is installed, the user's labels are checked without the segmenter.

        Args:
            inputs: The nodes to check.
            settings: The settings of the intended run.

        Returns:
            What the library detected in the inputs.

        Raises:
            InputError: If the inputs are invalid.
        """
        return self.start_check(inputs, settings).wait()

    def start_check(self, inputs: NodeInputs, settings: Settings = DEFAULT_SETTINGS) -> Job:
        """Start `check` with the same arguments, and return its job."""
        get_cine_grid(inputs.cine)
        if inputs.segmentation and not installer.is_torch_installed():
            settings = replace(settings, segmenter="none")
        elif settings.segmenter != "none":
            installer.require_torch()

        def finish_check(result: tasks.CheckResult) -> tasks.CheckResult:
            rename_views(inputs.long_axis, result.views, inputs.cine)
            return result

        return self.worker.submit(
            lambda directory: partial(tasks.check_inputs, write_inputs(inputs, directory), _resolve_paths(settings)),
            finish_check,
        )

    def segment(self, inputs: NodeInputs, settings: Settings = DEFAULT_SETTINGS) -> NodeInputs:
        """Segment the ventricles with the built-in segmenter.

        Args:
            inputs: The cine, and optionally the frame to segment.
            settings: Settings that name the segmenter.

        Returns:
            `inputs` with a new, editable segmentation node and its reference frame.
        """
        return self.start_segment(inputs, settings).wait()

    def start_segment(self, inputs: NodeInputs, settings: Settings = DEFAULT_SETTINGS) -> Job:
        """Start `segment` with the same arguments, and return its job."""
        installer.require_torch()
        cine = NodeInputs(inputs.cine, reference_frame=inputs.reference_frame, heart_rate_bpm=inputs.heart_rate_bpm)
        return self.worker.submit(
            lambda directory: partial(tasks.segment_cine, write_inputs(cine, directory), _resolve_paths(settings)),
            partial(self._add_segmentation, inputs),
        )

    def preload_worker(self) -> None:
        """Import PyTorch in the worker in the background, so that the next run starts sooner."""
        if installer.is_torch_installed():
            self.worker.submit(lambda directory: tasks.preload_modules)

    # Tracking

    def run(self, inputs: NodeInputs, settings: Settings = DEFAULT_SETTINGS) -> Run:
        """Track one heart, and add the result to the scene.

        Args:
            inputs: The subject's nodes.
            settings: The settings of the run.

        Returns:
            The result's nodes.

        Raises:
            InputError: If the inputs are invalid.
        """
        return self.start_run(inputs, settings).wait()

    def start_run(self, inputs: NodeInputs, settings: Settings = DEFAULT_SETTINGS) -> Job:
        """Start `run` with the same arguments, and return its job."""
        installer.require_torch()
        return self.worker.submit(
            lambda directory: partial(
                tasks.analyse_subject,
                write_inputs(inputs, directory),
                directory / RESULT_DIRECTORY_NAME,
                _resolve_paths(settings),
                inputs.subject,
            ),
            partial(self._add_run, inputs),
        )

    def run_batch(
        self,
        manifest: FilePath,
        out: FilePath,
        settings: Settings = DEFAULT_SETTINGS,
        jobs: int | None = None,
        *,
        fields: bool = True,
    ) -> "Cohort":
        """Analyse a cohort from files to files, as `warppinn-fibers batch` does. The scene is not used.

        Args:
            manifest: The manifest's path.
            out: The cohort directory to write.
            settings: The settings of every run.
            jobs: The number of worker processes, or None for the default.
            fields: Whether to store the displacement fields.

        Returns:
            The cohort's results and failures.
        """
        return self.start_batch(manifest, out, settings, jobs, fields=fields).wait()

    def start_batch(
        self,
        manifest: FilePath,
        out: FilePath,
        settings: Settings = DEFAULT_SETTINGS,
        jobs: int | None = None,
        *,
        fields: bool = True,
    ) -> Job:
        """Start `run_batch` with the same arguments, and return its job."""
        installer.require_torch()
        paths = _to_absolute_path(manifest), _to_absolute_path(out)
        task = partial(tasks.analyse_cohort, *paths, _resolve_paths(settings), jobs, fields)
        return self.worker.submit(lambda directory: task)

    # Results

    def load(self, folder: FilePath, cine: Node = None, must_match: bool = True, long_axis: Sequence[Node] = ()) -> Run:
        """Add a stored result to the scene. Missing displacement fields are recomputed, which needs PyTorch.

        Args:
            folder: The result directory, which is never modified.
            cine: The cine to synchronise the result with, if any.
            must_match: Whether a `cine` that is not the result's is an error. Otherwise `Run.cine` is then None.
            long_axis: Candidates for the result's long-axis views.

        Returns:
            The result's nodes.

        Raises:
            InputError: If the result is damaged, or `must_match` is set and it was not computed on `cine`.
        """
        result, inputs = load_result(folder), NodeInputs(cine, long_axis=long_axis)
        if result.has_fields:
            return _add_matched_result(result, inputs, must_match)
        installer.require_torch()
        return self.worker.submit(
            lambda directory: partial(tasks.recompute_fields, result.folder, directory / RESULT_DIRECTORY_NAME),
            lambda result_directory: _add_matched_result(load_result(result_directory), inputs, must_match),
        ).wait()

    def export(self, run: Run, out: FilePath) -> Result:
        """Write a run's result directory, with its report.

        Args:
            run: The run to export.
            out: The directory to write.

        Returns:
            The written result.
        """
        return write_result(out, load_archive(run))

    def write_report(self, run: Run) -> Path:
        """Write the report of `run` to a temporary file, which is removed with the scene, and return its path."""
        return write_temporary_report(run)

    def follow(self, run: Run, node: Node, drawn_on_frame: int | None = None) -> Node:
        """Add a copy of a node that moves with the heart.

        Args:
            run: The run whose motion is applied.
            node: A model, markup or segmentation.
            drawn_on_frame: The frame that `node` was drawn on. None means the reference frame.

        Returns:
            The copy.
        """
        return add_moving_copy(run, node, drawn_on_frame)

    def show(self, run: Run) -> None:
        """Switch to the results layout, and show `run` in it."""
        display.set_visible_run(run)
        show.show_run(run)
        display.rebuild_colours(run)
        self.parameters.set_run(run)

    def show_component(self, run: Run, component: str) -> None:
        """Show one strain component on the walls, in the curves and in the bull's-eye.

        Args:
            run: The run to change.
            component: "circumferential", "radial", "longitudinal" or "fiber".
        """
        display.show_component(run, component)
        self._refresh_measurements(run)

    def show_chamber(self, run: Run, name: str) -> None:
        """Show one chamber's curves and key values.

        Args:
            run: The run to change.
            name: "left_ventricle" or "right_ventricle".
        """
        display.show_chamber(run, name)
        self._refresh_measurements(run)

    def highlight_segment(self, run: Run, number: int | None) -> None:
        """Highlight an AHA segment, as a click on the bull's-eye does.

        Args:
            run: The run to show.
            number: The AHA number, 1 to 16, or None to clear the highlight.
        """
        if run != self.parameters.run:
            self.show(run)
        show.show_segment(run, number)

    def _refresh_measurements(self, run: Run) -> None:
        if run == self.parameters.run:
            show.show_measurements(run)

    def _add_run(self, inputs: NodeInputs, result_directory: Path) -> Run:
        """Add a finished run. The user may have deleted or moved its input nodes since it started."""
        cine, segmentation = (node if node and node.GetScene() else None for node in (inputs.cine, inputs.segmentation))
        remaining_inputs = replace(inputs, cine=cine, segmentation=segmentation)
        return _add_matched_result(load_result(result_directory), remaining_inputs, must_match=False)

    def _add_cines(self, cines: list[Cine], name: str | None = None) -> NodeInputs:
        stack = add_cine(cines[0], name or _("Cine"))
        inputs = NodeInputs(stack, long_axis=add_views(cines[1:], stack))
        self.select_cine(stack)
        self.parameters.update_inputs(long_axis=inputs.long_axis)
        return inputs

    def _add_sample(self, cines: list[Cine], labels: Labels) -> NodeInputs:
        inputs = self._add_cines(cines, _("Synthetic heart"))
        segmentation = add_labels(labels, cines[0].grid, _("Synthetic heart segmentation"))
        self.parameters.update_inputs(segmentation=segmentation)
        return replace(inputs, segmentation=segmentation)

    def _add_segmentation(self, inputs: NodeInputs, result: tasks.SegmentationResult) -> NodeInputs:
        """Add the labels on the cine's whole grid, so that the user can paint anywhere on it."""
        node = add_labels(result.labels, result.grid, _("Automatic segmentation"), get_cine_grid(inputs.cine))
        if get_sequence(inputs.cine):
            go_to_frame(inputs.cine, result.reference_frame)
        if is_same_cine(inputs.cine, self.parameters.inputs.cine):
            if previous_segmentation := self.parameters.inputs.segmentation:
                previous_segmentation.SetDisplayVisibility(False)
            self.parameters.update_inputs(segmentation=node, reference_frame=result.reference_frame)
        return replace(inputs, segmentation=node, segments={}, reference_frame=result.reference_frame)


def _add_matched_result(result: Result, inputs: NodeInputs, must_match: bool) -> Run:
    """Add a result, synchronised with the cine and views of `inputs` only if it was computed on that cine."""
    is_match = is_result_of(result, inputs.cine) if inputs.cine else False
    if is_match is False:
        if inputs.cine and must_match:
            message = _("This result was not computed on {name}. Pass the result's own cine, or `must_match=False`.")
            raise InputError(message.format(name=inputs.cine.GetName()))
        return add_result(result, segmentation=inputs.segmentation)
    run = add_result(result, inputs.cine, inputs.long_axis, inputs.segmentation)
    if is_match is None:
        warning = _("This result is of format 1, which cannot confirm its images. Check that the cine is its own.")
        run.set_parameter("Warnings", [warning])
    return run


def _resolve_paths(settings: Settings) -> Settings:
    """Return `settings` with absolute file paths."""
    values = settings.to_dict()
    for name, keywords in PATH_SETTING_KEYWORDS.items():
        if values[name] not in keywords:
            values[name] = _to_absolute_path(values[name])
    return Settings(**values)


def _to_absolute_path(path: FilePath) -> Path:
    """Make a path independent of the working directory, which the worker keeps from the time that it started."""
    try:
        return Path(path).expanduser().absolute()
    except RuntimeError:
        message = _("A path starts with {prefix}, which is no user's home directory. Give the full path.")
        raise InputError(message.format(prefix=Path(path).parts[0])) from None
