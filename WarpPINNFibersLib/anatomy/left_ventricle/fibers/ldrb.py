"""Fibers from the `fenicsx-ldrb` package, computed on the wall mesh's tetrahedra."""

from typing import Any

import numpy as np

from ....core.errors import InputError
from ..wall_mesh import WallMesh
from .directions import FiberFunction
from .point_cloud import FiberPointCloud

ENDOCARDIUM, EPICARDIUM, APEX, BASE = 1, 2, 3, 4


def build_ldrb_fibers(mesh: WallMesh, endo_degrees: float, epi_degrees: float) -> FiberFunction:
    """Compute fibers with `fenicsx-ldrb`, and interpolate between its cells.

    Args:
        mesh: Wall mesh.
        endo_degrees: Helix angle at the endocardium.
        epi_degrees: Helix angle at the epicardium.

    Returns:
        The fiber function.

    Raises:
        InputError: If the package is not installed.
    """
    try:
        from ldrb.ldrb import compute_fiber_sheet_system, project_gradients, scalar_laplacians
    except ImportError:
        raise InputError(
            'The setting fibers="ldrb" requires the fenicsx-ldrb package, which Slicer cannot install. In a conda '
            "environment, run `conda install -c conda-forge fenics-dolfinx` and `pip install fenicsx-ldrb`. "
            'Alternatively, use fibers="rule", the built-in implementation of the same method.'
        ) from None

    domain, facets = _build_tagged_mesh(mesh)
    potentials = scalar_laplacians(domain, {"lv": [ENDOCARDIUM], "epi": [EPICARDIUM], "base": [BASE]}, facets)
    # The package's apex search fails silently if its estimate is an interior node.
    # The potential from the tagged apex to the base is therefore computed separately.
    potentials["apex"] = scalar_laplacians(domain, {"lv": [BASE], "epi": [APEX], "base": [BASE]}, facets)["lv"]
    values, functions = project_gradients(domain, potentials, fiber_space="DG_0")
    system = compute_fiber_sheet_system(
        **values,
        # The package's helix is right-handed in the mesh's space, which may mirror the patient's.
        alpha_endo_lv=mesh.handedness * endo_degrees,
        alpha_epi_lv=mesh.handedness * epi_degrees,
        # Together these make the helix angle linear in the transmural potential.
        beta_endo_lv=0,
        beta_epi_lv=0,
        epi_only=True,
    )
    cloud = FiberPointCloud(functions["epi_scalar"].function_space.tabulate_dof_coordinates(), system.f0.reshape(-1, 3))
    return lambda coordinates, points_lps: cloud.interpolate_directions(points_lps)


def _build_tagged_mesh(mesh: WallMesh) -> tuple[Any, Any]:
    import basix.ufl
    import dolfinx
    import ufl
    from mpi4py import MPI

    element = ufl.Mesh(basix.ufl.element("Lagrange", "tetrahedron", 1, shape=(3,)))
    cells = mesh.build_tetrahedra().astype(np.int64)
    domain = dolfinx.mesh.create_mesh(MPI.COMM_SELF, cells=cells, x=mesh.nodes.reshape(-1, 3), e=element)
    domain.topology.create_connectivity(2, 3)
    facets = dolfinx.mesh.exterior_facet_indices(domain.topology)
    corners = np.asarray(domain.geometry.input_global_indices)[dolfinx.mesh.entities_to_geometry(domain, 2, facets)]
    layer_count, row_count, column_count = mesh.nodes.shape[:3]
    layer, row, _ = np.unravel_index(corners, (layer_count, row_count, column_count))
    faces = [(layer == 0).all(1), (layer == layer_count - 1).all(1), (row == 0).all(1), (row == row_count - 1).all(1)]
    markers = np.select(faces, [ENDOCARDIUM, EPICARDIUM, APEX, BASE]).astype(np.int32)
    return domain, dolfinx.mesh.meshtags(domain, 2, facets, markers)
