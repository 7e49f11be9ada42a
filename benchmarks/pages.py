"""The generated parts of a Markdown page. Each lies between `<!-- NAME -->` and `<!-- end -->`."""

import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

ROOT = Path(__file__).parent.parent
DOCS = ROOT / "docs"


def table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    return "".join(f"| {' | '.join(map(str, row))} |\n" for row in (headings, ["---"] * len(headings), *rows))


def read_part(page: Path, name: str) -> str:
    return _find(page.read_text(encoding="utf-8"), name, page)[0]


def read_table(page: Path, name: str) -> list[dict[str, str]]:
    """Each row of a generated table, as a dict from heading to cell."""
    headings, _, *rows = (line.strip("| ").split(" | ") for line in read_part(page, name).splitlines())
    return [dict(zip(headings, row, strict=True)) for row in rows]


def rewrite(page: Path, parts: Mapping[str, str]) -> None:
    text = page.read_text(encoding="utf-8")
    for name, part in parts.items():
        start, end = _find(text, name, page).span()
        text = text[:start] + part + text[end:]
    page.write_text(text, encoding="utf-8")


def _find(text: str, name: str, page: Path) -> re.Match[str]:
    found = re.search(f"(?<=<!-- {name} -->\n).*?(?=<!-- end -->)", text, re.S)
    if found is None:
        raise ValueError(f"{page} has no part marked <!-- {name} -->")
    return found
