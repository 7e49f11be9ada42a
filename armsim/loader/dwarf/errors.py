"""The error for debug information that cannot be used."""

import struct
from collections.abc import Iterator
from contextlib import contextmanager

from elftools.common.exceptions import DWARFError, ELFError
from elftools.construct import ConstructError

from armsim.errors import ArmsimError

# pyelftools validates little, so damage also surfaces as whatever a wrong offset or a wrong form raises.
_DAMAGE = (
    *(DWARFError, ELFError, ConstructError, struct.error),
    *(LookupError, ArithmeticError, AssertionError, AttributeError, TypeError, ValueError),
    *(NotImplementedError, RecursionError),
)


class DebugInfoError(Exception):
    """Debug information exists, but cannot be used. The message is a sentence that says why."""


@contextmanager
def naming_damage() -> Iterator[None]:
    """Turns the exceptions that damaged DWARF causes inside the `with` block into DebugInfoError."""
    try:
        yield
    except ArmsimError as error:
        raise DebugInfoError(f"Its debug information cannot be read: {error}") from error
    except _DAMAGE as error:
        raise damage_error(error) from error


def damage_error(cause: Exception) -> DebugInfoError:
    detail = f"{type(cause).__name__}: {cause}"[:120]
    return DebugInfoError(f"Its debug information is damaged or in an unknown form ({detail}).")
