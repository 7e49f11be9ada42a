"""The messages that the readers of all file formats share."""

from armsim.errors import ArmsimError

REBUILD_ADVICE = (
    "Build it with aarch64-linux-gnu-gcc or clang --target=aarch64-linux-gnu, or pass the source file."
)


def damaged_file(origin: str, cause: str) -> ArmsimError:
    """The error for a file whose contents contradict one another. `cause` is a clause about "it"."""
    return ArmsimError(f"{origin} is truncated or damaged: {cause}. Build or copy it again.")
