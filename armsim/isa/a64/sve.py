"""Decodes SVE's data-processing instructions. sve_memory.py decodes its loads and stores."""

import re

from armsim.isa.a64.operands import Kind, Operand, parse_operands
from armsim.isa.instruction import FFR, FLAGS, Instruction, Read, Role
from armsim.isa.name_sets import by_mnemonic, name_set

_COUNTS = re.compile(r"([su]q)?(inc|dec)[bhwdp]|cnt[bhwdp]")
_NO_DESTINATION = name_set("ptest ctermeq ctermne wrffr setffr")
_WRITES_FLAGS = re.compile(
    r"cmp..|while..|cterm..|ptest|pfirst|pnext|(and|bic|eor|nand|nor|orn|orr|mov|not|brk.+|ptrue|rdffr)s"
)
_ACCUMULATES = name_set(
    "mla mls fmla fmls fnmla fnmls fcmla ?dot usdot sudot ?mmla usmmla bfdot bfmmla bfmlalb bfmlalt"
)
_ADDEND_LAST = name_set("mad msb fmad fmsb fnmad fnmsb")
_CLASSES = by_mnemonic(
    {
        "count": "addvl addpl rdvl ctermeq ctermne",
        "predicate.test": "ptest",
        "predicate.first_fault": "setffr wrffr",
        "prefix": "movprfx",
        "alu": "add sub subr neg abs ?abd ?max ?min ?qadd ?qsub and orr eor bic not cnot sel mov fmov dupm "
        "adr cls clz cnt",
        "shift": "asr lsl lsr asrr lslr lsrr ?xtb ?xth ?xtw",
        "shift.divide": "asrd",
        "multiply": "mul ?mulh mla mls mad msb",
        "divide": "?div ?divr",
        "dot": "?dot usdot sudot",
        "dot.matrix": "?mmla usmmla",
        "reduce": "andv orv eorv ?addv ?maxv ?minv",
        "permute": "ext rev revb revh revw rbit tbl trn1 trn2 uzp1 uzp2 zip1 zip2 ?unpklo ?unpkhi",
        "permute.search": "compact splice insr lasta lastb clasta clastb",
        "index": "index",
        "float.add": "fadd fsub fsubr fabd fcadd fabs fneg fmax fmin fmaxnm fminnm",
        "float.multiply": "fmul fmulx fscale ftsmul ftssel fexpa",
        "float.fma": "fmla fmls fnmla fnmls fmad fmsb fnmad fnmsb fcmla frecps frsqrts ftmad bfmlalb bfmlalt",
        "float.dot": "bfdot",
        "float.dot.matrix": "bfmmla",
        "float.compare": "fcmeq fcmne fcmge fcmgt fcmle fcmlt fcmuo facge facgt",
        "float.convert": "fcvt fcvtz? ?cvtf bfcvt bfcvtnt frinta frinti frintm frintn frintp frintx frintz "
        "frecpe frecpx frsqrte",
        "float.divide": "fdiv fdivr fsqrt",
        "float.reduce": "faddv fmaxv fminv fmaxnmv fminnmv",
        "float.reduce.ordered": "fadda",
    }
)


def describe_operation(
    mnemonic: str, text: str, operands: list[Operand], features: frozenset[str]
) -> Instruction:
    reads: list[Read] = []
    writes: list[int] = []
    sources = operands
    if mnemonic not in _NO_DESTINATION:
        destination, *sources = operands
        writes += destination.registers
        reads += _destination_reads(mnemonic, destination, sources)
    if mnemonic == "adr":  # Its sources are written as an address, though it touches no memory.
        sources = parse_operands(sources[0].text.strip("[]"))
    for position, source in enumerate(sources, 1):
        is_addend = mnemonic in _ADDEND_LAST and position == len(sources)
        reads += source.reads(Role.ACCUMULATOR if is_addend else Role.OPERAND)
    if mnemonic.startswith("cterm"):
        reads.append(Read(FLAGS))
    if mnemonic.startswith("rdffr"):
        reads.append(Read(FFR))
    elif mnemonic.endswith("ffr"):
        writes.append(FFR)
    if _WRITES_FLAGS.fullmatch(mnemonic):
        writes.append(FLAGS)
    name = _classify(mnemonic, operands)
    return Instruction(
        mnemonic,
        text,
        reads=tuple(dict.fromkeys(reads)),
        writes=tuple(writes),
        cost_class=name and f"sve.{name}",
        wide=any(operand.kind is Kind.SCALABLE for operand in operands),
        features=features,
    )


def _destination_reads(mnemonic: str, destination: Operand, sources: list[Operand]) -> list[Read]:
    """The read of the destination by an accumulation, an increment, insr, or merging predication (/m)."""
    if mnemonic in _ACCUMULATES:
        return destination.reads(Role.ACCUMULATOR)
    if _COUNTS.fullmatch(mnemonic):
        # An increment reads its destination, but a form such as `sqincw x0, w0` already lists it as a source.
        keeps = not mnemonic.startswith("cnt") and all(each.kind is not Kind.GENERAL for each in sources)
    else:
        keeps = mnemonic == "insr" or any(source.text.endswith("/m") for source in sources)
    return destination.reads() if keeps else []


def _classify(mnemonic: str, operands: list[Operand]) -> str | None:
    """The cost class without its "sve." prefix, or None if none fits."""
    name = _CLASSES.get(mnemonic)
    if mnemonic in _NO_DESTINATION:
        return name
    destination = operands[0]
    if _COUNTS.fullmatch(mnemonic):
        return "alu" if destination.kind is Kind.SCALABLE else "count"
    if mnemonic.startswith("cmp"):
        return "compare"
    if mnemonic.startswith("while"):
        return "predicate.while"
    if destination.kind is Kind.PREDICATE and name != "float.compare":
        if mnemonic.startswith("rdffr"):
            return "predicate.first_fault"
        return "predicate.flags" if _WRITES_FLAGS.fullmatch(mnemonic) else "predicate.logic"
    if name != "count" and destination.kind is Kind.GENERAL:
        return "transfer.to_int"
    if name != "count" and any(operand.kind is Kind.GENERAL for operand in operands):
        return "transfer.duplicate" if mnemonic == "mov" and len(operands) == 2 else "transfer.insert"
    if name in ("multiply", "divide", "dot", "float.divide") and destination.element == 8:
        return f"{name}.64"
    return name
