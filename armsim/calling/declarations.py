"""Parses C declarations with pycparser, and works out the types and struct layouts that they define."""

import re
from dataclasses import dataclass, replace
from typing import Any

from pycparser import c_ast, c_generator, c_parser

from armsim.calling import header
from armsim.calling.aapcs64 import is_non_trivial
from armsim.calling.expressions import OPERATORS, Expression, evaluate
from armsim.calling.platforms import Platform
from armsim.calling.types import (
    Array,
    Code,
    CType,
    Field,
    Pointer,
    Scalable,
    Scalar,
    Struct,
    Vector,
    keyword_type,
    named_types,
    round_up,
)
from armsim.errors import ArmsimError, did_you_mean

MAX_STRUCT_SIZE = 1 << 24
MAX_MEMBERS = 1 << 16
_EXAMPLE = "write it like 'void f(int n, const float *x, float *y)'"


@dataclass(frozen=True)
class _Declared:
    """A type as it is written, before its use decides whether an array decays to a pointer.

    `base` is None for void, and `dimensions` holds pycparser's nodes for the array bounds, outermost first.
    """

    base: CType | Code | None
    const: bool = False
    dimensions: tuple[Any, ...] = ()


def read_function(
    text: str, platform: Platform, vector_bytes: int
) -> tuple[str, CType | None, list[tuple[str | None, CType]]]:
    """The name, result and parameters of the one function that `text` declares."""
    source, type_names = header.plain_c(text, named_types(platform))
    # C can be parsed only if it is known which names are types. These dummy typedefs tell pycparser, and are
    # cut from its result.
    preamble = "".join(f"typedef int {name};" for name in type_names)
    try:
        nodes = c_parser.CParser().parse(preamble + source).ext[len(type_names) :]
    except (c_parser.ParseError, AssertionError, AttributeError, ValueError) as error:
        # pycparser trips over its own assumptions on some malformed input.
        detail = re.sub(r"^[\s:\d?]*", "", str(error)).replace("before: ", "unexpected ")
        reason = f" ({detail})" if isinstance(error, c_parser.ParseError) else ""
        raise ArmsimError(f"the prototype is not valid C{reason}: {_EXAMPLE}") from None
    scope = _Scope(platform, vector_bytes)
    functions = [node for node in nodes if scope.declare(node)]
    if not functions:
        raise ArmsimError(f"the prototype declares no function: {_EXAMPLE}")
    if len(functions) > 1:
        names = ", ".join(node.name for node in functions[:4])
        raise ArmsimError(f"the prototype declares several functions ({names}): keep one")
    name, function = functions[0].name, functions[0].type
    returned = scope.resolve(function.type)
    result = None if returned.base is None else scope.by_value(returned, "the result")
    return name, result, scope.parameters(name, function.args.params if function.args else [])


