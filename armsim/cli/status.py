"""The exit statuses of the command line. docs/commands.md lists them."""

from enum import IntEnum


class Status(IntEnum):
    CLEAN = 0
    FINDING = 1
    BAD_INPUT = 2  # also a failure under a call that was only guessed
    UNSUPPORTED = 3
    EXEC_FAILURE = 125  # for exec, whose other statuses are the program's
    HUNG_UP = 129
    INTERRUPTED = 130
    CLOSED_PIPE = 141
    TERMINATED = 143
