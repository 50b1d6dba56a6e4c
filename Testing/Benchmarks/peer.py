"""Registers the reference frame to every other frame with a general-purpose tool, on images cropped to the heart.

    python Testing/Benchmarks/peer.py demons|elastix CINE... --segmentation FILE --reference-frame N --out DIR

It reads image files, not DICOM, and writes displacement fields as the product does. elastix needs `itk-elastix`.
"""

import tempfile
from argparse import ArgumentParser
from pathlib import Path

import numpy as np
import SimpleITK as sitk

MARGIN_MM = 20
DEMONS_STEPS_BY_SHRINK_FACTOR = {4: 40, 2: 40, 1: 20}
SPLINE_SPACING_MM = 10.0


def register_demons(fixed, moving):
    registration = sitk.DiffeomorphicDemonsRegistrationFilter()
    registration.SetStandardDeviations((1.5, 1.5, 0.5))
    field = sitk.Image(fixed.GetSize(), sitk.sitkVectorFloat64)
    field.CopyInformation(fixed)
    for shrink_factor, steps in DEMONS_STEPS_BY_SHRINK_FACTOR.items():
        coarse_fixed, coarse_moving = (
            sitk.BinShrink(image, (shrink_factor, shrink_factor, 1)) for image in (fixed, moving)
        )
        registration.SetNumberOfIterations(steps)
        field = sitk.Resample(field, coarse_fixed, useNearestNeighborExtrapolator=True)
        field = registration.Execute(coarse_fixed, coarse_moving, field)
    return field


def register_elastix(fixed, moving):
    import itk

    with tempfile.TemporaryDirectory() as directory:
        paths = [f"{directory}/{name}.nrrd" for name in ("fixed", "moving", "field")]
        sitk.WriteImage(fixed, paths[0])
        sitk.WriteImage(moving, paths[1])
        parameters = itk.ParameterObject.New()
        parameters.AddParameterMap(parameters.GetDefaultParameterMap("bspline", 3, SPLINE_SPACING_MM))
        parameters.SetParameter(
            "ImagePyramidSchedule", [str(n) for shrink_factor in (4, 2, 1) for n in (shrink_factor, shrink_factor, 1)]
        )
        parameters.SetParameter("WriteResultImage", "false")
        images = itk.imread(paths[0]), itk.imread(paths[1])
        spline = itk.elastix_registration_method(*images, parameter_object=parameters)[1]
        itk.imwrite(itk.transformix_deformation_field(images[1], spline, output_directory=directory), paths[2])
        return sitk.ReadImage(paths[2])


PEERS = {"demons": register_demons, "elastix": register_elastix}


def read_cropped_frames(cine_paths, segmentation_path):
    """Read the frames, cropped in-plane to the labels plus `MARGIN_MM`.

    Args:
        cine_paths: 3D or 4D image files, in frame order.
        segmentation_path: A label image on the cine's grid.

    Yields:
        One 3D SimpleITK image for each frame.
    """
    labels = sitk.ReadImage(segmentation_path)
    labelled_indices = np.argwhere(sitk.GetArrayViewFromImage(labels))[:, :0:-1]
    margin = np.rint(MARGIN_MM / np.array(labels.GetSpacing()[:2])).astype(int)
    (left, top), (right, bottom) = (
        np.maximum(labelled_indices.min(0) - margin, 0).tolist(),
        (labelled_indices.max(0) + margin).tolist(),
    )
    for path in cine_paths:
        image = sitk.ReadImage(path, sitk.sitkFloat32)[left:right, top:bottom, ...]
        yield from [image] if image.GetDimension() == 3 else (image[..., t] for t in range(image.GetSize()[3]))


def main():
    parser = ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("peer", choices=PEERS)
    parser.add_argument("cine", nargs="+")
    parser.add_argument("--segmentation", required=True)
    parser.add_argument("--reference-frame", type=int, required=True)
    parser.add_argument("--out", type=Path, required=True)
    arguments = parser.parse_args()
    frames = list(read_cropped_frames(arguments.cine, arguments.segmentation))
    fixed, directory = frames[arguments.reference_frame], arguments.out / "displacement"
    directory.mkdir(parents=True)
    for frame_index, moving in enumerate(frames):
        if moving is not fixed:
            sitk.WriteImage(PEERS[arguments.peer](fixed, moving), directory / f"frame_{frame_index:03}.nrrd")


if __name__ == "__main__":
    main()
