"""A GEMM on plain row-major matrices, whose parameters get their roles from their names."""

import re
from collections.abc import Mapping
from dataclasses import replace
from functools import partial

from armsim.calling.prototype import Parameter, Prototype
from armsim.calling.types import Pointer, Scalar
from armsim.errors import ArmsimError
from armsim.workloads.convention import Binding, Convention
from armsim.workloads.inferred.epilogue import (
    arguments,
    bind_epilogue,
    dtype_of,
    element_of,
    epilogue_roles,
    sum_type,
)
from armsim.workloads.problem import Problem, row_stride

DEFAULT_PROTOTYPE = "void f(int M, int N, int K, const {0} *A, const {0} *B, {1} *C)"
C_TYPES = {
    "f32": ("float", "float"),
    "f64": ("double", "double"),
    "f16": ("__fp16", "__fp16"),
    "i8": ("int8_t", "int32_t"),
    "u8": ("uint8_t", "uint32_t"),
}
MAX_STRIDE = 1 << 20
_MATRICES = ("a", "b", "c")
_ALIASES = {"lhs": "a", "rhs": "b"} | dict.fromkeys(("out", "output", "dst", "res", "result"), "c")
STRIDES = ("lda", "ldb", "ldc")
_NUMBERS = ("m", "n", "k", *STRIDES, "alpha", "beta", "mr", "nr")


def roles_of(prototype: Prototype) -> dict[str, Parameter]:
    roles = epilogue_roles(prototype)
    for parameter in prototype.parameters:
        name = re.sub(
            r"^(mat|matrix|p)(?=[abc]$)|(?<=^[abc])ptr$", "", parameter.name.lower().replace("_", "")
        )
        name = _ALIASES.get(name, name)
        is_pointer, is_number = isinstance(parameter.type, Pointer), isinstance(parameter.type, Scalar)
        if (name in _MATRICES and is_pointer) or (name in _NUMBERS and is_number):
            roles.setdefault(name, parameter)
    return roles


def is_gemm(prototype: Prototype) -> bool:
    return {"m", "n", "k", *_MATRICES} <= roles_of(prototype).keys()


def plain_gemm(prototype: Prototype, name: str, dtype: str | None) -> Convention:
    """`dtype` says what untyped pointers hold."""
    roles = roles_of(prototype)
    bind = partial(_bind, prototype, roles)
    return Convention(
        name=name, prototype=prototype.text, workload="gemm", dtype=dtype_of(roles["a"], dtype), bind=bind
    )


def _bind(prototype: Prototype, roles: Mapping[str, Parameter], problem: Problem) -> Binding:
    values: dict[str, object] = dict(problem.shape)
    if problem.tile:
        values |= problem.tile._asdict()
    is_integer = problem.dtype in ("i8", "u8")
    for role, default in (("alpha", 1.5), ("beta", 0.5)):
        if role in roles:
            values[role] = problem.inputs[role] = problem.settings.get(role, 1 if is_integer else default)
    sums = sum_type(problem, roles, element_of(roles["c"]))
    values |= bind_epilogue(problem, roles, "AB", problem.k, sums)
    is_clamped = bool({"min", "max"} & problem.inputs.keys())

    for role in _MATRICES:
        parameter = roles[role]
        matrix = problem.input(role.upper(), dtype=element_of(parameter) or (sums if role == "c" else None))
        transposed = _is_transposed(role, roles)
        # With beta at zero, BLAS lets C hold anything on entry, NaN included.
        output = role == "c" and values.get("beta") == 0
        stored = matrix.T if transposed else matrix
        buffer = _with_stride(problem, role, stored.shape[1]).buffer(
            role.upper(), stored, output=output, strided=f"ld{role}" in roles
        )
        values[role], values[f"ld{role}"] = buffer, row_stride(buffer) // matrix.itemsize
    result = buffer.array.T if transposed else buffer.array

    by_name = {parameter.name: values[role] for role, parameter in roles.items() if role in values}
    added_to = None if "beta" in roles or is_clamped else problem.input("C")
    return Binding([arguments(prototype, by_name, problem)], result, added_to)


def _with_stride(problem: Problem, matrix: str, columns: int) -> Problem:
    """The problem with the row stride that a --set such as lda=100 asks for."""
    stride_name = f"ld{matrix}"
    stride = problem.settings.get(stride_name)
    if stride is None:
        return problem
    if not isinstance(stride, int) or not columns <= stride <= MAX_STRIDE:
        raise ArmsimError(
            f"--set {stride_name}={stride}: give a whole number from the row's length, {columns}, "
            f"to {MAX_STRIDE}"
        )
    return replace(problem, strides={matrix.upper(): stride})


def _is_transposed(role: str, roles: Mapping[str, Parameter]) -> bool:
    """Whether the declared bounds are the other way round, as in B[N][K]."""
    rows, columns = {"a": ("m", "k"), "b": ("k", "n"), "c": ("m", "n")}[role]
    pointer = roles[role].type
    return isinstance(pointer, Pointer) and pointer.bounds == (roles[columns].name, roles[rows].name)
