// A tick is a fraction of a cycle. Instruction fetch and the buses keep time in ticks, because an instruction
// or a line may take them less than a whole number of cycles. All other times are in cycles.
#pragma once

enum { TICK_SHIFT = 8, TICKS_PER_CYCLE = 1 << TICK_SHIFT };

#define TO_TICKS(cycles) ((uint64_t)(cycles) << TICK_SHIFT)
#define TO_CYCLES(ticks) ((ticks) >> TICK_SHIFT) // rounded down
