"""The registers that a data-processing instruction reads and writes.

Some partial writes do not list the read that they imply, because cores track the parts separately: a write
of an s register, and one of only some flags. The sticky saturation and exception bits are never listed.
"""

from armsim.isa.a32.operands import Kind, Operand
from armsim.isa.instruction import FLAGS, FPCR, Read, Role
from armsim.isa.name_sets import name_set

_BINARY = name_set("add adc sub sbc rsb rsc and orr orn eor bic lsl lsr asr ror mul")
_MAY_SET_FLAGS = _BINARY | name_set("mov mvn rrx mla ?mull ?mlal")
COMPARISONS = name_set("cmp cmn tst teq")
MAY_USE_PC = COMPARISONS | _BINARY - {"mul"} | name_set("mov mvn rrx addw subw")
_SETS_GE = name_set("?add8 ?add16 ?sub8 ?sub16 ?asx ?sax")
_READS_FLAGS = name_set("adc sbc rsc rrx sel vseleq vselge vselgt vselvs")
_LONG_ACCUMULATE = name_set("?mlal umaal smlalbb smlalbt smlaltb smlaltt smlald smlaldx smlsld smlsldx")
_EXCHANGES = name_set("vswp vtrn vzip vuzp")
_TWO_RESULTS = _LONG_ACCUMULATE | _EXCHANGES | name_set("?mull")
_ADDEND_LAST = name_set(
    "mla mls smlabb smlabt smlatb smlatt smlawb smlawt smlad smladx smlsd smlsdx "
    "smmla smmlar smmls smmlsr usada8"
)
_READS_DESTINATION = _LONG_ACCUMULATE | name_set(
    "movt bfi bfc vbsl vbit vbif vsli vsri vtbx vsra vrsra vaba vabal vpadal vins "
    "vmla vmls vnmla vnmls vfma vfms vfnma vfnms vmlal vmlsl vqdmlal vqdmlsl vqrdmlah vqrdmlsh "
    "v?dot vusdot vsudot v?mmla vusmmla vdot vmmla vfmab vfmat vfmal vfmsl vcmla "
    "aese aesd sha1c sha1m sha1p sha1su0 sha1su1 sha256h sha256h2 sha256su0 sha256su1"
)


def split_flag_setting(stem: str) -> tuple[str, bool]:
    """The operation without its `s`, and whether it had one."""
    return (stem[:-1], True) if stem.endswith("s") and stem[:-1] in _MAY_SET_FLAGS else (stem, False)


def register_use(operation: str, types: str, operands: list[Operand]) -> tuple[list[Read], list[int]]:
    """The reads and the ids written. The caller adds the write of the flags that an `s` suffix asks for."""
    count = _result_count(operation, operands)
    results, sources = operands[:count], operands[count:]
    reads: list[Read] = []
    for result in results:
        if role := _destination_role(operation, types, result, sources):
            reads += result.reads(role)
    for position, source in enumerate(sources):
        reads += source.reads(_source_role(operation, sources, position))
    writes = [register for result in results for register in result.registers]
    if operation in _READS_FLAGS or operands[-1].text == "rrx":
        reads.append(Read(FLAGS))
    if operation in COMPARISONS or operation in _SETS_GE:
        writes.append(FLAGS)
    if operation in ("vcmp", "vcmpe", "vjcvt"):
        writes.append(FPCR)  # FPSCR holds the floating-point flags too
    return reads, writes


def _result_count(operation: str, operands: list[Operand]) -> int:
    """How many of the leading operands are written."""
    if operation in COMPARISONS or operation in ("vcmp", "vcmpe"):
        return 0
    if operation == "vmov" and len(operands) > 2:
        return 1 if operands[0].kind is Kind.DOUBLE else 2
    return 2 if operation in _TWO_RESULTS else 1


def _destination_role(operation: str, types: str, result: Operand, sources: list[Operand]) -> Role | None:
    """The role in which a destination is also read, or None if it is only written."""
    if operation in _EXCHANGES or (operation in _BINARY and len(sources) == 1):
        return Role.OPERAND
    keeps_half = operation in ("vcvtb", "vcvtt") and types.startswith(("f16", "bf16"))
    modifies = operation in ("vorr", "vbic") and len(sources) == 1
    if operation in _READS_DESTINATION or result.kind is Kind.LANE or keeps_half or modifies:
        return Role.ACCUMULATOR
    return None


def _source_role(operation: str, sources: list[Operand], position: int) -> Role:
    if position and sources[position].kind is Kind.LANE:
        return Role.ELEMENT
    if position == len(sources) - 1 and operation in _ADDEND_LAST:
        return Role.ACCUMULATOR
    shifted = sources[-1].kind is Kind.SHIFT and position >= len(sources) - 2
    extended = position == 1 and operation[1:4] == "xta"
    return Role.SHIFTED if shifted or extended else Role.OPERAND
