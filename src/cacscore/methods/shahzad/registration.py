"""Registers two heart images with elastix: affine, then B-spline.

Images are cubes of 3 mm voxels round the heart. Points are in mm (z, y, x) from their middle.
"""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.ndimage import map_coordinates

from cacscore.grid import Array
from cacscore.methods.template_match import Match
from cacscore.resampling import average_onto
from cacscore.scan import HU_WINDOW, Scan

with warnings.catch_warnings(action="ignore"):
    # `itk.elastix_registration_method` first loads all of ITK, which takes ten seconds more.
    from itk.elxParameterObjectPython import elastixParameterObject
    from itk.itkElastixRegistrationMethodPython import itkElastixRegistrationMethodIF3IF3
    from itk.itkPyBufferPython import itkPyBufferIF3, itkPyBufferIUC3

VOXEL_MM = 3.0
SHAPE = (49, 61, 61)
_LATTICE_STRIDE = 4
_COMMON = {
    "Registration": "MultiResolutionRegistration",
    "Metric": "AdvancedMattesMutualInformation",
    "NumberOfHistogramBins": "32",
    "Optimizer": "AdaptiveStochasticGradientDescent",
    "AutomaticParameterEstimation": "true",
    "ASGDParameterEstimationMethod": "DisplacementDistribution",
    "NumberOfSamplesForExactGradient": "2000",
    "NumberOfJacobianMeasurements": "1000",
    "ImageSampler": "RandomSparseMask",
    "NewSamplesEveryIteration": "true",
    "RequiredRatioOfValidSamples": "0.05",
    "Interpolator": "LinearInterpolator",
    "FixedImagePyramid": "FixedSmoothingImagePyramid",
    "MovingImagePyramid": "MovingSmoothingImagePyramid",
    "Resampler": "DefaultResampler",
    "ResampleInterpolator": "FinalLinearInterpolator",
    "HowToCombineTransforms": "Compose",
    "ErodeMask": "false",
    "WriteResultImage": "false",
}
_STAGES = (
    {
        "Transform": "AffineTransform",
        "AutomaticScalesEstimation": "true",
        "NumberOfResolutions": "2",
        "MaximumNumberOfIterations": "80",
        "NumberOfSpatialSamples": "1500",
        "MaximumStepLength": "0.7",
    },
    {
        "Transform": "RecursiveBSplineTransform",
        "FinalGridSpacingInPhysicalUnits": "32",
        "NumberOfResolutions": "1",
        "MaximumNumberOfIterations": "120",
        "NumberOfSpatialSamples": "2000",
        "MaximumStepLength": "1",
    },
)


@dataclass(frozen=True, eq=False)
class HeartImage:
    """`known` is where the cube lies within its scan."""

    hu: np.ndarray
    known: np.ndarray


@dataclass(frozen=True, eq=False)
class Warp:
    """A map of points, held as `[3, z, y, x]` displacements on a coarse lattice."""

    displacements_mm: np.ndarray

    def apply(self, points_mm: Array) -> Array:
        indices = to_indices(points_mm).T / _LATTICE_STRIDE
        moves = [
            map_coordinates(part, indices, order=1, mode="nearest")
            for part in self.displacements_mm
        ]
        return np.asarray(points_mm + np.transpose(moves))

    def undo(self, points_mm: Array) -> Array:
        guess = points_mm
        for _ in range(25):
            guess = guess + 0.6 * (points_mm - self.apply(guess))
        return guess


def to_indices(points_mm: Array) -> Array:
    middle: Array = np.floor_divide(SHAPE, 2)
    indices: Array = points_mm / VOXEL_MM + middle
    return indices


def cube_points_mm(stride: int = 1) -> Array:
    """`[z, y, x, 3]`."""
    indices = np.moveaxis(np.indices(SHAPE)[:, ::stride, ::stride, ::stride], 0, -1)
    return np.asarray((indices - np.floor_divide(SHAPE, 2)) * VOXEL_MM)


def heart_image(scan: Scan, match: Match) -> HeartImage:
    """Scaled to the size of the average heart, so that registration starts close."""
    step = VOXEL_MM * match.scale / scan.grid.spacing_mm
    cube = scan.grid.regridded(
        SHAPE, first=match.centre - np.floor_divide(SHAPE, 2) * step, step=step
    )
    inside = [
        (indices >= -0.5) & (indices <= size - 0.5)
        for indices, size in zip(cube.indices_in(scan.grid), scan.hu.shape, strict=True)
    ]
    known = inside[0][:, None, None] & inside[1][:, None] & inside[2]
    box = match.box(scan.hu.shape, (80, 96, 96))
    floor, ceiling = map(int, HU_WINDOW)  # Floats would first convert the whole box.
    hu = average_onto(scan.hu[box].clip(floor, ceiling), scan.grid.cropped(box), cube)
    return HeartImage(hu, known)


def register(fixed: HeartImage, moving: HeartImage) -> Warp:
    """Where each point of `fixed` lies in `moving`."""
    parameters = elastixParameterObject.__New_orig__()
    for stage in _STAGES:
        parameters.AddParameterMap({name: [value] for name, value in (_COMMON | stage).items()})
    near_heart = np.linalg.norm(cube_points_mm() / (66, 80, 80), axis=-1) < 1
    elastix = itkElastixRegistrationMethodIF3IF3.__New_orig__()
    # The images are named so that their buffers outlive the registration.
    images = [_itk_image(image.hu.astype(np.float32), itkPyBufferIF3) for image in (fixed, moving)]
    masks = [
        _itk_image(mask.astype(np.uint8), itkPyBufferIUC3)
        for mask in (fixed.known & near_heart, moving.known)
    ]
    elastix.SetFixedImage(images[0])
    elastix.SetMovingImage(images[1])
    elastix.SetFixedMask(masks[0])
    elastix.SetMovingMask(masks[1])
    elastix.SetParameterObject(parameters)
    # With more threads, sums are taken in another order and the result varies by machine.
    elastix.SetNumberOfThreads(1)
    elastix.Update()
    transform = elastix.GetCombinationTransform()
    lattice_mm = cube_points_mm(_LATTICE_STRIDE)
    moved = [
        tuple(transform.TransformPoint(point))
        for point in lattice_mm[..., ::-1].reshape(-1, 3).tolist()
    ]
    displacements_mm = np.reshape(moved, lattice_mm.shape)[..., ::-1] - lattice_mm
    return Warp(np.moveaxis(displacements_mm, -1, 0).astype(np.float32))


def _itk_image(values: Array, buffer: Any) -> Any:
    # A view keeps its array alive. To make a copy, ITK would first load its filters.
    image = buffer.GetImageViewFromArray(np.ascontiguousarray(values))
    image.SetSpacing([VOXEL_MM] * 3)
    image.SetOrigin(cube_points_mm()[0, 0, 0, ::-1].tolist())
    return image
