"""The guest's clocks, which follow simulated cycles and never the host's time."""

import errno
from fractions import Fraction

from armsim.linux.abi import Int, failure
from armsim.linux.interface import Guest
from armsim.linux.memory import BASE, TOP, Memory

SECOND = 1_000_000_000
COUNTER_HZ = SECOND  # Armv8.6 fixes the counter at 1 GHz, so cntvct_el0 counts nanoseconds.
START_SECONDS = 1_704_067_200  # 2024-01-01 00:00 UTC
TICK = SECOND // 100
CLOCK_REALTIME, CLOCK_MONOTONIC, TIMER_ABSTIME, RUSAGE_CHILDREN = 0, 1, 1, -1
# These are Linux's clock ids: those that give the date, those that count processor time, and the monotonic
# ones.
_WALL_CLOCKS, _CPU_CLOCKS, _STEADY_CLOCKS = (0, 5, 8, 11), (2, 3), (1, 4, 6, 7, 9)


class GuestClock:
    """The system calls that read the time or sleep. All times are in nanoseconds.

    Time is the simulated cycles at the board's clock rate, plus the time that the guest has asked to sleep,
    so it is the same in every run. Sleeping takes no time on the host.
    """

    def __init__(self, guest: Guest, mhz: float, memory: Memory) -> None:
        self._guest = guest
        self._cycle = 1000 / Fraction(mhz)
        self._memory = memory
        self._slept = 0

    def busy(self) -> int:
        """The processor time so far, which leaves out sleep."""
        return int(self._guest.cycles() * self._cycle)

    def now(self, clock: int = CLOCK_MONOTONIC) -> int:
        if clock in _CPU_CLOCKS or clock < 0:  # clock_getcpuclockid gives negative ids.
            return self.busy()
        if clock not in _WALL_CLOCKS + _STEADY_CLOCKS:
            raise failure(errno.EINVAL)
        return self.busy() + self._slept + (START_SECONDS * SECOND if clock in _WALL_CLOCKS else 0)

    def sleep(self, timespec: int, until_on: int | None = None) -> None:
        """Sleeps for the time in the timespec at this address, or until then on the clock `until_on`."""
        seconds, nanoseconds = self._memory.unpack(timespec, "qq")
        if seconds < 0 or not 0 <= nanoseconds < SECOND:
            raise failure(errno.EINVAL)
        time = seconds * SECOND + nanoseconds - (0 if until_on is None else self.now(until_on))
        self._slept = min(self._slept + max(time, 0), 1 << 62)

    def sys_clock_gettime(self, clock: Int, result: int) -> None:
        self._memory.pack(result, "qq", *divmod(self.now(clock), SECOND))

    def sys_clock_getres(self, clock: Int, result: int) -> None:
        self.now(clock)
        if result:
            self._memory.pack(result, "qq", 0, 1)

    def sys_gettimeofday(self, result: int, zone: int) -> None:
        if result:
            self._memory.pack(result, "qq", *_timeval(self.now(CLOCK_REALTIME)))
        if zone:
            self._memory.pack(zone, "8x")

    def sys_nanosleep(self, timespec: int) -> None:
        self.sleep(timespec)

    def sys_clock_nanosleep(self, clock: Int, flags: Int, timespec: int) -> None:
        self.sleep(timespec, clock if flags & TIMER_ABSTIME else None)

    def sys_times(self, result: int) -> int:
        if result:
            self._memory.pack(result, "q24x", self.busy() // TICK)
        return self.now() // TICK

    def sys_getrusage(self, who: Int, result: int) -> None:
        if who == RUSAGE_CHILDREN:
            self._memory.pack(result, "144x")
        else:
            self._memory.pack(
                result, "qq16xq104x", *_timeval(self.busy()), self._memory.peak_anonymous_bytes >> 10
            )

    def sys_sysinfo(self, result: int) -> None:
        self._memory.pack(result, "q24xQQ32xH22xI4x", self.now() // SECOND, TOP - BASE, TOP - BASE, 1, 1)


def _timeval(time: int) -> tuple[int, int]:
    return divmod(time // 1000, 1_000_000)
