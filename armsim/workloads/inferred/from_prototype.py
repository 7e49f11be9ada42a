"""Any function whose prototype gives the bounds of its arrays. There is no reference for its result."""

import math
import re
from functools import partial
from typing import Any

import numpy as np

from armsim.calling.prototype import Parameter, Prototype, array_shape
from armsim.calling.regions import check_total
from armsim.calling.types import Pointer, Scalar
from armsim.errors import ArmsimError
from armsim.workloads.convention import Binding, Convention
from armsim.workloads.problem import Problem


def from_prototype(prototype: Prototype, name: str) -> Convention:
    return Convention(name=name, prototype=prototype.text, bind=partial(_bind, prototype))


def extents_of(prototype: Prototype) -> list[str]:
    """The integer parameters that appear in the bounds of its arrays, in lower case."""
    bounds = " ".join(" ".join(p.type.bounds) for p in prototype.parameters if isinstance(p.type, Pointer))
    return [p.name.lower() for p in prototype.parameters if p.name in re.findall(r"\w+", bounds)]


def _bind(prototype: Prototype, problem: Problem) -> Binding:
    given = {**(problem.tile._asdict() if problem.tile else {}), **problem.settings, **problem.shape}
    numbers = {p.name: given[p.name.lower()] for p in prototype.parameters if p.name.lower() in given}
    missing = [p.name for p in prototype.parameters if isinstance(p.type, Scalar) and p.name not in numbers]
    if missing:
        options = " ".join(f"--set {name}=VALUE" for name in missing)
        raise ArmsimError(f"the call needs a value for {', '.join(missing)}: add {options}")
    bounds = {name: value for name, value in (given | numbers).items() if isinstance(value, int)}
    arrays = {p.name: _array_type(p, bounds) for p in prototype.parameters if p.name not in numbers}
    check_total(sum(math.prod(shape) * dtype.itemsize for shape, dtype in arrays.values()))
    values = numbers | {name: problem.buffer(name, problem.input(name, *arrays[name])) for name in arrays}
    return Binding([[values[p.name] for p in prototype.parameters]])


def _array_type(parameter: Parameter, bounds: dict[str, int]) -> tuple[tuple[int, ...], np.dtype[Any]]:
    pointer, name = parameter.type, parameter.name
    if not isinstance(pointer, Pointer) or pointer.element_dtype is None:
        raise ArmsimError(f"armsim cannot make a {pointer.name} for {name}: describe the call with --spec")
    shape = array_shape(parameter, bounds)
    if shape is None:
        raise ArmsimError(
            f"the size of {name} is unknown: declare it in --proto with bounds, as in {name}[n]"
        )
    return shape, pointer.element_dtype
