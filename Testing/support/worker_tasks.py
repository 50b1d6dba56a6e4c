"""Tasks that the worker tests run in the child process."""

import os
import re
import time
from contextlib import ExitStack
from unittest.mock import patch

from WarpPINNFibersLib import InputError

_anatomy_patches, _anatomy_build_sources = ExitStack(), []


def get_process_id(progress):
    return os.getpid()


def report_progress_forever(progress):
    """Report progress indefinitely, with the PID as the stage, at a rate that would complete in 100 s."""
    start = time.monotonic()
    while True:
        progress(str(os.getpid()), (time.monotonic() - start) / 100)
        time.sleep(0.01)


def hold_gil(progress):
    """Hold the GIL, as a long call into a compiled library does."""
    progress(str(os.getpid()), 0)
    re.match(r"(a+)+$", "a" * 40 + "b")


def crash_process(*arguments):
    os.write(2, b"last words")
    os._exit(9)


def divide_by_zero(progress):
    return 1 / 0


def raise_input_error(progress):
    raise InputError("Unusable.")


def get_environment_variable(name, progress):
    return os.environ.get(name)


def start_recording_anatomy_builds(progress):
    """Record every call of `build_heart` by the pipeline, starting with the extension's study cache empty."""
    from WarpPINNFibersSlicer.worker import tasks

    from WarpPINNFibersLib import tracking
    from WarpPINNFibersLib.anatomy import build

    build_heart = build.build_heart

    def record_and_build_heart(study, settings):
        _anatomy_build_sources.append(study.reference.source.value)
        return build_heart(study, settings)

    tasks._labelled_cache.clear()
    _anatomy_build_sources.clear()
    for module in (build, tracking):
        _anatomy_patches.enter_context(patch.object(module, "build_heart", record_and_build_heart))


def list_anatomy_build_sources(progress):
    """Return the `AnnotationSource` value of the labels of each recorded call."""
    return _anatomy_build_sources


def stop_recording_anatomy_builds(progress):
    _anatomy_patches.close()
