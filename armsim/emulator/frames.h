// Gives the checks of unwind information and of local arrays what they need from the shadow call stack.
#pragma once

#include "emulator/hook.h"

// The innermost call has just reached the function at `entry`.
void frames_enter(Hook *hook, const Site *entry, bool records_registers);
// For a site's first execution in an epoch. It may start the tracking of pointers, and so a new epoch.
void frames_inspect(Hook *hook, Site *site);
// Whether an instruction can move a pointer, or use one.
bool frames_tracks(const Site *site);
// For each such instruction while `hook->tracking`, once its accesses are known.
void frames_track(Hook *hook, Site *site, unsigned access_count);
