"""The exception for errors that the user can correct."""


class InputError(ValueError):
    """An input or a setting is invalid. The message states the cause and the remedy, and contains no patient details.

    Attributes:
        option: The field of `Inputs` or `Settings` that the remedy refers to, if any. The message describes it in
            words, and each interface appends its own name for it: a flag, a panel field or a manifest column.
    """

    def __init__(self, message: str, option: str | None = None) -> None:
        super().__init__(message)
        self.option = option
