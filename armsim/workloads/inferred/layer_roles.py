"""What each parameter of a plain convolution, pooling, activation or softmax kernel is for."""

from dataclasses import dataclass

from armsim.calling.prototype import Parameter, Prototype
from armsim.calling.types import Pointer, Scalar
from armsim.workloads.dimensions import dimensions_of, role_in
from armsim.workloads.inferred.epilogue import epilogue_roles
from armsim.workloads.problem import Workload

_SCRATCH = "(scratch|work|workspace|ws|tmp|temp|buf|buffer|cols?|columns|im2col|patches|indirection)"
_POINTERS = {
    "p?(x|i|in|inp|input|src|source|im|img|image|ifm|ifmap|logits)s?(data|ptr|buf)?|datain": "X",
    "p?(w|f|k|wt|wgt|weight|filt|filter|ker|kern|kernel|coeff)s?(data|ptr|buf)?": "F",
    "p?(y|o|out|output|dst|dest|res|result|ofm|ofmap|prob)s?(data|ptr|buf)?|dataout": "Y",
    f"{_SCRATCH}(buf|buffer|data|ptr)?": "scratch",
}
_OTHERS = {
    f"{_SCRATCH}(size|bytes)": "scratch_bytes",
    "(count)?includepad(ding)?": "count_padding",
    "groups?": "groups",
    "(depth|channel)multiplier": "one",
}
_WINDOW = "int r, int s, int stride, int pad"
_POOL = f"int n, int h, int w, int c, {_WINDOW}, const {{0}} *input, {{0}} *output"
_FILTERED = f"{_WINDOW}, const {{0}} *input, const {{0}} *weights, const {{1}} *bias, {{1}} *output"
_DEFAULTS = {
    "conv2d": f"int n, int h, int w, int c, int k, {_FILTERED}",
    "depthwise": f"int n, int h, int w, int c, {_FILTERED}",
    "maxpool": _POOL,
    "avgpool": _POOL,
    "softmax": "int rows, int n, const {0} *input, {0} *output",
    "clamp": "int n, const {0} *input, {0} *output, {0} min, {0} max",
}


@dataclass(frozen=True)
class LayerRoles:
    """A prototype whose parameters have been matched, by their names, to a layer's tensors and dimensions."""

    prototype: Prototype
    workload: Workload
    operands: dict[str, Parameter]  # X, F, Y, scratch, and those that finish the sums
    dimensions: dict[str, list[str]]  # by the parameter's name

    @property
    def unknown(self) -> list[Parameter]:
        known = {each.name for each in self.operands.values()} | self.dimensions.keys()
        return [each for each in self.prototype.parameters if each.name not in known]

    @property
    def has_tensors(self) -> bool:
        return {"X", "Y", *("F" if is_filtered(self.workload) else "")} <= self.operands.keys()


def default_prototype(workload: Workload) -> str:
    """With {0} for the type of the elements, and {1} for that of their sums."""
    return f"void f({_DEFAULTS.get(workload.name, 'int n, const {0} *input, {0} *output')})"


def is_filtered(workload: Workload) -> bool:
    return "F" in workload.tensors(workload.default_shape(None))


def layer_roles(prototype: Prototype, workload: Workload) -> LayerRoles:
    pointers = [each for each in prototype.parameters if isinstance(each.type, Pointer)]
    numbers = [each for each in prototype.parameters if isinstance(each.type, Scalar)]
    integers = [each.name for each in numbers if isinstance(each.type, Scalar) and each.type.is_integer]
    dimensions = dimensions_of(workload, integers)
    taken = {role for roles in dimensions.values() for role in roles}
    if workload.layout and not {"h", "w", "oh", "ow"} & taken:  # as in conv(N, K) or pool(size)
        for name in [name for name in dimensions if name.lower() in ("n", "size")][:1]:
            dimensions[name] = ["h", "w"]

    filtered = is_filtered(workload)
    operands = {
        role: each
        for role, each in epilogue_roles(prototype).items()
        if each.name not in dimensions and (filtered or role in ("min", "max"))
    }
    for table, parameters in ((_POINTERS, pointers), (_OTHERS, numbers)):
        for each in parameters:
            if (role := role_in(table, each.name)) and (filtered or role != "F"):
                operands.setdefault(role, each)
    # Pointers with other names are taken in the usual order.
    rest = [each for each in pointers if each not in operands.values()]
    written = [each for each in rest if isinstance(each.type, Pointer) and not each.type.const]
    if "Y" not in operands and written:
        operands["Y"] = written[-1]
        rest.remove(written[-1])
    wanted = [role for role in (("X", "F", "bias") if filtered else ("X",)) if role not in operands]
    operands |= dict(zip(wanted, rest, strict=False))
    if len(pointers) == 1 and not workload.layout:  # in place
        operands |= dict.fromkeys("XY", pointers[0])
    return LayerRoles(prototype, workload, operands, dimensions)
