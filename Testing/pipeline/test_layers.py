"""The library's packages follow the data, and no import points against the flow."""

import ast
from pathlib import Path

import pytest

LIBRARY = Path(__file__).parents[2] / "WarpPINNFibersLib"
LAYERS = [
    *("version", "core", "settings", "workers", "segmentation", "io", "anatomy", "preprocessing", "motion", "measure"),
    *("tracking", "results", "report", "pipeline", "cohort", "phantoms", "evaluation", "experiments", "cli"),
    *("__main__", "__init__"),
]
MODULES = {
    path.relative_to(LIBRARY).with_suffix("").parts: ast.parse(path.read_bytes()) for path in LIBRARY.rglob("*.py")
}


def find_imports(layer):
    """Return the dotted names, relative to the library, that the modules of `layer` import from other layers."""
    imports = set()
    for parts, tree in MODULES.items():
        for node in ast.walk(tree) if parts[0] == layer else ():
            if isinstance(node, ast.ImportFrom) and node.level == len(parts):
                imports |= {node.module} if node.module else {alias.name for alias in node.names}
    return imports


@pytest.mark.parametrize("layer", LAYERS)
def test_layer_imports_only_earlier_layers(layer):
    assert {name.split(".")[0] for name in find_imports(layer)} <= set(LAYERS[: LAYERS.index(layer) + 1])


def test_every_module_belongs_to_a_layer():
    assert {parts[0] for parts in MODULES} == set(LAYERS)


def test_io_does_not_run_the_segmenter():
    segmentation_imports = {name for name in find_imports("io") if name.startswith("segmentation")}
    assert segmentation_imports <= {"segmentation.connected_components", "segmentation.postprocessing"}


def test_motion_builds_no_anatomy():
    assert {name for name in find_imports("motion") if name.startswith("anatomy")} == {"anatomy.heart"}
