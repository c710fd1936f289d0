"""The one error that bad input raises, and checks shared by every layer."""

import math
from numbers import Integral, Real


class InputError(ValueError):
    """Data, a model or a setting that cannot be used. The message names the cause."""

    def __init__(self, message: str) -> None:
        super().__init__(printable(message))


class OutOfMemoryError(InputError):
    """A device ran out of memory during a job that was estimated to fit."""


def whole_number(value: object, what: str, minimum: int = 1) -> int:
    """Return `value` as an int, or say that `what` must be one."""
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < minimum:
        raise InputError(f"{what} must be a whole number of at least {minimum}, not {value!r}")
    return int(value)


def positive_number(value: object, what: str) -> float:
    """Return `value` as a float, or say that `what` must be positive."""
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 < float(value) < math.inf:
        raise InputError(f"{what} must be a positive, finite number, not {value!r}")
    return float(value)


def printable(text: str) -> str:
    """Users' text must not steer a terminal or break a drawing."""
    return "".join(c if c.isprintable() or c == "\u3000" else repr(c)[1:-1] for c in text)
