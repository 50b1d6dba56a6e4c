"""The overlay image: the labels on each slice of the reference frame, and on the long-axis views."""

import math
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont, PngImagePlugin
from scipy import ndimage

from ...anatomy.heart import Heart
from ...core.atomic_write import stage_output_file, validate_output_file
from ...core.cine import Cine
from ...core.geometry import Array, Grid
from ...core.prepared_study import PreparedStudy
from ...io.annotations.segment_roles import PARTS

_TILE_PIXELS, _COLUMN_COUNT, _LEGEND_HEIGHT, _MAX_SLICE_COUNT = 280, 5, 30, 30
_COLOURS = {
    "right_ventricle_wall": "#cc79a7",
    "right_ventricle": "#56b4e9",
    "myocardium": "#2fd18b",
    "cavity": "#f0772b",
}
_MARKER_COLOUR = "#f0e442"
_SOFTWARE_TAG = "warppinn-fibers inspect"


def resolve_overlay_path(destination: Path) -> Path:
    """Resolve the overlay's path.

    Args:
        destination: A PNG file, or a directory for inspect.png.

    Returns:
        The PNG file's path.

    Raises:
        InputError: The file exists and is not an earlier overlay.
    """
    path = destination if destination.suffix.lower() == ".png" else destination / "inspect.png"
    validate_output_file(path, _is_overlay)
    return path


def save_overlay(image: Image.Image, path: Path) -> None:
    """Write `image` to `path` as PNG, with the metadata tag that identifies an overlay."""
    metadata = PngImagePlugin.PngInfo()
    metadata.add_text("Software", _SOFTWARE_TAG)
    with stage_output_file(path, _is_overlay) as temporary_path:
        image.save(temporary_path, "PNG", pnginfo=metadata, compress_level=2)


def draw_overlay(study: PreparedStudy, heart: Heart) -> Image.Image:
    """Draw the short-axis slices from base to apex, followed by the long-axis views.

    Args:
        study: The images and labels.
        heart: Gives the slice order, and the positions of the apex and septum markers.

    Returns:
        An RGB image with one tile per slice or view.
    """
    cine, frame = study.stack, study.reference_frame
    slices = range(0, cine.grid.shape[0], math.ceil(cine.grid.shape[0] / _MAX_SLICE_COUNT))
    tiles = [
        _draw_tile(study, heart, cine, frame, k, f"slice {k}")
        for k in (slices[::-1] if heart.long_axis @ cine.grid.normal > 0 else slices)
    ]
    for n, view in enumerate(study.long_axis, 1):
        view_frame = study.find_nearest_view_frames(view)[frame]
        tiles.append(_draw_tile(study, heart, view, view_frame, 0, f"long-axis view {n}"))
    image = Image.new(
        "RGB", (_COLUMN_COUNT * _TILE_PIXELS, _LEGEND_HEIGHT + math.ceil(len(tiles) / _COLUMN_COUNT) * _TILE_PIXELS)
    )
    for n, tile in enumerate(tiles):
        image.paste(tile, (n % _COLUMN_COUNT * _TILE_PIXELS, _LEGEND_HEIGHT + n // _COLUMN_COUNT * _TILE_PIXELS))
    legend = {f"Frame {frame}, from base to apex": "white"}
    legend |= {title: _COLOURS[part] for part, title in PARTS.items() if part in study.labels.masks}
    legend["S: middle of the septum    A: apex"] = _MARKER_COLOUR
    canvas, left = ImageDraw.Draw(image), 8.0
    for text, colour in legend.items():
        canvas.text((left, 6), text, colour, _load_font())
        left += canvas.textlength(text, _load_font()) + 30
    return image


def _is_overlay(path: Path) -> bool:
    try:
        with Image.open(path) as image:
            return image.info.get("Software") == _SOFTWARE_TAG
    except OSError:
        return False


def _draw_tile(study: PreparedStudy, heart: Heart, cine: Cine, frame: int, k: int, caption: str) -> Image.Image:
    tile_grid = _build_tile_grid(cine.grid, k)
    points = tile_grid.compute_voxel_centres()
    low, high = np.percentile(cine.frames[frame], [1, 99.5])
    grey = np.clip((cine.grid.interpolate_values(cine.frames[frame], points) - low) / ((high - low) or 1), 0, 1) * 255
    tile = Image.fromarray(grey.reshape(tile_grid.shape[1:]).astype(np.uint8)).convert("RGB")
    for part, colour in _COLOURS.items():
        if (mask := study.labels.masks.get(part)) is not None:
            tile_mask = _sample_mask(mask, study.stack.grid, points).reshape(tile_grid.shape[1:])
            tile.paste(colour, mask=Image.fromarray(tile_mask & ~ndimage.binary_erosion(tile_mask)))
    canvas = ImageDraw.Draw(tile)
    canvas.text((5, 3), caption, "white", _load_font(), stroke_width=2, stroke_fill="black")
    if cine is not study.stack:
        _draw_marker(canvas, tile_grid, heart.apex, "A")
    elif study.labels.cavity[k].any():
        wall = tile_grid.origin + _compute_pixel_offsets(study.labels.myocardium[k], cine.grid)
        centre = tile_grid.origin + _compute_pixel_offsets(study.labels.cavity[k], cine.grid).mean(0)
        _draw_marker(
            canvas, tile_grid, centre + heart.septum * np.linalg.norm(wall - centre, axis=1).max(initial=0), "S"
        )
    return tile


def _build_tile_grid(grid: Grid, k: int) -> Grid:
    """Build a grid of square pixels that covers slice `k` at the size of a tile."""
    extent = (np.array(grid.shape[:0:-1]) - 1) * grid.spacing[:2]
    pixel_mm = extent.max() / (_TILE_PIXELS - 4)
    columns, rows = (extent / pixel_mm + 1).astype(int).tolist()
    spacing = np.array([pixel_mm, pixel_mm, grid.spacing[2]])
    return Grid((1, rows, columns), grid.to_lps(np.array([0, 0, k])), spacing, grid.direction)


def _sample_mask(mask: Array, grid: Grid, points_lps: Array) -> Array:
    index = grid.to_index(points_lps).T[::-1]
    return ndimage.map_coordinates(mask.view(np.uint8), index, order=0, mode="grid-constant") > 0


def _compute_pixel_offsets(plane: Array, grid: Grid) -> Array:
    """Compute the LPS offsets [n, 3], in mm, from a slice's first pixel to the pixels of the 2D mask `plane`."""
    return np.argwhere(plane)[:, ::-1] @ grid.axes[:, :2].T


def _draw_marker(canvas: ImageDraw.ImageDraw, tile_grid: Grid, point_lps: Array, letter: str) -> None:
    x, y, _ = tile_grid.to_index(point_lps)
    canvas.text((x, y), letter, _MARKER_COLOUR, _load_font(), anchor="mm", stroke_width=2, stroke_fill="black")


def _load_font() -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    return ImageFont.load_default(15)
