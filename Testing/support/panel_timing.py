"""Times the Slicer panel from Apply to filled scene. It starts the stub application, so run it in its own process.

python Testing/support/panel_timing.py CINE... [--segmentation FILE] [--reference-frame N]

The last line that it prints is JSON. Slicer may print others before it.
"""

import argparse
import json
import os
import sys
import time
from pathlib import Path


def time_panel(cine, segmentation=None, reference_frame=None):
    """Time the panel's steps, with Apply pressed as soon as it is enabled.

    The first Apply includes the import of PyTorch; the second reuses the running worker.

    Args:
        cine: The paths of the cine.
        segmentation: The path of a label file, or None for the segmenter.
        reference_frame: The labelled frame, or None to detect it.

    Returns:
        The wall time of each step under "seconds", and the peak strains under "global_peak_strain".
    """
    from support.slicer_app.application import start_application

    os.environ["PATH"] = start_application().search_path
    import slicer
    from support.slicer_app.user import User

    user, seconds = User(), {}

    def time_step(name, step):
        start_time = time.perf_counter()
        step()
        seconds[name] = round(time.perf_counter() - start_time, 3)

    def load_cine():
        user.click("loadFileButton", dialog_answer=cine)
        user.wait_until_idle()
        assert not user.message, user.message

    try:
        time_step("load_cine", load_cine)
        user.logic.parameters.update_inputs(
            segmentation=segmentation and slicer.util.loadSegmentation(segmentation), reference_frame=reference_frame
        )
        time_step("check_inputs", user.wait_until_idle)
        time_step("first_apply", user.click_apply)
        time_step("second_apply", user.click_apply)
        return {"seconds": seconds, "global_peak_strain": user.run.summary["global_peak_strain"]}
    finally:
        user.close()


if __name__ == "__main__":
    sys.path[0] = str(Path(__file__).resolve().parents[1])
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cine", nargs="+")
    parser.add_argument("--segmentation")
    parser.add_argument("--reference-frame", type=int)
    print(json.dumps(time_panel(**vars(parser.parse_args()))))
