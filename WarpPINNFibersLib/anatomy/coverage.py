"""Coverage of a chamber by its labels. Volumes require labels from the base to the apex."""

from dataclasses import dataclass

from ..core.diagnostic_codes import NO_THROUGH_PLANE_MOTION

NO_THROUGH_PLANE_REASON = NO_THROUGH_PLANE_MOTION.template
DECLARED_CUT_REASON = "The ventricle was declared to be cut."


@dataclass(frozen=True)
class LabelCoverage:
    """Evidence that a chamber's labels are truncated. Without evidence, the chamber is assumed complete."""

    base_truncation_reason: str | None = None
    apex_truncation_reason: str | None = None
    """The evidence for truncation at each end as a clause for the user, or None."""
    ends_at_stack_edge: tuple[str, ...] = ()
    """The ends ("base", "apex") at which the chamber reaches the boundary of the stack."""
    has_unlabelled_slices: bool = False
    """Whether the missing part is within the images, so that the user can label it."""
    through_plane: bool = True
    """Whether the slice count and spacing resolve motion along the long axis."""
    declared_whole: bool | None = None
    """The user's declaration, which overrides the evidence; None if there is none."""

    @property
    def reaches_base(self) -> bool:
        """Whether the last labelled slice is treated as the base."""
        return self._is_overridden or not self.base_truncation_reason

    @property
    def reaches_apex(self) -> bool:
        """Whether the wall is closed beyond the first labelled slice."""
        return self._is_overridden or not self.apex_truncation_reason

    @property
    def truncation_message(self) -> str | None:
        """A sentence that names the missing ends and the evidence, or None if no end is missing."""
        end_reasons = (("base", self.base_truncation_reason), ("apex", self.apex_truncation_reason))
        missing_ends = [(end, reason) for end, reason in end_reasons if reason and not self._is_overridden]
        if not missing_ends:
            return None
        names, reasons = (dict.fromkeys(column) for column in zip(*missing_ends, strict=True))
        return f"The labelled slices stop short of the {' and the '.join(names)}: {', and '.join(reasons)}."

    @property
    def missing_volume_reason(self) -> str | None:
        """The reason why volumes are unavailable, or None if they are available."""
        if not self.through_plane:
            return NO_THROUGH_PLANE_REASON
        return DECLARED_CUT_REASON if self.declared_whole is False else self.truncation_message

    @property
    def volume_caveat(self) -> str | None:
        """A limitation of the reported volumes, or None."""
        if self.missing_volume_reason or self.declared_whole or not self.ends_at_stack_edge:
            return None
        end_names = " and the ".join(self.ends_at_stack_edge)
        return (
            f"The ventricle reaches the stack's last slice at the {end_names}, "
            "so any of it beyond the stack is left out."
        )

    @property
    def _is_overridden(self) -> bool:
        return bool(self.declared_whole and self.through_plane)
