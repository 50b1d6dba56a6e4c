"""The entry point: parse the arguments, dispatch to a subcommand, and map exceptions to exit statuses.

Top-level imports are minimal, because Ctrl-C prints a traceback until `launch` has installed its handler.
"""

import atexit
import gc
import os
import signal
import sys
from collections.abc import Sequence
from importlib import import_module

from ..core.errors import InputError
from ..version import VERSION

TYPE_CHECKING = False
if TYPE_CHECKING:
    from argparse import ArgumentParser, Namespace

SUBCOMMANDS = [
    "run",
    "segment",
    "inspect",
    "demo",
    "batch",
    "export",
    "evaluate",
    "tune",
    "phantom",
]
EXIT_INVALID_INPUT, EXIT_INTERRUPTED, EXIT_BROKEN_PIPE = 2, 130, 141
"""The last two are a shell's statuses for SIGINT (Ctrl-C) and SIGPIPE (a reader such as `head` has exited)."""
_GC_THRESHOLD = 20_000
"""With Python's default, the garbage collector repeatedly scans torch's many objects during its import."""


def build_parser() -> "ArgumentParser":
    """Build the command's parser. Its namespace has the subcommand's function as `execute_command`."""
    from argparse import ArgumentParser

    parser = ArgumentParser(prog="warppinn-fibers", description="Heart motion, fibers and strain from cine MRI.")
    parser.add_argument("--version", action="version", version=VERSION)
    subparsers = parser.add_subparsers(required=True, metavar="COMMAND")
    for name in SUBCOMMANDS:
        module = import_module(f".{name}", __package__)
        subparser = subparsers.add_parser(name, help=module.HELP, description=module.HELP)
        module.add_arguments(subparser)
        subparser.set_defaults(execute_command=module.execute_command)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command.

    Args:
        argv: The arguments, without the program name. None selects `sys.argv`.

    Returns:
        The exit status.
    """
    arguments = None
    try:
        arguments = build_parser().parse_args(argv)
        status = int(arguments.execute_command(arguments))
        print(end="", flush=True)
        return status
    except InputError as error:
        return _report_error(_format_input_error(error, arguments), EXIT_INVALID_INPUT)
    except KeyboardInterrupt:
        return _report_error("stopped.", EXIT_INTERRUPTED)
    except BrokenPipeError:
        return EXIT_BROKEN_PIPE
    except MemoryError:
        return _report_error(
            "The computer has run out of memory. Close other programs, or crop the cine.", EXIT_INVALID_INPUT
        )
    except OSError as error:  # Omit the file name, which may identify the patient.
        return _report_error(
            f"A file cannot be read or written: {error.strerror or 'no reason given'}.", EXIT_INVALID_INPUT
        )


def launch() -> None:
    """Run `main` as the process's entry point, and exit without the slow finalisation of torch's objects."""
    status, was_interrupted = None, False

    def handle_interrupt(*_: object) -> None:
        nonlocal was_interrupted
        was_interrupted = True
        if status is not None:  # `main` has returned, and only an import thread keeps the process alive.
            os._exit(status)
        raise KeyboardInterrupt

    @atexit.register  # Registered first, it runs after every other clean-up.
    def exit_immediately() -> None:
        if status is not None:
            try:
                print(end="", flush=True)
            finally:
                os._exit(status)

    try:
        if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
            signal.signal(signal.SIGINT, handle_interrupt)
        gc.set_threshold(_GC_THRESHOLD)
        # NumPy's matrices are small here, and idle OpenBLAS threads would busy-wait on the cores that the fit needs.
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
        if sys.stdout is not None:  # The terminal's encoding may lack "²", and a path may contain undecodable bytes.
            sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
        status = main()
    except SystemExit as exit_request:  # Raised by argparse for --help, --version or an invalid option.
        status = int(exit_request.code or 0)
    except BaseException:
        if not was_interrupted:  # An interrupted import can raise an exception other than KeyboardInterrupt.
            raise
        status = _report_error("stopped.", EXIT_INTERRUPTED)
    sys.exit(status)


def _format_input_error(error: InputError, arguments: "Namespace | None") -> str:
    """Format `error`, appending to its first line the flag that corrects it, if the subcommand has one."""
    from .options import find_flag

    flag = error.option and arguments and find_flag(error.option, arguments)
    first_line, newline, details = str(error).partition("\n")
    return f"{first_line} (Option: {flag}){newline}{details}" if flag else str(error)


def _report_error(message: str, status: int) -> int:
    try:  # noqa: SIM105 (contextlib is slow to import)
        print(f"warppinn-fibers: {message}", file=sys.stderr, flush=True)
    except OSError:  # Standard error is closed.
        pass
    return status
