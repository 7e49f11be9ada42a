"""System calls about the process itself: one thread, on one core."""

import errno
from collections.abc import Callable

from armsim.errors import UnsupportedError
from armsim.linux.abi import PID, UID, Int, failure
from armsim.linux.clock import CLOCK_MONOTONIC, CLOCK_REALTIME, GuestClock
from armsim.linux.descriptors import MAX_DESCRIPTORS
from armsim.linux.interface import Exited
from armsim.linux.memory import STACK_BYTES, Memory
from armsim.linux.signals import wait_for_ever

CLONE_THREAD = 0x10000
FUTEX_WAIT, FUTEX_WAKE, FUTEX_REQUEUE, FUTEX_CMP_REQUEUE, FUTEX_WAIT_BITSET, FUTEX_WAKE_BITSET = (
    0,
    1,
    3,
    4,
    9,
    10,
)
FUTEX_COMMAND, FUTEX_CLOCK_REALTIME = 0x7F, 0x100
PR_SET_NAME, PR_GET_NAME, PR_SVE_SET_VL, PR_SVE_GET_VL = 15, 16, 50, 51
PR_SET_TAGGED_ADDR_CTRL, PR_GET_TAGGED_ADDR_CTRL = 55, 56
RLIMIT_STACK, RLIMIT_NOFILE, UNLIMITED = 3, 7, 2**64 - 1

# These calls always return the same value. Most are hints, which mean nothing on one core with all its memory
# resident.
CONSTANT_CALLS = {
    **dict.fromkeys(("getpid", "gettid", "getpgid", "getsid", "set_tid_address"), PID),
    **dict.fromkeys(("getuid", "geteuid", "getgid", "getegid"), UID),
    **dict.fromkeys(("mlock", "mlock2", "munlock", "mlockall", "munlockall", "mbind", "set_mempolicy"), 0),
    **dict.fromkeys(("sched_yield", "sched_getscheduler", "setpriority", "getgroups", "sync"), 0),
    **dict.fromkeys(("set_robust_list", "sched_get_priority_min", "sched_get_priority_max"), 0),
    "getppid": 1,
    "getpriority": 20,
}


class TaskCalls:
    """The handlers for exit, threads, scheduling, limits and the like. `sve_bytes` is 0 without SVE."""

    def __init__(
        self, memory: Memory, clock: GuestClock, random: Callable[[int], bytes], name: bytes, sve_bytes: int
    ) -> None:
        self._memory = memory
        self._clock = clock
        self._random = random
        self._name = name
        self._sve_bytes = sve_bytes
        self._limits = {RLIMIT_STACK: (STACK_BYTES,) * 2, RLIMIT_NOFILE: (MAX_DESCRIPTORS,) * 2}

    def sys_exit(self, status: Int) -> None:
        raise Exited(status & 0xFF)

    sys_exit_group = sys_exit

    def sys_clone(self, flags: int) -> None:
        if flags & CLONE_THREAD:
            raise UnsupportedError(
                "the program starts a thread, and armsim simulates one thread on one core. Ask it for one "
                "thread, as with --env OMP_NUM_THREADS=1, or build it without threads."
            )
        raise failure(errno.ENOSYS)

    def sys_futex(self, address: int, operation: Int, value: Int, timeout: int) -> None:
        """With one thread there is never anyone to wake, and a wait can end only by timing out."""
        command = operation & FUTEX_COMMAND
        if command in (FUTEX_WAKE, FUTEX_WAKE_BITSET, FUTEX_REQUEUE, FUTEX_CMP_REQUEUE):
            return
        if command not in (FUTEX_WAIT, FUTEX_WAIT_BITSET):
            raise failure(errno.ENOSYS)
        if self._memory.unpack(address, "i") != (value,):
            raise failure(errno.EAGAIN)
        if not timeout:
            wait_for_ever()
        clock = CLOCK_REALTIME if operation & FUTEX_CLOCK_REALTIME else CLOCK_MONOTONIC
        self._clock.sleep(timeout, clock if command == FUTEX_WAIT_BITSET else None)
        raise failure(errno.ETIMEDOUT)

    def sys_sched_getaffinity(self, _thread: Int, size: Int, mask: int) -> int:
        if size < 8 or size % 8:
            raise failure(errno.EINVAL)
        self._memory.pack(mask, "Q", 1)
        return 8

    def sys_sched_setaffinity(self, _thread: Int, size: Int, mask: int) -> None:
        if size <= 0 or not self._memory.view(mask, 1)[0] & 1:
            raise failure(errno.EINVAL)

    def sys_sched_getparam(self, _thread: Int, result: int) -> None:
        self._memory.pack(result, "i", 0)

    def sys_getcpu(self, cpu: int, node: int) -> None:
        for address in filter(None, (cpu, node)):
            self._memory.pack(address, "I", 0)

    def sys_prctl(self, option: Int, argument: int) -> int:
        if option in (PR_SVE_GET_VL, PR_SVE_SET_VL) and self._sve_bytes:
            # The vector length cannot be changed, so any request gets the current one.
            return self._sve_bytes
        if option == PR_GET_TAGGED_ADDR_CTRL:
            return int(self._memory.accepts_tags)
        # Higher bits of the argument ask for memory tagging, which armsim lacks.
        if option == PR_SET_TAGGED_ADDR_CTRL and argument in (0, 1):
            self._memory.accepts_tags = bool(argument)
        elif option == PR_SET_NAME:
            self._name = self._memory.path(argument).encode(errors="surrogateescape")
        elif option == PR_GET_NAME:
            self._memory.pack(argument, "15sx", self._name)
        else:
            raise failure(errno.EINVAL)
        return 0

    def sys_prlimit64(self, _process: Int, resource: Int, new: int, old: int) -> None:
        """A new limit is stored so that it can be read back, but is not enforced."""
        previous = self._limits.get(resource, (UNLIMITED, UNLIMITED))
        if new:
            self._limits[resource] = self._memory.unpack(new, "QQ")
        if old:
            self._memory.pack(old, "QQ", *previous)

    def sys_getrlimit(self, resource: Int, result: int) -> None:
        self.sys_prlimit64(0, resource, 0, result)

    def sys_setrlimit(self, resource: Int, new: int) -> None:
        self.sys_prlimit64(0, resource, new, 0)

    def sys_uname(self, result: int) -> None:
        self._memory.pack(result, "65s" * 6, b"Linux", b"armsim", b"6.1.0", b"#1", b"aarch64", b"(none)")

    def sys_getrandom(self, address: int, size: int) -> int:
        into = self._memory.view(address, min(size, 1 << 25), writing=True)
        into[:] = self._random(len(into))
        return len(into)
