"""What the user says must hold of a kernel's dimensions, such as `n % 32 == 0` or `lda >= n`."""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from armsim.calling.expressions import Expression, evaluate, names_in
from armsim.calling.prototype import parse_prototype
from armsim.calling.types import Pointer
from armsim.errors import ArmsimError
from armsim.shapes import Shape

LONGEST_SEARCH = 1024  # how far a size is moved in order to meet a requirement


class Requirement(NamedTuple):
    text: str
    expression: Expression  # over the names of dimensions and of --set, in lower case

    @property
    def names(self) -> set[str]:
        return names_in(self.expression)

    def holds(self, values: Mapping[str, float]) -> bool:
        """It holds for the time being if it names a size that has no value yet."""
        if not self.names <= values.keys():
            return True
        try:
            return bool(evaluate(self.expression, {name: int(values[name]) for name in self.names}))
        except (ArithmeticError, ValueError):  # C leaves it undefined, as for n % 0.
            return False


def parse_requirement(text: str) -> Requirement:
    # An array's bound is where the parser of prototypes reads an expression.
    try:
        (parameter,) = parse_prototype(f"void f(char x[{text.lower()}])").parameters
    except (ArmsimError, ValueError):
        parameter = None
    extents = parameter.type.extents if parameter and isinstance(parameter.type, Pointer) else ()
    if len(extents) != 1 or "" in names_in(extents[0]):
        raise ArmsimError(
            f"--require {text!r} is not a C expression on sizes: write one such as 'n % 32 == 0'"
        )
    return Requirement(text.strip(), extents[0])


def nearest_allowed(
    requirements: Sequence[Requirement], shape: Shape, settings: Mapping[str, float], fixed: Collection[str]
) -> Shape | None:
    """The nearest shape that meets the requirements, with the `fixed` dimensions as they are.

    Each unmet requirement is met by moving one dimension: up if that will do, and otherwise down.
    """
    moves = [*range(1, LONGEST_SEARCH), *range(-1, -LONGEST_SEARCH, -1)]

    def unmet(sizes: Shape) -> list[Requirement]:
        return [each for each in requirements if not each.holds({**settings, **sizes})]

    while broken := unmet(shape):
        free = sorted(broken[0].names & shape.keys() - set(fixed))
        moved = ({**shape, name: shape[name] + by} for by in moves for name in free if shape[name] + by > 0)
        # A move must not break a requirement that held, so each leaves fewer to meet.
        found = next((each for each in moved if set(unmet(each)) <= set(broken[1:])), None)
        if found is None:
            return None
        shape = found
    return shape
