"""The left ventricle as defined by one set of labels: the user's, or the segmenter's at end-diastole."""

from dataclasses import dataclass, replace
from typing import Self

from ...core.errors import InputError
from ...core.prepared_study import LabelledStudy
from .base_and_apex import BaseAndApex, find_base_and_apex, split_basal_rim
from .contours import PolarContours, find_contours


@dataclass(frozen=True, eq=False)
class LabelledVentricle:
    """The contours and the axial extent derived from a study's labels."""

    study: LabelledStudy
    contours: PolarContours
    extent: BaseAndApex

    @classmethod
    def from_study(cls, study: LabelledStudy) -> Self:
        """Measure the labels of the reference frame.

        Args:
            study: Study that holds the labels.

        Returns:
            The contours and their extent.

        Raises:
            InputError: If the labels form no ventricle.
        """
        contours, rim_slice_count = split_basal_rim(find_contours(study))
        return cls(study, contours, find_base_and_apex(study, contours, rim_slice_count))

    def select_template(self) -> Self:
        """Select the ventricle that defines the AHA segments.

        The septal direction and the apex barely move during the cycle. Taking them from the segmenter assigns each
        segment to the same tissue, independently of the annotator and of the labelled frame.

        Returns:
            The segmenter's end-diastolic ventricle if it is usable, otherwise this one.
        """
        annotation = self.study.segmenter_end_diastole
        if annotation is None or annotation is self.study.reference or annotation.labels.right_ventricle is None:
            return self
        try:
            template = self.from_study(replace(self.study, reference=annotation))
        except InputError:  # The user's labels are valid, so a segmenter failure must not stop the run.
            return self
        return template if template.contours.plane.normal @ self.contours.plane.normal > 0 else self
