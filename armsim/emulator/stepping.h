// What the hooks of the two architectures share. A result of false means that the engine has been stopped.
#pragma once

#include "emulator/hook.h"

enum { PAGE_FETCH = 18 }; // Unicorn's UC_MEM_FETCH

bool halt(Hook *hook, StopReason reason, uint64_t address);
Site *find_site(Hook *hook, uint64_t address);
bool follow_branch(Hook *hook, Site *from, const Instruction *branch, const Site *to);
bool arrive(Hook *hook, Site *site);
void check_registers(Abi *abi, const Site *site);
Access *next_access(Hook *hook); // where the current instruction's go
bool check_access(Hook *hook, Site *site, uint64_t address);
void note_stride(Counters *counters, const Access *access);
void run_assist(Hook *hook, const Site *site);
bool serve(Hook *hook, const Site *site);
// Counts an instruction, and gives it to the trace and the models.
void account(Hook *hook, Site *site, const Operation *operation, unsigned access_count);
// The same, for one that has run before in this epoch, when there is no trace.
void count_step(Hook *hook, Site *site, const Operation *operation, unsigned access_count);
void time_segment(Hook *hook);
