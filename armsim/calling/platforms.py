"""How operating systems vary the Arm procedure call standard."""

from dataclasses import dataclass, replace
from typing import Literal

from armsim.errors import ArmsimError, did_you_mean
from armsim.isa.architecture import Architecture


@dataclass(frozen=True)
class Platform:
    """The choices that the procedure call standard and C leave to an operating system.

    The constants below describe AArch64. `for_target` gives the 32-bit form of one.
    """

    name: str
    red_zone: int  # The number of bytes below sp that a function may use.
    reserves_x18: bool
    shadow_call_stack: bool = False  # x18 points at a stack that holds only return addresses.
    char_is_signed: bool = False
    long_size: int = 8
    long_double_size: int = 16
    packs_stack: bool = False  # Stack arguments take their own size, and not 8-byte slots.
    caller_widens: bool = False  # Narrow integers arrive in registers extended to 32 bits.
    even_pairs: bool = True  # An argument that is aligned to 16 bytes starts in an even register.
    pointer_bytes: int = 8
    hard_float: bool = True  # Floats are passed in floating-point registers.
    short_enums: bool = False  # An enum is the smallest integer that holds its values.
    # The C library chooses these.
    fast_sizes: tuple[int, ...] = (1, 8, 8, 8)  # The sizes of int_fast8_t to int_fast64_t.
    wchar: tuple[Literal["signed", "unsigned"], int] = ("unsigned", 4)
    wint: tuple[Literal["signed", "unsigned"], int] = ("unsigned", 4)
    max_align_size: int = 32

    def for_target(
        self, architecture: Architecture, hard_float: bool, short_enums: bool = False
    ) -> "Platform":
        """This platform for code of the given architecture and ABI. Only 32-bit code changes anything."""
        if architecture is Architecture.A64:
            return self
        if self.name not in ("linux", "android"):
            raise ArmsimError(
                f"armsim knows the {self.name} platform only for AArch64. Choose linux or android."
            )
        return replace(
            self,
            reserves_x18=False,
            shadow_call_stack=False,
            long_size=4,
            long_double_size=8,
            caller_widens=True,
            pointer_bytes=4,
            hard_float=hard_float,
            short_enums=short_enums,
            # Short enums mark a bare-metal toolchain, whose int_fast8_t is an int.
            fast_sizes=(4 if short_enums else 1, 4, 4, 8),
            max_align_size=16,
        )


LINUX = Platform("linux", red_zone=0, reserves_x18=False)
ANDROID = Platform("android", red_zone=0, reserves_x18=True, shadow_call_stack=True)
APPLE = Platform(
    "apple",
    red_zone=128,
    reserves_x18=True,
    char_is_signed=True,
    long_double_size=8,
    packs_stack=True,
    caller_widens=True,
    even_pairs=False,
    fast_sizes=(1, 2, 4, 8),
    wchar=("signed", 4),
    wint=("signed", 4),
    max_align_size=8,
)
WINDOWS = Platform(
    "windows",
    red_zone=16,
    reserves_x18=True,
    char_is_signed=True,
    long_size=4,
    long_double_size=8,
    fast_sizes=(1, 4, 4, 8),
    wchar=("unsigned", 2),
    wint=("unsigned", 2),
    max_align_size=8,
)
PLATFORMS = {platform.name: platform for platform in (LINUX, ANDROID, APPLE, WINDOWS)}


def platform_named(name: str) -> Platform:
    platform = PLATFORMS.get(str(name).strip().lower())
    if platform is None:
        hint = did_you_mean(str(name), PLATFORMS)
        raise ArmsimError(f"unknown platform {name!r}: choose from {', '.join(PLATFORMS)}.{hint}")
    return platform
