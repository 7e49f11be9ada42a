import pytest

from benchmarks.pages import read_part, read_table, rewrite, table
from benchmarks.readme import README, copied_tables, excerpt


@pytest.mark.parametrize("name", ["accuracy", "speed"])
def test_the_readme_agrees_with_the_docs(name):
    assert read_part(README, name) == copied_tables()[name], "Run `make figures`."


def test_only_the_named_part_of_a_page_is_rewritten(tmp_path):
    page = tmp_path / "page.md"
    page.write_text("<!-- a -->\nold\n<!-- end -->\nprose\n<!-- b -->\nkept\n<!-- end -->\n")
    rewrite(page, {"a": table(["x", "y"], [[1, r"\2"]])})
    assert read_table(page, "a") == [{"x": "1", "y": r"\2"}]
    assert page.read_text().endswith("<!-- end -->\nprose\n<!-- b -->\nkept\n<!-- end -->\n")
    with pytest.raises(ValueError, match="no part marked <!-- c -->"):
        rewrite(page, {"c": ""})


def test_an_excerpt_marks_what_it_leaves_out():
    assert excerpt("a\nb\nc\nd\ne\n", r"^[ad]\n") == "a\n...\nd\n...\n"
    with pytest.raises(ValueError, match="nothing in this output matches"):
        excerpt("a\n", r"^z\n")
