"""Exports a result's figures as SVG and PNG files, and its meshes for ParaView."""

from collections.abc import Iterator, Sequence
from importlib.util import find_spec
from pathlib import Path

from ..core.errors import InputError
from ..core.inputs import FilePath
from ..core.output_manifest import OutputManifest
from ..results.result import Result, load_result
from . import svg
from .figures import figures_of

FORMATS = ("svg", "png", "paraview")
MISSING_PNG_PACKAGE_MESSAGE = "PNG export requires the package resvg-py. Install it with: pip install resvg-py"
_PNG_ZOOM = 4
EXPORT_MANIFEST = OutputManifest("export", "exported-files.json")


def can_write_png() -> bool:
    """Return whether the optional package that renders PNG files is installed."""
    return find_spec("resvg_py") is not None


def export_result(result: Result | FilePath, out: FilePath | None = None, formats: Sequence[str] = FORMATS) -> Path:
    """Export a result's figures and meshes.

    A previous export in the directory is replaced. A file that it did not write, or that was edited, is never replaced.

    Args:
        result: A result, or its directory.
        out: The output directory. None selects NAME-export next to the result.
        formats: One or more of "svg", "png" and "paraview".

    Returns:
        The output directory.

    Raises:
        InputError: A format is unknown or unavailable, or the directory cannot be used.
    """
    formats = [formats] if isinstance(formats, str) else formats
    if not formats or not set(formats) <= set(FORMATS):
        raise InputError(f"The export formats must be one or more of {', '.join(FORMATS)}; got {list(formats)}.")
    if "png" in formats:
        require_png()
    result = result if isinstance(result, Result) else load_result(result)
    output_directory = EXPORT_MANIFEST.validate_directory(f"{result.folder}-export" if out is None else out)
    if output_directory.is_relative_to(result.folder):
        raise InputError(
            f"The export directory {output_directory.name} is inside the result {result.folder.name}, which may "
            "contain only its own files. Choose a directory outside it."
        )
    EXPORT_MANIFEST.write_files(output_directory, _generate_files(result, formats))
    return output_directory


def render_png(svg_text: str) -> bytes:
    """Rasterise a figure at four times its size.

    Args:
        svg_text: An SVG document.

    Returns:
        The content of a PNG file.
    """
    import resvg_py

    return bytes(resvg_py.svg_to_bytes(svg_string=svg_text, zoom=_PNG_ZOOM))


def require_png() -> None:
    """Check that PNG files can be rendered with their text.

    Raises:
        InputError: resvg-py or a font is not installed.
    """
    if not can_write_png():
        raise InputError(MISSING_PNG_PACKAGE_MESSAGE)
    # Without a font, as on a minimal server, resvg omits text silently.
    if render_png(svg.build_document(16, 16, "", [svg.draw_text(8, 8, "8")])) == render_png(
        svg.build_document(16, 16, "", [])
    ):
        raise InputError(
            "PNG export found no font for the figures' text. Install Arial, Liberation Sans or DejaVu Sans."
        )


def _generate_files(result: Result, formats: Sequence[str]) -> Iterator[tuple[str, bytes]]:
    for name, draw_figure in figures_of(result).items() if {"svg", "png"} & set(formats) else ():
        svg_text = draw_figure(result)
        if "svg" in formats:
            yield f"{name}.svg", svg_text.encode()
        if "png" in formats:
            yield f"{name}.png", render_png(svg_text)
    if "paraview" in formats:
        from .paraview import generate_paraview_files  # VTK is slow to import.

        yield from generate_paraview_files(result)
