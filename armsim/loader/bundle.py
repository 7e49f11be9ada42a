"""A copy of the input files that can be pickled and sent to another process or machine."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

from armsim.loader.archive import Archive
from armsim.loader.inline_asm.report import AsmReport
from armsim.loader.inputs import Inputs, open_bytes
from armsim.loader.library import Library


@dataclass(frozen=True)
class InputBundle:
    """Inputs as plain bytes, with the sources already compiled.

    `open` gives the same Library as opening the original paths would, and needs neither those files nor a
    compiler. The one exception is split DWARF, whose .dwo files stay on disk. The fields are those of Inputs.
    """

    paths: tuple[str, ...]
    files: tuple[tuple[str, bytes], ...]  # Each file's name in messages, and its contents.
    raw: bool
    from_source: bool
    words: tuple[str, ...]  # The identifiers in the sources, sorted.
    hard_float: bool | None
    inline_asm: AsmReport

    @classmethod
    def of(cls, inputs: Inputs) -> Self:
        files = tuple(
            (str(file.path), file.self_contained_bytes())
            if isinstance(file, Archive)
            else (file.origin, bytes(file.data))
            for file in inputs.files
        )
        paths, words = tuple(map(str, inputs.paths)), tuple(sorted(inputs.source_words()))
        return cls(paths, files, inputs.raw, inputs.from_source, words, inputs.hard_float, inputs.inline_asm)

    def open(self) -> Library:
        paths = tuple(map(Path, self.paths))
        files = tuple(open_bytes(data, origin, self.raw) for origin, data in self.files)
        return Library(
            Inputs(
                paths,
                files,
                self.raw,
                self.from_source,
                self.hard_float,
                lambda: set(self.words),
                self.inline_asm,
            )
        )
