"""The output directory of a tuning: the journal from which it resumes, the table of trials, and the best settings."""

import csv
import io
import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Self

from filelock import FileLock, Timeout

from ..core.atomic_write import translate_os_errors
from ..core.errors import InputError
from ..core.inputs import FilePath
from ..core.output_manifest import OutputManifest
from ..settings import PATH_SETTING_KEYWORDS, Settings

TRIALS_FILE_NAME, SETTINGS_FILE_NAME = "trials.csv", "settings.toml"
_JOURNAL_FILE_NAME, _LOCK_FILE_NAME = "tuning-journal.jsonl", ".tuning.lock"
_OUTPUT_FILES = OutputManifest("tuning", "tuning-files.json")


@dataclass(frozen=True)
class Trial:
    """The scores of one fit, which are None if it diverged."""

    values: dict[str, Any]
    """The settings that were varied."""
    image_match: float | None = None
    """The correlation with the reference frame across the wall, averaged over segments and other frames; 1 is best."""
    volume_change: float | None = None
    """The mean of |J − 1| in the wall, on the frame where it is largest."""
    landmark_median_mm: float | None = None

    def is_within_limit(self, max_volume_change: float) -> bool:
        """Check the constraint on volume change.

        Args:
            max_volume_change: The limit on `volume_change`.

        Returns:
            Whether the fit satisfies the limit. False if it diverged.
        """
        return self.volume_change is not None and self.volume_change <= max_volume_change


@dataclass(frozen=True)
class TuningDirectory:
    """The directory in which a tuning stores its trials."""

    root: Path

    @classmethod
    def from_path(cls, out: FilePath) -> Self:
        """Validate an output directory.

        Args:
            out: The directory, which need not exist.

        Returns:
            The tuning directory.

        Raises:
            InputError: If a file that no tuning wrote would be overwritten.
        """
        return cls(_OUTPUT_FILES.validate_directory(out, [TRIALS_FILE_NAME, SETTINGS_FILE_NAME]))

    @contextmanager
    def resume_trials(self, fingerprint: str) -> Iterator[list[Trial]]:
        """Create and lock the directory for the duration of the context, and read its journal.

        Args:
            fingerprint: A hash of everything that the trials depend on.

        Yields:
            The completed trials.

        Raises:
            InputError: If another process holds the lock, or the journal has another fingerprint.
        """
        with translate_os_errors(f"the output directory {self.root.name}"):
            self.root.mkdir(parents=True, exist_ok=True)
        try:
            with FileLock(self.root / _LOCK_FILE_NAME, timeout=0):
                yield self._read_journal(fingerprint)
        except Timeout:
            raise InputError(
                f"Another tuning is using the output directory {self.root.name}. "
                "Wait for it to finish, or choose another directory."
            ) from None

    def append_trial(self, fingerprint: str, trial: Trial) -> None:
        """Append a trial to the journal.

        Args:
            fingerprint: The value that was passed to `resume_trials`.
            trial: The completed trial.
        """
        with (
            translate_os_errors(_JOURNAL_FILE_NAME),
            (self.root / _JOURNAL_FILE_NAME).open("a", encoding="utf-8") as journal,
        ):
            # The newline comes first, so that a line truncated by a killed process does not corrupt the next.
            journal.write("\n" + json.dumps({"of": fingerprint, **asdict(trial)}))

    def write_results(self, trials: list[Trial], max_volume_change: float, best_settings: Settings | None) -> None:
        """Replace the table of trials and the file of the best settings.

        Args:
            trials: All completed trials; at least one.
            max_volume_change: The limit for the table's `within_limit` column.
            best_settings: The settings to write. None removes the settings file.
        """
        files = {TRIALS_FILE_NAME: _format_csv(trials, max_volume_change)} | (
            {SETTINGS_FILE_NAME: _format_toml(best_settings)} if best_settings else {}
        )
        _OUTPUT_FILES.write_files(self.root, ((name, text.encode()) for name, text in files.items()))

    def _read_journal(self, fingerprint: str) -> list[Trial]:
        path, trials = self.root / _JOURNAL_FILE_NAME, []
        for line in path.read_bytes().splitlines() if path.exists() else ():
            try:
                entry = json.loads(line)
            except ValueError:
                continue
            if entry.pop("of") != fingerprint:
                raise InputError(
                    f"The output directory {self.root.name} contains a tuning of other images, settings or ranges. "
                    "Use the same ones to resume it, or choose another directory."
                )
            trials.append(Trial(**entry))
        return trials


def _format_csv(trials: list[Trial], max_volume_change: float) -> str:
    rows = [
        {
            "trial": trial_number,
            **trial.values,
            **asdict(trial),
            "within_limit": trial.is_within_limit(max_volume_change),
        }
        for trial_number, trial in enumerate(trials, 1)
    ]
    text = io.StringIO()
    writer = csv.DictWriter(text, [name for name in rows[0] if name != "values"], extrasaction="ignore")
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue()


def _format_toml(settings: Settings) -> str:
    """Format the method and the settings that differ from its defaults, except the machine-specific `device`."""
    defaults = Settings.named(settings.method).to_dict() | {"method": None, "device": settings.device}
    changes = {name: value for name, value in settings.to_dict().items() if value != defaults[name]}
    for name, keywords in PATH_SETTING_KEYWORDS.items():
        if name in changes and changes[name] not in keywords:
            changes[name] = str(Path(changes[name]).resolve())
    return "".join(f"{name} = {json.dumps(value, ensure_ascii=False)}\n" for name, value in changes.items())
