"""Renders the tutorial's pictures and the icons from the sample: python Resources/make_pictures.py

It needs torch and .ci/slicer-5.12.txt.
The views are rendered by Slicer's displayable managers, and the panel by Qt from its .ui file.
"""

import os
import sys
from pathlib import Path

import numpy as np
from PIL import Image
from PySide6.QtCore import QRect

ROOT = Path(__file__).resolve().parents[1]
SCREENSHOTS, ICONS = ROOT / "Resources/Screenshots", ROOT / "WarpPINNFibers/Resources/Icons"
VIEW_SIZE, RESAMPLING = (420, 420), Image.Resampling.LANCZOS


def main() -> None:
    """Operate the panel as the tutorial describes, and save the pictures."""
    sys.path.insert(0, str(ROOT / "Testing"))
    from support.slicer_app.application import start_application
    from support.slicer_app.user import User

    os.environ["PATH"] = start_application().search_path
    user = User()
    user.click("loadSampleButton")
    user.wait_until_idle()
    save_panel(user, "inputs.png", last_widget_name="seekWidget")
    run = user.click_apply()
    user.ui.seekWidget.setSelectedItemNumber(run.summary["end_systole_frame"])
    save_views(user)
    save_panel(user, "results.png", last_widget_name="notesSection")
    user.close()


def save_panel(user, name: str, last_widget_name: str) -> None:
    """Save a screenshot of the panel to the file `name`, from its top to the widget `last_widget_name`."""
    user.window.resize(480, 1200)
    user.process_events()
    last_widget = getattr(user.ui, last_widget_name)
    height = last_widget.mapTo(user.window, last_widget.rect.bottomLeft()).y() + 4
    user.window.grab(QRect(0, 0, user.window.width(), height)).save(str(SCREENSHOTS / name))


def save_views(user) -> None:
    """Save the views of the result side by side, and the icons."""
    from support.slicer_app.plot_view import get_plot_view
    from support.slicer_app.rendering import open_3d_view, open_slice_view, render_bullseye
    from WarpPINNFibersSlicer.views import layouts

    slices = []
    for tag in (layouts.SLICE_VIEW, *layouts.LONG_AXIS_VIEWS):
        with open_slice_view(tag, VIEW_SIZE) as render:
            slices.append(render())
    Image.fromarray(slices[0]).resize((192, 192), RESAMPLING).save(ICONS / "SyntheticHeart.png")
    with open_3d_view(layouts.WALL_VIEW, (256, 256)) as wall:  # A new view has no legend.
        Image.fromarray(wall()[28:, :228]).resize((128, 128), RESAMPLING).save(ICONS / "WarpPINNFibers.png")

    with open_3d_view(layouts.WALL_VIEW, VIEW_SIZE) as wall, open_3d_view(layouts.FIBER_VIEW, VIEW_SIZE) as fibers:
        user.logic.show(user.run)
        user.select_item("segmentCombo", "7 mid anterior")
        result_views = [
            wall(),
            fibers(),
            Image.fromarray(render_bullseye(VIEW_SIZE)).resize(VIEW_SIZE, RESAMPLING),
            get_plot_view().render(VIEW_SIZE),
        ]
    Image.fromarray(np.vstack([np.hstack(slices), np.hstack(result_views)])).save(
        SCREENSHOTS / "views.png", optimize=True
    )


if __name__ == "__main__":
    main()
