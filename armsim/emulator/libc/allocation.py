"""malloc and its kin, and C++'s new and delete."""

import errno

from armsim.emulator.libc.guest import Guest, Service, Trap
from armsim.native import lib


def _aligned(guest: Guest, size: int, align: int = 16) -> int:
    """Allocate a block aligned to at least 16 bytes. The result is null if `align` is not a power of two."""
    return 0 if align & (align - 1) else guest.heap.allocate(size, max(align, 16))


def _posix_memalign(guest: Guest, result: int, align: int, size: int) -> int:
    if align < guest.word or align & (align - 1):
        return errno.EINVAL
    if address := _aligned(guest, size, align):
        guest.store(result, "p", address)
    return 0 if address else errno.ENOMEM


def _release(guest: Guest, address: int, new_size: int | None = None) -> int:
    """Implement free, or realloc if `new_size` is given, and return the new block's address.

    A byte that was never written stays marked so in the new block. If there is no room, the old block stays.
    """
    heap, address = guest.heap, lib.untagged_address(address)
    old = heap.block(address)
    if address and old is None:
        raise Trap(f"frees {address:#x}, which is not a live malloc block")
    moved = 0 if new_size is None else heap.allocate(new_size)
    new = heap.block(moved)
    if old and new and (kept := min(old.size, new.size)):
        guest.engine.memory(moved, kept)[:] = guest.engine.memory(address, kept)
        if new.states is not None:
            new.states[:kept] = 0 if old.states is None else old.states[:kept]
    if old and (new or new_size is None):
        heap.free(address)
    return moved


# The mangled names of every form of new (_Znw), new[] (_Zna), delete (_Zdl) and delete[] (_Zda). size_t is
# mangled as m if it has 64 bits, and as j if it has 32.
_NEW = [f"_Zn{kind}{size}" for kind in "wa" for size in "mj"]
_ALIGN, _NOTHROW = "St11align_val_t", ("", "RKSt9nothrow_t")
_DELETE = [
    f"_Zd{kind}Pv{size}{align}{nothrow}"
    for kind in "la"
    for size in ("", "m", "j")
    for align in ("", _ALIGN)
    for nothrow in _NOTHROW
]

SERVICES = {
    **dict.fromkeys(["malloc", *(new + end for new in _NEW for end in _NOTHROW)], Service("p:p", _aligned)),
    **{new + _ALIGN + end: Service("p:pp", _aligned) for new in _NEW for end in _NOTHROW},
    **dict.fromkeys(
        ("aligned_alloc", "memalign"),
        Service("p:pp", lambda guest, align, size: _aligned(guest, size, align)),
    ),
    "valloc": Service("p:p", lambda guest, size: _aligned(guest, size, guest.system.page_bytes)),
    "posix_memalign": Service("i:ppp", _posix_memalign),
    "realloc": Service("p:pp", _release),
    **dict.fromkeys(["free", *_DELETE], Service("p:p", _release)),
}