class _Scope:
    """The typedefs, structs, enums and enumerators that a prototype has declared so far.

    `declare` is given the top-level declarations in order. A type name that was never declared is taken for
    an opaque struct, so that a pointer to a library's own type needs no definition.
    """

    def __init__(self, platform: Platform, vector_bytes: int) -> None:
        self.platform = platform
        self.named = named_types(platform, vector_bytes)
        self.typedefs: dict[str, _Declared] = {}
        self.structs: dict[str, Struct] = {}
        self.enums: dict[str, Scalar] = {}
        self.constants: dict[str, int] = {}
        # This is keyed by node, since the declarators in `struct s {...} a, b` share one definition.
        self.defined: dict[Any, CType] = {}
        # For each struct, its depth of nesting and its number of members at all depths. Both are limited.
        self.extent: dict[Struct, tuple[int, int]] = {}

    def declare(self, node: Any) -> bool:
        """Records a top-level declaration, and returns whether it declares a function."""
        if isinstance(node, c_ast.Typedef):
            self.typedefs[node.name] = declared = self.resolve(node.type)
            if isinstance(declared.base, Struct) and declared.base.name in ("struct", "union"):
                declared.base.name = node.name
        elif isinstance(node, c_ast.Decl):
            if isinstance(node.type, c_ast.FuncDecl):
                return True
            if node.name == header.VECTOR_SIZE:
                self._vectorize_last_typedef(self._constant(node.type.dim))
            else:
                self.resolve(node.type)
        return False

    def parameters(self, function: str, nodes: list[Any]) -> list[tuple[str | None, CType]]:
        parameters: list[tuple[str | None, CType]] = []
        for index, node in enumerate(nodes):
            if isinstance(node, c_ast.EllipsisParam):
                raise ArmsimError(
                    f"{function} is variadic, which armsim cannot call: wrap it in a function with "
                    "fixed parameters"
                )
            if isinstance(node, c_ast.ID):
                raise ArmsimError(f"parameter {node.name} of {function} has no known type: {_EXAMPLE}")
            declared = self.resolve(node.type)
            if declared.dimensions or isinstance(declared.base, Code):
                parameters.append(
                    (node.name, self._pointer(declared.base, declared.const, declared.dimensions))
                )
            elif declared.base is not None or node.name or len(nodes) > 1:
                parameters.append((node.name, self.by_value(declared, f"parameter {node.name or index + 1}")))
        return parameters

    def by_value(self, declared: _Declared, what: str) -> CType:
        """The type of a parameter, field or result, which must be complete. `what` names it in messages."""
        ctype = declared.base
        if ctype is None or isinstance(ctype, Code):
            raise ArmsimError(f"{what} cannot have the type {'function' if ctype else 'void'}: use a pointer")
        if isinstance(ctype, Struct) and not ctype.fields:
            hint = did_you_mean(ctype.name, [*self.named, "float", "double", "int"])
            raise ArmsimError(
                f"{what} has the unknown type {ctype.name}: put its definition before the prototype.{hint}"
            )
        for dimension in reversed(declared.dimensions):
            ctype = Array(ctype, 0 if dimension is None else self._constant(dimension, minimum=0))
        return ctype

    def resolve(self, node: Any) -> _Declared:
        """The type that one of pycparser's nodes describes.

        Any struct or enum that it defines is recorded.
        """
        if isinstance(node, c_ast.TypeDecl | c_ast.Typename):
            inner = self.resolve(node.type)
            is_const = isinstance(node, c_ast.TypeDecl) and "const" in (node.quals or ())
            return replace(inner, const=inner.const or is_const)
        if isinstance(node, c_ast.PtrDecl):
            inner = self.resolve(node.type)
            dimensions = (None, *inner.dimensions) if inner.dimensions else ()
            return _Declared(self._pointer(inner.base, inner.const, dimensions), "const" in node.quals)
        if isinstance(node, c_ast.ArrayDecl):
            inner = self.resolve(node.type)
            _check_depth(len(inner.dimensions) + 1)
            return replace(inner, dimensions=(node.dim, *inner.dimensions))
        if isinstance(node, c_ast.FuncDecl):
            return _Declared(Code())
        if isinstance(node, c_ast.IdentifierType):
            return self._named(node.names)
        if node not in self.defined:
            self.defined[node] = self._enum(node) if isinstance(node, c_ast.Enum) else self._struct(node)
        return _Declared(self.defined[node])

    def _named(self, words: list[str]) -> _Declared:
        name = " ".join(words)
        if name == "void":
            return _Declared(None)
        if name in self.typedefs:
            return self.typedefs[name]
        known = self.named.get(name) or keyword_type(words, self.platform)
        if known is None and len(words) > 1:
            raise ArmsimError(f"'{name}' in the prototype is not a C type: {_EXAMPLE}")
        # C++ lets a tag stand alone. Any other name is opaque.
        return _Declared(known or self.enums.get(name) or self.structs.setdefault(name, Struct(name)))

    def _pointer(self, target: CType | Code | None, const: bool, dimensions: tuple[Any, ...]) -> Pointer:
        depth, inner = 1, target
        while isinstance(inner, Pointer):
            depth, inner = depth + 1, inner.target
        _check_depth(depth)
        if dimensions == (None,):
            dimensions = ()
        generator = c_generator.CGenerator()
        bounds = tuple("" if node is None else generator.visit(node) for node in dimensions)
        extents = tuple(map(self._expression, dimensions))
        return Pointer(target, const, bounds, extents, self.platform.pointer_bytes)

    def _enum(self, node: Any) -> Scalar:
        name = f"enum {node.name or ''}".strip()
        if node.values is None:
            return self.enums.get(node.name) or Scalar(name, "signed", 4)
        values = [-1]
        for member in node.values.enumerators:
            values.append(values[-1] + 1 if member.value is None else self._constant(member.value))
            self.constants[member.name] = values[-1]
        low, high = min(values[1:]), max(values[1:])
        sizes = (1, 2, 4) if self.platform.short_enums else (4,)
        size = next((n for n in sizes if low >= -(1 << 8 * n - 1) and high < 1 << 8 * n - (low < 0)), 8)
        self.enums[node.name] = Scalar(name, "unsigned" if high >> (8 * size - 1) > 0 else "signed", size)
        return self.enums[node.name]

    def _struct(self, node: Any) -> Struct:
        is_union = isinstance(node, c_ast.Union)
        name = f"{'union' if is_union else 'struct'} {node.name or ''}".strip()
        struct = self.structs.setdefault(node.name, Struct(name)) if node.name else Struct(name)
        if node.decls is not None:
            if struct.fields:
                raise ArmsimError(f"the prototype defines {name} twice: keep one definition")
            struct.is_union = is_union
            self._define(struct, [member for member in node.decls if isinstance(member, c_ast.Decl)])
        return struct

    def _define(self, struct: Struct, nodes: list[Any]) -> None:
        """Lays out a struct's members. Its attributes arrive among them as the marker fields of header.py."""
        packed = any(node.name == header.PACKED for node in nodes)
        fields: list[Field] = []
        members: list[Field] = []
        for node in nodes:
            if node.name == header.ALIGNED:
                struct.align = max(struct.align, self._constant(node.type.dim, minimum=1))
            struct.non_trivial |= node.name == header.NON_TRIVIAL
            if node.name in (header.PACKED, header.ALIGNED, header.NON_TRIVIAL):
                continue
            if node.bitsize is not None:
                raise ArmsimError(
                    f"{struct.name} has bit-fields: declare the integer that holds them instead"
                )
            ctype = self.by_value(self.resolve(node.type), f"field {node.name} of {struct.name}")
            if isinstance(ctype, Scalable):
                raise ArmsimError(f"{struct.name} cannot hold {ctype.name}, which has no size: use an array")
            align = max([1 if packed else ctype.align, *map(self._alignas, node.align or ())])
            field = Field(node.name or "", ctype, 0 if struct.is_union else round_up(struct.size, align))
            if node.name:
                members.append(field)
            elif isinstance(ctype, Struct):
                members += [replace(inner, offset=field.offset + inner.offset) for inner in ctype.members]
            else:
                continue
            fields.append(field)
            struct.non_trivial |= is_non_trivial(ctype)
            struct.size = max(struct.size, field.offset + ctype.size)
            struct.natural_align = max(struct.natural_align, align)
        struct.align = max(struct.align, struct.natural_align)
        struct.size = round_up(struct.size, struct.align)
        self._check_extent(struct, fields)
        if struct.size:
            struct.fields, struct.members = tuple(fields), tuple(members)

    def _check_extent(self, struct: Struct, fields: list[Field]) -> None:
        depth = count = 0
        for field in fields:
            ctype, levels, copies = field.type, 1, 1
            while isinstance(ctype, Array):
                copies *= 1 if isinstance(ctype.element, Scalar) else max(ctype.length, 1)
                ctype, levels = ctype.element, levels + 1
            inner_depth, inner_count = self.extent.get(ctype, (1, 1)) if isinstance(ctype, Struct) else (0, 1)
            depth, count = max(depth, levels + inner_depth), count + copies * inner_count
        _check_depth(depth)
        if struct.size > MAX_STRUCT_SIZE or count > MAX_MEMBERS:
            raise ArmsimError(
                f"{struct.name} is over {MAX_STRUCT_SIZE >> 20} MiB or {MAX_MEMBERS} members: "
                "leave it undefined and pass its bytes as an array"
            )
        self.extent[struct] = depth, count

    def _alignas(self, node: Any) -> int:
        if isinstance(node.alignment, c_ast.Typename):
            return self.by_value(self.resolve(node.alignment), "the operand of _Alignas").align
        return self._constant(node.alignment, minimum=0)

    def _vectorize_last_typedef(self, size: int) -> None:
        name, declared = next(reversed(self.typedefs.items()), ("", _Declared(None)))
        if not isinstance(declared.base, Scalar) or declared.base.size > 8 or size not in (8, 16, 32, 64):
            raise ArmsimError("vector_size must be 8, 16, 32 or 64, and be on the typedef of a number type")
        vector = Vector(name, declared.base, (size // declared.base.size,), 2 * self.platform.pointer_bytes)
        self.typedefs[name] = replace(declared, base=vector)

    def _constant(self, node: Any, minimum: int = -(1 << 63)) -> int:
        try:
            value = evaluate(self._expression(node), {})
        except (ArithmeticError, ValueError):
            value = None
        if value is None or value < minimum:
            text = c_generator.CGenerator().visit(node)
            raise ArmsimError(f"'{text}' in the prototype is not a usable constant: write a number there")
        return value

    def _expression(self, node: Any, depth: int = 0) -> Expression:
        """Converts a node to an Expression. Anything that armsim cannot evaluate becomes the empty name."""
        _check_depth(depth)
        if isinstance(node, c_ast.ID):
            return self.constants.get(node.name, str(node.name))
        if isinstance(node, c_ast.Constant) and re.fullmatch(
            r"(0[xX][\da-fA-F]{1,22}|\d{1,22})[uUlL]*", node.value
        ):
            digits = node.value.rstrip("uUlL")
            return int(digits, 8 if re.fullmatch(r"0[0-7]+", digits) else 0)
        if isinstance(node, c_ast.Cast):
            return self._expression(node.expr, depth + 1)
        if isinstance(node, c_ast.TernaryOp):
            symbol, operands = "?", [node.cond, node.iftrue, node.iffalse]
        elif isinstance(node, c_ast.BinaryOp):
            symbol, operands = node.op, [node.left, node.right]
        elif not isinstance(node, c_ast.UnaryOp):
            return ""
        elif node.op == "sizeof" and isinstance(node.expr, c_ast.Typename):
            return self.by_value(self.resolve(node.expr), "the operand of sizeof").size
        else:
            symbol, operands = f"unary {node.op}", [node.expr]
        if symbol != "?" and symbol not in OPERATORS:
            return ""
        return symbol, tuple(self._expression(operand, depth + 1) for operand in operands)


def _check_depth(depth: int) -> None:
    if depth > header.MAX_NESTING:
        raise ArmsimError(f"the prototype nests over {header.MAX_NESTING} levels deep: simplify it")
