"""Failing a test without showing armsim's own frames."""

import traceback
from collections.abc import Callable
from pathlib import Path
from typing import NoReturn, ParamSpec, TypeVar

import pytest

from armsim.errors import ArmsimError
from armsim.findings.finding import short_path

__tracebackhide__ = True
_P = ParamSpec("_P")
_T = TypeVar("_T")


def fail(*paragraphs: object) -> NoReturn:
    """Fail with only these paragraphs, and the line of the test that led here."""
    package = Path(__file__).parent.parent
    frames = reversed(traceback.extract_stack())
    caller = next(frame for frame in frames if not Path(frame.filename).is_relative_to(package))
    place = f"{short_path(caller.filename)}:{caller.lineno}: {caller.line}"
    pytest.fail("\n\n".join(map(str, (*paragraphs, place))), pytrace=False)


def plainly(function: Callable[_P, _T], /, *arguments: _P.args, **options: _P.kwargs) -> _T:
    """Call into armsim. Bad input still raises, but its traceback ends in the test."""
    try:
        return function(*arguments, **options)
    except ArmsimError as error:
        raise error.with_traceback(None) from None
