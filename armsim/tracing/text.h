// Replays Dinero and Valgrind lackey traces, which can run to gigabytes of text.
#pragma once

#include "tracing/codec.h"

// Replays whole lines, each of which ends in a newline. Returns the offset of the first bad one, or `length`.
// It also stops once the cache model has met more lines than it may keep.
size_t replay_text(Replay *replay, const char *text, size_t length);
