"""C integer expressions, as found in array bounds and enums."""

import operator
from collections.abc import Callable, Mapping
from typing import TypeAlias

# A constant, a name, or an operator with its operands. The empty name never has a value.
Expression: TypeAlias = "int | str | tuple[str, tuple[Expression, ...]]"


def _divide(left: int, right: int) -> int:
    """Divides as C does, rounding towards zero."""
    quotient = abs(left) // abs(right)
    return quotient if (left < 0) == (right < 0) else -quotient


OPERATORS: dict[str, Callable[..., int]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": _divide,
    "%": lambda left, right: left - _divide(left, right) * right,
    "<<": lambda left, right: left << min(right, 65),
    ">>": operator.rshift,
    "&": operator.and_,
    "|": operator.or_,
    "^": operator.xor,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "==": operator.eq,
    "!=": operator.ne,
    "&&": lambda left, right: bool(left and right),
    "||": lambda left, right: bool(left or right),
    "unary +": operator.pos,
    "unary -": operator.neg,
    "unary ~": operator.invert,
    "unary !": operator.not_,
}


def evaluate(expression: Expression, values: Mapping[str, int]) -> int | None:
    """The value of an expression, or None if it uses a name that `values` lacks.

    Raises ArithmeticError or ValueError where C leaves the result undefined, as in a division by zero.
    """
    if isinstance(expression, str):
        value = values.get(expression)
        return None if value is None else int(value)
    if isinstance(expression, int):
        return expression
    symbol, operands = expression
    if symbol == "?":
        condition = evaluate(operands[0], values)
        return None if condition is None else evaluate(operands[1 if condition else 2], values)
    numbers = [evaluate(operand, values) for operand in operands]
    if None in numbers:
        return None
    result = int(OPERATORS[symbol](*numbers))
    if result.bit_length() > 64:
        raise OverflowError("it does not fit in 64 bits")
    return result


def names_in(expression: Expression) -> set[str]:
    if isinstance(expression, tuple):
        return {name for operand in expression[1] for name in names_in(operand)}
    return {expression} if isinstance(expression, str) else set()
