"""Works out the registers that an A64 data-processing instruction reads and writes.

As a rule the first operand is written and the others are read. The sets here list the exceptions.
"""

from armsim.isa.a64.operands import Kind, Operand
from armsim.isa.instruction import FLAGS, Read, Role
from armsim.isa.name_sets import name_set

_FLAGS_ONLY = name_set("cmp cmn tst ccmp ccmn fcmp fcmpe fccmp fccmpe rmif setf8 setf16 cfinv axflag xaflag")
_WRITES_FLAGS = _FLAGS_ONLY | name_set("adds subs negs ands bics adcs sbcs ngcs fjcvtzs")
_READS_FLAGS = name_set(
    "adc adcs sbc sbcs ngc ngcs ccmp ccmn csel csinc csinv csneg cset csetm cinc cinv cneg "
    "fcsel fccmp fccmpe rmif setf8 setf16 cfinv axflag xaflag"
)
_ADDEND_LAST = name_set("madd msub ?maddl ?msubl fmadd fmsub fnmadd fnmsub")
_READS_DESTINATION = name_set(
    "movk bfi bfxil bfc bsl bit bif sli sri tbx ?sra ?rsra suqadd usqadd ?aba ?abal ?abal2 ?adalp "
    "mla mls ?mlal ?mlal2 ?mlsl ?mlsl2 sqdmlal sqdmlal2 sqdmlsl sqdmlsl2 sqrdmlah sqrdmlsh "
    "?dot usdot sudot ?mmla usmmla fmla fmls fmlal fmlal2 fmlsl fmlsl2 fcmla bfdot bfmmla bfmlalb bfmlalt "
    "aese aesd sha1c sha1m sha1p sha1su0 sha1su1 sha256h sha256h2 sha256su0 sha256su1 "
    "sha512h sha512h2 sha512su0 sha512su1 sm3partw1 sm3partw2 sm3tt1a sm3tt1b sm3tt2a sm3tt2b sm4e "
    "pacia pacib pacda pacdb paciza pacizb pacdza pacdzb "
    "autia autib autda autdb autiza autizb autdza autdzb xpaci xpacd"
)
NARROWING = name_set(
    "xtn ?qxtn sqxtun shrn rshrn ?qshrn ?qrshrn sqshrun sqrshrun "
    "addhn subhn raddhn rsubhn fcvtn fcvtxn bfcvtn"
)
# A form such as xtn2 writes the upper half of its destination.
_KEEPS_LOW_HALF = frozenset(name + "2" for name in NARROWING)


def register_use(mnemonic: str, operands: list[Operand]) -> tuple[list[Read], list[int]]:
    """The reads and the ids of the registers written, both with the flags included. Reads may repeat."""
    reads: list[Read] = []
    writes: list[int] = []
    sources = operands
    if mnemonic not in _FLAGS_ONLY:
        writes += operands[0].registers
        reads += _destination_reads(mnemonic, operands)
        sources = operands[1:]
    for position, source in enumerate(sources):
        if not source.registers:
            continue
        if position and source.lane is not None:
            role = Role.ELEMENT
        elif position == len(sources) - 1:
            role = Role.ACCUMULATOR if mnemonic in _ADDEND_LAST else Role.OPERAND
        else:
            role = Role.SHIFTED if sources[position + 1].kind in (Kind.SHIFT, Kind.EXTEND) else Role.OPERAND
        reads += source.reads(role, _is_narrow(mnemonic, source))
    if mnemonic in _READS_FLAGS:
        reads.append(Read(FLAGS))
    if mnemonic in _WRITES_FLAGS:
        writes.append(FLAGS)
    return reads, writes


def lane_insertion_reads(destination: Operand) -> list[Read]:
    """The read that is implied by writing one lane, since the other lanes keep their values.

    Writing d[1] keeps only the low half of the register, so that read is narrow.
    """
    return destination.reads(Role.ACCUMULATOR, narrow=(destination.element, destination.lane) == (8, 1))


def _destination_reads(mnemonic: str, operands: list[Operand]) -> list[Read]:
    """The read of the destination, if the instruction accumulates into it or keeps a part of it."""
    destination = operands[0]
    if destination.lane is not None:
        return lane_insertion_reads(destination)
    if mnemonic in _KEEPS_LOW_HALF:
        return destination.reads(Role.ACCUMULATOR, narrow=True)
    if mnemonic in _READS_DESTINATION or (mnemonic in ("orr", "bic") and operands[1].kind is Kind.IMMEDIATE):
        return destination.reads(Role.ACCUMULATOR)
    return []


def _is_narrow(mnemonic: str, source: Operand) -> bool:
    """Whether only the low half of `source` is read. For a few mnemonics the operand's text misleads."""
    if mnemonic == "fcmla" and source.lane is not None:  # Its index counts pairs of elements.
        return 2 * source.size * (source.lane + 1) <= 8
    if mnemonic in ("fmlal2", "fmlsl2") and source.lane is None:  # Here .4h means the upper 64 bits.
        return source.lanes == 2
    return source.narrow
