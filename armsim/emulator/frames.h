// Gives the checks of unwind information and of local arrays what they need from the shadow call stack.
#pragma once

#include "emulator/hook.h"

// Notes that the innermost call has reached the function at `entry`. With `records_registers`, it also keeps
// the registers as they are now, for the check of unwind information.
void frames_enter(Hook *hook, const Site *entry, bool records_registers);
// Checks a site's unwind information, on its first execution in an epoch. If the site takes an address in a
// frame that has arrays, this starts the tracking of pointers, and so a new epoch.
void frames_inspect(Hook *hook, Site *site);
// Whether an instruction can move a pointer, or use one.
bool frames_tracks(const Site *site);
// Shows an instruction to the pointer tracker. Call it while `hook->tracking`, once the accesses are known.
void frames_track(Hook *hook, Site *site, unsigned access_count);
