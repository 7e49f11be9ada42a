"""Sources in any encoding open, and a bundle of the inputs stands in for the files."""

import pickle

import pytest

from armsim.errors import ArmsimError
from armsim.files import read_text
from armsim.loader.bundle import InputBundle
from armsim.loader.inputs import open_inputs
from armsim.loader.library import open_library


@pytest.mark.parametrize(
    ("data", "text"),
    [
        ("é\r\nb\r".encode(), "é\nb\n"),
        ("é\n".encode("utf-8-sig"), "é\n"),
        ("é\r\n".encode("utf-16"), "é\n"),
        ("é = 1\n".encode("latin-1"), "\ufffd = 1\n"),
    ],
)
def test_text_is_read_as_it_was_saved(tmp_path, data, text):
    (tmp_path / "a").write_bytes(data)
    assert read_text(tmp_path / "a") == text


def test_a_binary_file_is_not_taken_for_text(tmp_path):
    (tmp_path / "a").write_bytes(b"\x7fELF\0\xb7")
    with pytest.raises(ArmsimError, match="is not UTF-8 text"):
        read_text(tmp_path / "a")


@pytest.mark.parametrize(
    ("name", "code"), [("a.c", "int MC(void) { return 1; }"), ("a.S", ".global MC\nMC: ret")]
)
def test_a_source_with_a_latin_1_comment_opens(tmp_path, name, code):
    (tmp_path / name).write_bytes(f"/* déjà vu */\n{code}\n".encode("latin-1"))
    library = open_library([tmp_path / name])
    assert library.defines("MC")
    assert "MC" in library.source_words()


def test_a_bundle_opens_without_its_files(build):
    member = build.object("b.c", "int g(void) { return 2; }")
    build.zig("ar", "rcT", "thin.a", member)
    paths = [build.file("a.c", "int g(void); int f(void) { return g() + 1; }"), member.parent / "thin.a"]
    original = open_library(paths)
    digest, words = original.digest(), original.source_words()
    shipped = pickle.dumps(InputBundle.of(open_inputs(paths)))
    for path in (*paths, member):
        path.unlink()
    library = pickle.loads(shipped).open()
    assert (library.digest(), library.source_words()) == (digest, words)
    image, _ = library.link(library.find("f"))
    assert "g" not in image.imports.values()
