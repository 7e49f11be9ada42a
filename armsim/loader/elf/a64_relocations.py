"""The relocations of AArch64 objects, one row each.

Names and numbers are those of "ELF for the Arm 64-bit Architecture" (aaelf64).
"""

from armsim.loader.a64_patching import JUMP26, A64Relocation, Base, Check, ImmediateField, RelocationTarget

# These mark an instruction for a linker that relaxes it, and change nothing.
MARKERS = {0, 256, 567, 568, 569}

_SYMBOL, _GOT, _GOT_TPREL, _TLSDESC, _TLSGD, *_ = RelocationTarget
_ZERO, _PLACE, _PAGE, _FROM_GOT, _THREAD = Base
_NONE, _SIGNED, _UNSIGNED, _EITHER, _PICK = Check

RELOCATIONS = {
    257: A64Relocation("ABS64", _SYMBOL, _ZERO, ImmediateField.DATA64, 0, 64),
    258: A64Relocation("ABS32", _SYMBOL, _ZERO, ImmediateField.DATA32, 0, 32, _EITHER),
    259: A64Relocation("ABS16", _SYMBOL, _ZERO, ImmediateField.DATA16, 0, 16, _EITHER),
    260: A64Relocation("PREL64", _SYMBOL, _PLACE, ImmediateField.DATA64, 0, 64),
    261: A64Relocation("PREL32", _SYMBOL, _PLACE, ImmediateField.DATA32, 0, 32, _EITHER),
    262: A64Relocation("PREL16", _SYMBOL, _PLACE, ImmediateField.DATA16, 0, 16, _EITHER),
    263: A64Relocation("MOVW_UABS_G0", _SYMBOL, _ZERO, ImmediateField.MOVE, 0, 16, _UNSIGNED),
    264: A64Relocation("MOVW_UABS_G0_NC", _SYMBOL, _ZERO, ImmediateField.MOVE, 0, 16),
    265: A64Relocation("MOVW_UABS_G1", _SYMBOL, _ZERO, ImmediateField.MOVE, 16, 32, _UNSIGNED),
    266: A64Relocation("MOVW_UABS_G1_NC", _SYMBOL, _ZERO, ImmediateField.MOVE, 16, 32),
    267: A64Relocation("MOVW_UABS_G2", _SYMBOL, _ZERO, ImmediateField.MOVE, 32, 48, _UNSIGNED),
    268: A64Relocation("MOVW_UABS_G2_NC", _SYMBOL, _ZERO, ImmediateField.MOVE, 32, 48),
    269: A64Relocation("MOVW_UABS_G3", _SYMBOL, _ZERO, ImmediateField.MOVE, 48, 64),
    270: A64Relocation("MOVW_SABS_G0", _SYMBOL, _ZERO, ImmediateField.MOVE, 0, 16, _PICK),
    271: A64Relocation("MOVW_SABS_G1", _SYMBOL, _ZERO, ImmediateField.MOVE, 16, 32, _PICK),
    272: A64Relocation("MOVW_SABS_G2", _SYMBOL, _ZERO, ImmediateField.MOVE, 32, 48, _PICK),
    273: A64Relocation("LD_PREL_LO19", _SYMBOL, _PLACE, ImmediateField.IMM19, 2, 21, _SIGNED),
    274: A64Relocation("ADR_PREL_LO21", _SYMBOL, _PLACE, ImmediateField.ADR, 0, 21, _SIGNED),
    275: A64Relocation("ADR_PREL_PG_HI21", _SYMBOL, _PAGE, ImmediateField.ADR, 12, 33, _SIGNED),
    276: A64Relocation("ADR_PREL_PG_HI21_NC", _SYMBOL, _PAGE, ImmediateField.ADR, 12, 33),
    277: A64Relocation("ADD_ABS_LO12_NC", _SYMBOL, _ZERO, ImmediateField.IMM12, 0, 12),
    278: A64Relocation("LDST8_ABS_LO12_NC", _SYMBOL, _ZERO, ImmediateField.IMM12, 0, 12),
    279: A64Relocation("TSTBR14", _SYMBOL, _PLACE, ImmediateField.IMM14, 2, 16, _SIGNED),
    280: A64Relocation("CONDBR19", _SYMBOL, _PLACE, ImmediateField.IMM19, 2, 21, _SIGNED),
    282: JUMP26,
    283: A64Relocation("CALL26", _SYMBOL, _PLACE, ImmediateField.BRANCH26, 2, 28, _SIGNED),
    284: A64Relocation("LDST16_ABS_LO12_NC", _SYMBOL, _ZERO, ImmediateField.IMM12, 1, 12),
    285: A64Relocation("LDST32_ABS_LO12_NC", _SYMBOL, _ZERO, ImmediateField.IMM12, 2, 12),
    286: A64Relocation("LDST64_ABS_LO12_NC", _SYMBOL, _ZERO, ImmediateField.IMM12, 3, 12),
    287: A64Relocation("MOVW_PREL_G0", _SYMBOL, _PLACE, ImmediateField.MOVE, 0, 16, _PICK),
    288: A64Relocation("MOVW_PREL_G0_NC", _SYMBOL, _PLACE, ImmediateField.MOVE, 0, 16),
    289: A64Relocation("MOVW_PREL_G1", _SYMBOL, _PLACE, ImmediateField.MOVE, 16, 32, _PICK),
    290: A64Relocation("MOVW_PREL_G1_NC", _SYMBOL, _PLACE, ImmediateField.MOVE, 16, 32),
    291: A64Relocation("MOVW_PREL_G2", _SYMBOL, _PLACE, ImmediateField.MOVE, 32, 48, _PICK),
    292: A64Relocation("MOVW_PREL_G2_NC", _SYMBOL, _PLACE, ImmediateField.MOVE, 32, 48),
    293: A64Relocation("MOVW_PREL_G3", _SYMBOL, _PLACE, ImmediateField.MOVE, 48, 64, _PICK),
    299: A64Relocation("LDST128_ABS_LO12_NC", _SYMBOL, _ZERO, ImmediateField.IMM12, 4, 12),
    309: A64Relocation("GOT_LD_PREL19", _GOT, _PLACE, ImmediateField.IMM19, 2, 21, _SIGNED),
    311: A64Relocation("ADR_GOT_PAGE", _GOT, _PAGE, ImmediateField.ADR, 12, 33, _SIGNED),
    312: A64Relocation("LD64_GOT_LO12_NC", _GOT, _ZERO, ImmediateField.IMM12, 3, 12),
    313: A64Relocation("LD64_GOTPAGE_LO15", _GOT, _FROM_GOT, ImmediateField.IMM12, 3, 15, _UNSIGNED),
    314: A64Relocation("PLT32", _SYMBOL, _PLACE, ImmediateField.DATA32, 0, 32, _SIGNED),
    513: A64Relocation("TLSGD_ADR_PAGE21", _TLSGD, _PAGE, ImmediateField.ADR, 12, 33, _SIGNED),
    514: A64Relocation("TLSGD_ADD_LO12_NC", _TLSGD, _ZERO, ImmediateField.IMM12, 0, 12),
    541: A64Relocation("TLSIE_ADR_GOTTPREL_PAGE21", _GOT_TPREL, _PAGE, ImmediateField.ADR, 12, 33, _SIGNED),
    542: A64Relocation("TLSIE_LD64_GOTTPREL_LO12_NC", _GOT_TPREL, _ZERO, ImmediateField.IMM12, 3, 12),
    543: A64Relocation("TLSIE_LD_GOTTPREL_PREL19", _GOT_TPREL, _PLACE, ImmediateField.IMM19, 2, 21, _SIGNED),
    544: A64Relocation("TLSLE_MOVW_TPREL_G2", _SYMBOL, _THREAD, ImmediateField.MOVE, 32, 48, _PICK),
    545: A64Relocation("TLSLE_MOVW_TPREL_G1", _SYMBOL, _THREAD, ImmediateField.MOVE, 16, 32, _PICK),
    546: A64Relocation("TLSLE_MOVW_TPREL_G1_NC", _SYMBOL, _THREAD, ImmediateField.MOVE, 16, 32),
    547: A64Relocation("TLSLE_MOVW_TPREL_G0", _SYMBOL, _THREAD, ImmediateField.MOVE, 0, 16, _PICK),
    548: A64Relocation("TLSLE_MOVW_TPREL_G0_NC", _SYMBOL, _THREAD, ImmediateField.MOVE, 0, 16),
    549: A64Relocation("TLSLE_ADD_TPREL_HI12", _SYMBOL, _THREAD, ImmediateField.IMM12, 12, 24, _UNSIGNED),
    550: A64Relocation("TLSLE_ADD_TPREL_LO12", _SYMBOL, _THREAD, ImmediateField.IMM12, 0, 12, _UNSIGNED),
    551: A64Relocation("TLSLE_ADD_TPREL_LO12_NC", _SYMBOL, _THREAD, ImmediateField.IMM12, 0, 12),
    553: A64Relocation("TLSLE_LDST8_TPREL_LO12_NC", _SYMBOL, _THREAD, ImmediateField.IMM12, 0, 12),
    555: A64Relocation("TLSLE_LDST16_TPREL_LO12_NC", _SYMBOL, _THREAD, ImmediateField.IMM12, 1, 12),
    557: A64Relocation("TLSLE_LDST32_TPREL_LO12_NC", _SYMBOL, _THREAD, ImmediateField.IMM12, 2, 12),
    559: A64Relocation("TLSLE_LDST64_TPREL_LO12_NC", _SYMBOL, _THREAD, ImmediateField.IMM12, 3, 12),
    560: A64Relocation("TLSDESC_LD_PREL19", _TLSDESC, _PLACE, ImmediateField.IMM19, 2, 21, _SIGNED),
    561: A64Relocation("TLSDESC_ADR_PREL21", _TLSDESC, _PLACE, ImmediateField.ADR, 0, 21, _SIGNED),
    562: A64Relocation("TLSDESC_ADR_PAGE21", _TLSDESC, _PAGE, ImmediateField.ADR, 12, 33, _SIGNED),
    563: A64Relocation("TLSDESC_LD64_LO12", _TLSDESC, _ZERO, ImmediateField.IMM12, 3, 12),
    564: A64Relocation("TLSDESC_ADD_LO12", _TLSDESC, _ZERO, ImmediateField.IMM12, 0, 12),
}
