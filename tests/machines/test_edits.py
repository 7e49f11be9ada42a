"""What a board or a user's file changes in the machine that it starts from."""

import pytest

import armsim
from armsim.machines.machine import built_in, select_machine
from armsim.machines.validation import validation_of
from tests.support import rules


def write(folder, text, name="mine.toml"):
    (folder / name).write_text(f"format = 1\n{text}\n")
    return folder / name


@pytest.mark.parametrize("body", ["aese v0.16b, v0.16b", "pmull v0.1q, v0.1d, v0.1d", "sha1h s0, s0"])
@pytest.mark.parametrize(("board", "core"), [("rpi3", "cortex-a53"), ("rpi4", "cortex-a72")])
def test_a_pi_has_no_cryptography_but_its_core_may(asm, body, board, core):
    kernel = asm(f"movi v0.16b, #1; {body}", "void f(void)")
    (finding,) = kernel(board=board).findings
    assert finding.rule == "illegal-instruction" and board in finding.message
    assert rules(kernel(core=core)) == rules(kernel(board="rk3399-big")) == []


def test_a_pi_keeps_crc_and_the_narrow_pmull(asm):
    kernel = asm("movi v0.16b, #1; pmull v0.8h, v0.8b, v0.8b; crc32b w0, wzr, wzr", "void f(void)")
    assert rules(kernel(board="rpi4")) == []


def test_lacks_is_inherited_with_the_core_and_checked(tmp_path):
    assert "aes" not in select_machine(board=write(tmp_path, 'extends = "rpi4"')).features
    assert "aes" in select_machine(board=write(tmp_path, 'extends = "rpi4"\ncore = "a76"')).features
    with pytest.raises(armsim.ArmsimError, match="lacks has 'ase'"):
        select_machine(board=write(tmp_path, 'extends = "rpi4"\nlacks = ["ase"]'))


def test_an_edited_figure_is_the_users(tmp_path):
    text = 'extends = "a76"\nl1d.size_bytes = 4096\nl1i.ways = 4\ncosts.mine."float.fma".latency = 40'
    core, parent = select_machine(write(tmp_path, text)).core, select_machine("a76").core
    assert core.l1d.grade == "user"
    assert core.l1d.source == "size_bytes set in mine.toml; the rest as in cortex-a76"
    assert core.l1i == parent.l1i  # restated, and not changed
    edited = {title for title, group in core.cost_sources.items() if group.grade == "user"}
    assert "mine" in edited and len(edited) == 2  # with the table that held the parent's entry


def test_a_users_own_source_is_kept_but_not_passed_on_to_an_edit(tmp_path):
    path = write(tmp_path, 'extends = "rpi5"\nclock = { mhz = 3000, source = "my Pi", grade = "measured" }')
    assert select_machine(board=path).board.clock.source == "my Pi"
    child = write(tmp_path, 'extends = "mine.toml"\nclock.mhz = 1000', "child.toml")
    assert select_machine(board=child).board.clock.grade == "user"


def test_an_edited_copy_is_the_users(tmp_path):
    (tmp_path / "copy.toml").write_text(built_in("board")["rpi4"].read_text().replace("1800", "2000"))
    board = select_machine(board=tmp_path / "copy.toml").board
    assert board.clock.grade == "user" and "sbc-bench" not in board.clock.source
    assert board.l2 == select_machine(board="rpi4").board.l2


def test_only_an_unedited_machine_is_validated(tmp_path):
    assert validation_of(select_machine("a53")) == validation_of(select_machine(board="rpi3")) is not None
    mine = write(tmp_path, 'extends = "rpi3"\nmemory.latency_ns = 1')
    for edit in ({"board": mine}, {"core": "a53", "l2": "64K,4,64"}, {"core": "a53", "prefetch": False}):
        assert validation_of(select_machine(**edit)) is None
    assert select_machine(l1d="4K,2,64").l1d.grade == "user"


@pytest.mark.parametrize(
    ("text", "cpu"),
    [
        ('extends = "cortex-a53"', None),
        ('extends = "cortex-m7"', "cortex-m7"),
        ('extends = "cortex-m4"\ncompiler_cpu = "cortex-m33"', "cortex-m33"),
        ('extends = "cortex-m7"\nfeatures = ["aarch32", "m-profile", "idiv"]', "cortex-m3"),
    ],
)
def test_the_compilers_cpu_does_not_come_from_the_name(tmp_path, text, cpu):
    assert select_machine(write(tmp_path, text, "cortex-m0.toml")).core.compiler_cpu == cpu


@pytest.mark.parametrize("name", ["cortex-m4", "cortex-m7"])
def test_a_file_with_no_compiler_cpu_gets_one_from_its_features(tmp_path, name):
    (tmp_path / "old.toml").write_text(built_in("core")[name].read_text().replace("compiler_cpu", "#"))
    assert select_machine(tmp_path / "old.toml").core.compiler_cpu == name
