"""System calls on open files."""

import errno
import os
from collections.abc import Callable

from armsim.linux.abi import Int, Long, failure
from armsim.linux.clock import GuestClock
from armsim.linux.descriptors import (
    MAX_DESCRIPTORS,
    O_APPEND,
    O_CLOEXEC,
    O_NONBLOCK,
    Descriptors,
    HostFile,
)
from armsim.linux.memory import Memory
from armsim.linux.signals import wait_for_ever

F_DUPFD, F_GETFD, F_SETFD, F_GETFL, F_SETFL, F_GETLK, F_SETLK, F_SETLKW = range(8)
F_DUPFD_CLOEXEC, F_UNLCK = 1030, 2
TCGETS = 0x5401
POLLIN, POLLOUT, POLLNVAL = 1, 4, 32
MAX_VECTORS = 1024


class FileCalls:
    """The handlers for system calls that take a file descriptor. Process describes how they are called."""

    def __init__(self, memory: Memory, files: Descriptors, clock: GuestClock) -> None:
        self._memory = memory
        self._files = files
        self._clock = clock

    def sys_read(self, fd: Int, address: int, size: int) -> int:
        return self._read(fd, address, size, None)

    def sys_write(self, fd: Int, address: int, size: int) -> int:
        return self._write(fd, address, size, None)

    def sys_pread64(self, fd: Int, address: int, size: int, offset: Long) -> int:
        return self._read(fd, address, size, _unsigned(offset))

    def sys_pwrite64(self, fd: Int, address: int, size: int, offset: Long) -> int:
        return self._write(fd, address, size, _unsigned(offset))

    def sys_readv(self, fd: Int, vectors: int, count: Int) -> int:
        return self._each(self._read, fd, vectors, count, None)

    def sys_writev(self, fd: Int, vectors: int, count: Int) -> int:
        return self._each(self._write, fd, vectors, count, None)

    def sys_preadv(self, fd: Int, vectors: int, count: Int, offset: Long) -> int:
        return self._each(self._read, fd, vectors, count, _unsigned(offset))

    def sys_pwritev(self, fd: Int, vectors: int, count: Int, offset: Long) -> int:
        return self._each(self._write, fd, vectors, count, _unsigned(offset))

    def sys_lseek(self, fd: Int, offset: Long, whence: Int) -> int:
        return self._files[fd].seek(offset, whence)

    def sys_close(self, fd: Int) -> None:
        self._files.close(fd)

    def sys_fstat(self, fd: Int, result: int) -> None:
        self._memory.write(result, self._files[fd].status())

    def sys_ftruncate(self, fd: Int, size: Long) -> None:
        os.ftruncate(self._written(fd).descriptor, size)

    def sys_fallocate(self, fd: Int, mode: Int, offset: Long, size: Long) -> None:
        if mode:
            raise failure(errno.EOPNOTSUPP)
        file = self._written(fd)
        os.ftruncate(file.descriptor, max(file.size(), _unsigned(offset) + _unsigned(size)))

    def sys_fsync(self, fd: Int) -> None:
        """Only checks the descriptor: nothing is buffered here, and no other process can hold a lock."""
        if fd not in self._files:
            raise failure(errno.EBADF)

    sys_fdatasync = sys_flock = sys_fadvise64 = sys_fsync

    def sys_dup(self, fd: Int) -> int:
        return self._files.put(self._files.lowest_free(), self._files[fd])

    def sys_dup3(self, fd: Int, new: Int, flags: Int) -> int:
        if fd == new:
            raise failure(errno.EINVAL)
        return self._files.put(new, self._files[fd], bool(flags & O_CLOEXEC))

    def sys_fcntl(self, fd: Int, command: Int, argument: int) -> int:
        files, file = self._files, self._files[fd]
        if command in (F_DUPFD, F_DUPFD_CLOEXEC):
            return files.put(files.lowest_free(argument & 0xFFFFFFFF), file, command == F_DUPFD_CLOEXEC)
        if command == F_GETFD:
            return int(fd in files.close_on_exec)
        if command == F_GETFL:
            return file.flags
        if command == F_SETFD:
            (files.close_on_exec.add if argument & 1 else files.close_on_exec.discard)(fd)
        elif command == F_SETFL:
            file.flags ^= (file.flags ^ argument) & (O_APPEND | O_NONBLOCK)
        elif command == F_GETLK:
            self._memory.pack(argument, "h", F_UNLCK)
        elif command not in (F_SETLK, F_SETLKW):
            raise failure(errno.EINVAL)
        return 0

    def sys_ioctl(self, fd: Int, request: Int, result: int) -> None:
        """Answers only the request by which isatty recognises a terminal."""
        if not self._files[fd].is_terminal() or request != TCGETS:
            raise failure(errno.ENOTTY)
        self._memory.pack(result, "36x")

    def sys_ppoll(self, requests: int, count: Int, timeout: int) -> int:
        """Reports every open file as ready.

        Reading standard input may then block, but in no simulated time.
        """
        if not 0 <= count <= MAX_DESCRIPTORS:
            raise failure(errno.EINVAL)
        ready = 0
        for address in range(requests, requests + 8 * count, 8):
            fd, wanted = self._memory.unpack(address, "ih")
            events = 0 if fd < 0 else wanted & (POLLIN | POLLOUT) if fd in self._files else POLLNVAL
            self._memory.pack(address + 6, "h", events)
            ready += bool(events)
        if not ready:
            if not timeout:
                wait_for_ever()
            self._clock.sleep(timeout)
        return ready

    def _read(self, fd: int, address: int, size: int, offset: int | None) -> int:
        if not self._files[fd].readable:
            raise failure(errno.EBADF)
        return self._files[fd].read(self._memory.view(address, size, writing=True), offset)

    def _write(self, fd: int, address: int, size: int, offset: int | None) -> int:
        if not self._files[fd].writable:
            raise failure(errno.EBADF)
        return self._files[fd].write(self._memory.view(address, size), offset)

    def _each(
        self,
        move: Callable[[int, int, int, int | None], int],
        fd: int,
        vectors: int,
        count: int,
        at: int | None,
    ) -> int:
        """Reads or writes each buffer in an array of struct iovec, and stops at the first short transfer."""
        if not 0 <= count <= MAX_VECTORS:
            raise failure(errno.EINVAL)
        words, total = self._memory.unpack(vectors, f"{2 * count}Q"), 0
        for address, size in zip(words[::2], words[1::2], strict=True):
            try:
                moved = move(fd, address, size, None if at is None else at + total)
            except OSError:
                if not total:
                    raise
                break
            total += moved
            if moved < size:
                break
        return total

    def _written(self, fd: int) -> HostFile:
        """The file behind a descriptor, which must be a regular file that is open for writing."""
        file = self._files[fd]
        if not isinstance(file, HostFile) or not file.writable:
            raise failure(errno.EINVAL)
        return file


def _unsigned(offset: int) -> int:
    if offset < 0:
        raise failure(errno.EINVAL)
    return offset
