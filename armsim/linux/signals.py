"""Signals that the guest sends itself. They can be blocked, ignored or fatal, but no handler ever runs."""

import errno
from typing import NoReturn

from armsim.errors import UnsupportedError
from armsim.linux.abi import PID, Int, failure
from armsim.linux.interface import Killed
from armsim.linux.memory import Memory

_NAMES = """HUP INT QUIT ILL TRAP ABRT BUS FPE KILL USR1 SEGV USR2 PIPE ALRM TERM STKFLT CHLD CONT STOP TSTP
    TTIN TTOU URG XCPU XFSZ VTALRM PROF WINCH IO PWR SYS"""
SIGABRT, SIGKILL, SIGPIPE, SIGSTOP, LAST_SIGNAL = 6, 9, 13, 19, 64
# By default these signals are ignored, or only pause the process.
_HARMLESS = (17, 18, 19, 20, 21, 22, 23, 28)
SIG_DFL, SIG_IGN, SS_DISABLE = 0, 1, 2


def wait_for_ever() -> NoReturn:
    raise UnsupportedError(
        "the program waits for another thread or a signal, and armsim runs one thread and sends no signals. "
        "Look for a deadlock, or build the program without threads."
    )


class Signals:
    """The handlers for the signal system calls, and the dispositions and mask that they set."""

    def __init__(self, memory: Memory) -> None:
        self._memory = memory
        self._actions: dict[int, tuple[int, ...]] = {}
        self._blocked = 0
        self._pending: set[int] = set()
        self._stack: tuple[int, ...] = (0, SS_DISABLE, 0)

    def send(self, signal: int) -> None:
        """Delivers a signal, or holds it while it is blocked.

        Raises Killed if it is fatal, and UnsupportedError if the program has a handler that would have to
        run.
        """
        if self._blocked >> (signal - 1) & 1:
            self._pending.add(signal)
            return
        handler = self._actions.get(signal, (SIG_DFL,))[0]
        names = dict(enumerate(_NAMES.split(), 1))
        name = f"SIG{names[signal]}" if signal in names else f"signal {signal}"
        if handler == SIG_IGN or (handler == SIG_DFL and signal in _HARMLESS):
            return
        if signal == SIGABRT:  # abort ends the program even if a handler returns.
            raise Killed("calls abort")
        if handler == SIG_DFL:
            raise Killed("writes to a closed pipe" if signal == SIGPIPE else f"raises {name}")
        raise UnsupportedError(
            f"the program raises {name} and has a handler for it, but armsim runs no signal handlers. "
            "Call the handler directly."
        )

    def sys_kill(self, process: Int, signal: Int) -> None:
        if not 0 <= signal <= LAST_SIGNAL:
            raise failure(errno.EINVAL)
        if process not in (0, PID, -PID):
            raise failure(errno.ESRCH)
        if signal:
            self.send(signal)

    sys_tkill = sys_kill

    def sys_tgkill(self, _group: Int, thread: Int, signal: Int) -> None:
        self.sys_kill(thread, signal)

    def sys_rt_sigaction(self, signal: Int, new: int, old: int) -> None:
        if not 1 <= signal <= LAST_SIGNAL or (new and signal in (SIGKILL, SIGSTOP)):
            raise failure(errno.EINVAL)
        previous = self._actions.get(signal, (SIG_DFL, 0, 0, 0))
        if new:
            self._actions[signal] = self._memory.unpack(new, "4Q")
        if old:
            self._memory.pack(old, "4Q", *previous)

    def sys_rt_sigprocmask(self, how: Int, new: int, old: int) -> None:
        previous = self._blocked
        if new:
            (mask,) = self._memory.unpack(new, "Q")
            results = (previous | mask, previous & ~mask, mask)
            if not 0 <= how < len(results):
                raise failure(errno.EINVAL)
            self._blocked = results[how] & ~(1 << SIGKILL - 1 | 1 << SIGSTOP - 1)
        if old:
            self._memory.pack(old, "Q", previous)
        pending, self._pending = self._pending, set()
        for signal in sorted(pending):
            self.send(signal)

    def sys_rt_sigpending(self, result: int) -> None:
        self._memory.pack(result, "Q", sum(1 << signal - 1 for signal in self._pending))

    def sys_sigaltstack(self, new: int, old: int) -> None:
        previous = self._stack
        if new:
            self._stack = self._memory.unpack(new, "Qi4xQ")
        if old:
            self._memory.pack(old, "Qi4xQ", *previous)

    def sys_rt_sigsuspend(self) -> None:
        wait_for_ever()
