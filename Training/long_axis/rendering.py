"""Rendering of synthetic tissue maps as bright-blood cine images with random contrast."""

import torch
from torch import Tensor

from ..augmentation import blur_images, sample_bernoulli, sample_smooth_field, sample_uniform
from .drawing import Tissue

_INTENSITY_RANGES = {
    Tissue.LUNG: (0, 0.07),
    Tissue.MYOCARDIUM: (0.1, 0.34),
    Tissue.MUSCLE: (0.06, 0.3),
    Tissue.LIVER: (0.12, 0.45),
    Tissue.VISCERA: (0.15, 0.9),
    Tissue.FAT: (0.45, 1.3),
    Tissue.EPICARDIAL_FAT: (0.35, 1.2),
    Tissue.FLUID: (0.6, 1.3),
    Tissue.LV_BLOOD: (0.68, 0.85),
    Tissue.RV_BLOOD: (0.55, 0.9),
    Tissue.LA_BLOOD: (0.66, 0.95),
    Tissue.RA_BLOOD: (0.62, 1),
    Tissue.AORTIC_BLOOD: (0.62, 0.95),
    Tissue.VESSEL_BLOOD: (0.6, 1.1),
    Tissue.VESSEL_WALL: (0.08, 0.45),
    Tissue.SIGNAL_VOID: (0, 0.05),
}


class Renderer:
    """Holds the table of intensities on a device."""

    def __init__(self, device: torch.device) -> None:
        self.low, self.high = torch.tensor([_INTENSITY_RANGES[tissue] for tissue in Tissue], device=device).T

    def render_images(self, tissues: Tensor, muscle_fractions: Tensor) -> Tensor:
        """Render a batch.

        Args:
            tissues: `Tissue` values [n, 1, size, size].
            muscle_fractions: Partial volume of muscle in blood, from 0 to 255, of the same shape.

        Returns:
            Images of the same shape, from 0 to about 1.3.
        """
        table = torch.lerp(self.low, self.high, torch.rand(len(tissues), len(Tissue), device=tissues.device))
        # In most images an atrium is as bright as its ventricle, so that no edge marks the valve plane.
        uniformity = sample_bernoulli(table, 0.8).view(-1, 1)
        for tissue, source in (
            (Tissue.LA_BLOOD, Tissue.LV_BLOOD),
            (Tissue.AORTIC_BLOOD, Tissue.LV_BLOOD),
            (Tissue.RA_BLOOD, Tissue.RV_BLOOD),
        ):
            table[:, tissue] = table[:, tissue].lerp(table[:, source], uniformity[:, 0])
        images = table.gather(1, tissues.flatten(1).long()).view(tissues.shape)
        is_blood = (tissues >= Tissue.LV_BLOOD) & (tissues <= Tissue.VESSEL_BLOOD)
        blood = is_blood.float()
        smoothed = _blur_widely(torch.cat([images * blood, blood], 1))
        images = torch.where(is_blood, smoothed[:, :1] / smoothed[:, 1:].clamp(min=1e-3), images)

        fine_texture = sample_smooth_field(images, 96) + sample_smooth_field(images, 48)
        flow = sample_smooth_field(images, 14) * sample_uniform(images, 0, 0.13)
        flow += fine_texture * sample_uniform(images, 0, 0.035) * (1 + sample_smooth_field(images, 8)).abs()
        texture = sample_smooth_field(images, 20) * sample_uniform(images, 0, 0.16)
        texture += fine_texture * sample_uniform(images, 0, 0.09)
        images = images * torch.where(is_blood, flow, texture).exp()
        muscle = muscle_fractions / 255
        muscle = muscle.lerp(blur_images(blur_images(muscle)), sample_uniform(images, 0, 1))
        muscle = (muscle * (1 + 0.2 * fine_texture)).clamp(0, 1) * blood
        images = images.lerp(table[:, Tissue.MYOCARDIUM, None, None, None], muscle)

        # Fat and water are partly out of phase, so they cancel in a pixel that holds both: the India ink artifact.
        is_fat = (tissues == Tissue.FAT) | (tissues == Tissue.EPICARDIAL_FAT)
        signals = blur_images(torch.cat([images * ~is_fat, images * is_fat], 1))
        signals = signals.lerp(blur_images(signals), sample_uniform(images, 0, 1))
        through_plane = (sample_smooth_field(images, 7) * 0.5 + sample_uniform(images, -0.5, 0.4)).clamp(0, 1)
        water, fat = signals.lerp(_blur_widely(signals), through_plane).chunk(2, 1)
        phase_cosine = sample_uniform(images, -1.8, 0.8).clamp(min=-1)
        return (water.square() + fat.square() + 2 * phase_cosine * water * fat).clamp(min=0).sqrt()


def _blur_widely(images: Tensor) -> Tensor:
    """Blur with a standard deviation of about 2 pixels."""
    coarse = blur_images(torch.nn.functional.avg_pool2d(images, 2))
    return torch.nn.functional.interpolate(coarse, scale_factor=2.0, mode="bilinear")
