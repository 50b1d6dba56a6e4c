"""Registrations that follow Slicer's startup, whether or not the panel is ever opened."""

from functools import cache
from pathlib import Path
from typing import Any

import qt
import slicer
from slicer.i18n import tr as _

from .views.layouts import get_bullseye_view

_THUMBNAIL_PATH = Path(__file__).parents[1] / "Resources/Icons/SyntheticHeart.png"


@cache
def register_extension() -> None:
    """Register the sample, the layouts and the scene observers. Later calls have no effect."""
    import SampleData

    SampleData.SampleDataLogic.registerCustomSampleDataSource(
        category="WarpPINNFibers",
        sampleName="SyntheticHeart",
        thumbnailFileName=str(_THUMBNAIL_PATH),
        uris="",  # Nothing is downloaded, but Sample Data requires a URI and a file name.
        fileNames="",
        nodeNames="SyntheticHeart",
        customDownloader=_load_sample,
    )
    scene = slicer.mrmlScene
    scene.AddObserver(scene.EndImportEvent, lambda *_args: qt.QTimer.singleShot(0, _restore_runs))
    if (bullseye := get_bullseye_view()) is not None:
        scene.AddObserver(scene.EndCloseEvent, lambda *_args: bullseye.set_drawing(""))


def _load_sample(*_source: Any) -> list[Any]:
    from .logic import WarpPINNFibersLogic

    with slicer.util.tryWithErrorDisplay(_("The synthetic heart could not be generated."), waitCursor=True):
        inputs = WarpPINNFibersLogic().load_sample()
    return [inputs.cine, inputs.segmentation]


def _restore_runs() -> None:
    """Restore the display of every run, after a scene has been imported and its views have been created."""
    from .scene.archive import migrate_run
    from .scene.display import rebuild_colours
    from .scene.run import Run
    from .views.show import move_legend_beside_plot, show_bullseye

    for run in Run.find_all():
        migrate_run(run)
        rebuild_colours(run)
        if run.wall and run.wall.GetDisplayVisibility():
            show_bullseye(run)
            move_legend_beside_plot()
