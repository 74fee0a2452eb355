"""What can go wrong. The texts are those of the command."""

from collections.abc import Sequence


class Error(Exception):
    """The base of this package's exceptions."""

    __module__ = "sim"


class ConfigError(Error, ValueError):
    """A config, an argument or an input that cannot be used."""

    __module__ = "sim"


class UnknownField(ConfigError, KeyError):
    """A name that is not among a case's fields."""

    __module__ = "sim"
    # A KeyError would put its message in quotes.
    __str__ = Exception.__str__


class RunError(Error, RuntimeError):
    """Work that was begun and failed. An attribute is None if it is not known.

    Attributes:
        field: The field that went wrong.
        cell: The first cell that did, x first. As an index of the field's array it is `cell[::-1]`.
        step: The step in which it did.
        time: The time of that step.
    """

    __module__ = "sim"

    def __init__(
        self,
        message: str,
        field: str | None = None,
        cell: Sequence[int] | None = None,
        step: int | None = None,
        time: float | None = None,
    ) -> None:
        super().__init__(message)
        self.field = field
        self.cell = tuple(cell) if cell else None
        self.step = step
        self.time = time


class SimWarning(UserWarning):
    """What the command would print as a warning."""

    __module__ = "sim"
