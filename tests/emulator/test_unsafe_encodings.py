import signal
import subprocess
import sys

import numpy as np

from armsim.emulator.assists.unsafe_encodings import aborts_translator
from armsim.isa.decoder import decode
from armsim.isa.features import EMULATED

FAMAX = 0x0EC21C20

# Translates each word of standard input as a block of its own, without running it.
TRANSLATE = """
import resource, sys, unicorn
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
code = sys.stdin.buffer.read()
uc = unicorn.Uc(unicorn.UC_ARCH_ARM64, unicorn.UC_MODE_ARM)
uc.ctl_set_cpu_model(unicorn.arm64_const.UC_CPU_ARM64_MAX)
uc.mem_map(0, 1 << 24)
uc.mem_write(0, bytes.fromhex("1f2003d5") * 2 + code)
uc.emu_start(0, 4)
for address in range(8, 8 + len(code), 8):
    uc.ctl_request_cache(address)
"""


def translate(words):
    """The exit status of a child process that translates `words`."""
    blocks = np.column_stack([words, np.full(len(words), 0x14000000)]).astype("<u4")
    child = subprocess.run([sys.executable, "-c", TRANSLATE], input=blocks.tobytes(), capture_output=True)
    return child.returncode


def half_precision_opcodes():
    """Every opcode of the two groups that the table covers, and of their neighbours."""
    words = np.arange(1 << 22, dtype=np.uint32) << 10 | 0x20
    return words[words & 0x8F460000 == 0x0E400000]


def test_unicorn_still_needs_the_table():
    assert aborts_translator(np.array([FAMAX], np.uint32)).all()
    assert translate([FAMAX]) == -signal.SIGABRT


def test_unicorn_survives_whatever_passes():
    anywhere = np.random.default_rng(1).integers(0, 1 << 32, 20_000, np.uint32)
    words = np.concatenate([half_precision_opcodes(), anywhere])
    assert translate(words[~aborts_translator(words)]) == 0


def test_no_emulated_instruction_matches():
    words = half_precision_opcodes()
    matches = [found for word in words[aborts_translator(words)].tolist() if (found := decode(word))]
    assert {found.mnemonic for found in matches} == {"famax", "famin", "fscale"}
    assert not any(found.features <= EMULATED for found in matches)


def test_no_words():
    assert aborts_translator(np.array([], np.uint32)).shape == (0,)
