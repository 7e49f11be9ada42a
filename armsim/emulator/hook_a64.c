// The hook for AArch64. An instruction that has run before, and needs nothing unusual, takes a short path.
#include "emulator/stepping.h"
#include "isa/address.h"

enum { SITE_ASSISTED = SITE_MATRIX | SITE_SERVICE | SITE_INDIRECT };
_Static_assert(SEGMENT_ACCESSES >= 2 * MAX_STEPS + MAX_RUNS, "see check_lanes");

// Checks the active lanes of an SVE access. Returns the number of their runs, or -1 to stop.
static OUT_OF_LINE int check_lanes(Hook *hook, Site *site) {
    const MemoryOperand *operand = &site->instruction.memory;
    if (hook->segment.access_count > MAX_STEPS) // leave room for these, and for one of each later step
        time_segment(hook);
    Access *runs = next_access(hook);
    unsigned count = active_runs(operand, &site->lanes, &hook->registers, runs);
    unsigned faulting = site->lanes.faulting == FAULTING_ALL ? count : site->lanes.faulting == FAULTING_FIRST;
    Accessor accessor = {site->address, 0, operand, &hook->registers, &site->region_hint};
    for (unsigned index = 0; index < count; index++) {
        // A lane that cannot fault is checked as a prefetch is: only for its owner.
        Access *run = &runs[index];
        run->transfer = index < faulting ? operand->transfer : TRANSFER_PREFETCH;
        if (!bounds_check(&hook->bounds, &accessor, run)) {
            halt(hook, STOP_FAULT, site->address);
            return -1;
        }
        run->transfer = operand->transfer;
    }
    if (site->lanes.faulting != FAULTING_ALL && site->lanes.pattern == PATTERN_CONTIGUOUS)
        first_fault_load(&site->instruction, &site->lanes, &hook->registers, hook->read_memory);
    if (count)
        note_stride(&site->counters, runs);
    return (int)count;
}

// What a few instructions need done just before they run.
static OUT_OF_LINE bool assist(Hook *hook, const Site *site) {
    if (site->flags & SITE_MATRIX)
        matrix_execute(&site->matrix, &hook->registers);
    if (!serve(hook, site))
        return false;
    if (site->flags & SITE_INDIRECT) {
        // Unicorn would translate the halves of two words as one, which no screening has seen.
        uint64_t target = register_integer(&hook->registers, site->instruction.reads[0]);
        if (target % 4)
            halt(hook, STOP_BAD_JUMP, target); // the branch itself still counts
    }
    return true;
}

// Leaves the current instruction to be met again in the other copy of the code.
static bool switch_code(Hook *hook, uint64_t host_from) {
    hook->on_host = !hook->on_host;
    hook->host_from = host_from;
    hook->epoch++;
    return halt(hook, STOP_SWITCH, hook->current->address);
}

static bool share_with_host(Hook *hook, Site *site) {
    if (!hook->on_host)
        return hook->instructions < hook->host_from || switch_code(hook, 0);
    host_simd_bind(&site->host, &hook->registers);
    return host_simd_execute(&site->host, hook->registers.vector_bytes) ||
           switch_code(hook, hook->instructions + EXACT_INSTRUCTIONS);
}

// Code that sets the floating-point state cares about it, so Unicorn does the rest of the run.
static bool leave_host(Hook *hook) {
    hook->host_from = UINT64_MAX;
    return !hook->on_host || switch_code(hook, UINT64_MAX);
}

static bool check_operand(Hook *hook, Site *site) {
    return check_access(hook, site,
                        effective_address(&site->instruction.memory, &hook->registers, site->address));
}

static OUT_OF_LINE void choose_path(const Hook *hook, Site *site);

static OUT_OF_LINE __attribute__((flatten)) void step_once(Hook *hook, Site *site) {
    if (!arrive(hook, site))
        return;
    check_registers(&hook->abi, site);
    if (site->host.kind ? !share_with_host(hook, site) : site->flags & SITE_FP_STATE && !leave_host(hook))
        return;
    int accesses = 0;
    if (site->instruction.memory.transfer)
        accesses = site->flags & SITE_LANES ? check_lanes(hook, site) : check_operand(hook, site) ? 1 : -1;
    if (accesses < 0 || (site->flags & SITE_ASSISTED && !assist(hook, site)))
        return;
    if (site->admitted != hook->epoch)
        choose_path(hook, site);
    account(hook, site, &site->operation, accesses);
    if (site->flags & SITE_LANES)
        segment_mark(&hook->segment, accesses << MARK_BITS | MARK_RUNS);
}

static Site *find_successor(Hook *hook, uint64_t address) {
    Site *site = hook->current->successor;
    if (site->address != address && (site = find_site(hook, address)))
        hook->current->successor = site;
    return site;
}

// In the host's copy of the code, a multiply jumps over those that follow it, so the hook does the whole row.
static OUT_OF_LINE void finish_row(Hook *hook) {
    while (hook->on_host && hook->current->host.row_goes_on && !hook->stop) {
        Site *site = find_successor(hook, hook->current->address + 4);
        if (site)
            step_once(hook, site);
    }
}

static OUT_OF_LINE void step_carefully(Hook *hook, Site *site) {
    step_once(hook, site);
    finish_row(hook);
}

static bool is_routine(const Hook *hook, const Site *site) {
    const Abi *abi = &hook->abi;
    return site->admitted == hook->epoch && hook->instructions < hook->next_pause &&
           !((abi->poisoned | abi->poisoned_high) & (site->use.reads | site->use.writes));
}

static OUT_OF_LINE __attribute__((flatten)) void step_access(Hook *hook, Site *site) {
    if (check_operand(hook, site))
        count_step(hook, site, &site->operation, 1);
}

static __attribute__((flatten)) void step_load(Hook *hook, Site *site) {
    const MemoryOperand *operand = &site->instruction.memory;
    Access *access = next_access(hook);
    *access = (Access){simple_address(operand, hook->registers.x), operand->size, TRANSFER_LOAD,
                       .level = operand->level};
    if (!bounds_pass_load(&hook->bounds, site->region_hint, access)) {
        step_access(hook, site);
        return;
    }
    note_stride(&site->counters, access);
    count_step(hook, site, &site->operation, 1);
}

static __attribute__((flatten)) void step_plain(Hook *hook, Site *site) {
    count_step(hook, site, &site->operation, 0);
}

static OUT_OF_LINE __attribute__((flatten)) void note_writes(Hook *hook, const Site *site) {
    if (hook->abi.depth)
        abi_note_writes(&hook->abi, &site->instruction, site->address);
}

static void step_watched(Hook *hook, Site *site) {
    note_writes(hook, site);
    site->step_unwatched(hook, site);
}

// This is `count_step` for as much of the row as is routine, with the totals kept in the host's registers.
static WITH_FMA __attribute__((flatten)) void step_on_host(Hook *hook, Site *site) {
    RegisterMask poisoned = hook->abi.poisoned | hook->abi.poisoned_high;
    uint64_t epoch = hook->epoch, counting = hook->counting;
    uint64_t room = hook->next_pause - hook->instructions, done = 0;
    unsigned vector_bytes = hook->registers.vector_bytes;
    SegmentEntry *entries = &hook->segment.entries[hook->segment.count];
    for (Site *next = site; host_simd_execute(&next->host, vector_bytes);) {
        site = next, next = site->successor;
        site->counters.executed += counting;
        entries[done++] = (SegmentEntry){.operation = &site->operation};
        if (!site->host.row_goes_on || next->address != site->address + 4 || next->admitted != epoch ||
            done == room || poisoned & (next->use.reads | next->use.writes))
            break;
        if (next->step == step_watched)
            note_writes(hook, next);
        else if (next->step != step_on_host)
            break;
    }
    hook->current = site;
    hook->instructions += done;
    hook->segment.count += done;
    if (!done)
        step_carefully(hook, site);
    else if (site->host.row_goes_on)
        finish_row(hook);
}

static bool is_simple_load(const Hook *hook, const MemoryOperand *operand) {
    return hook->registers.x && !hook->bounds.strict_alignment && operand->transfer == TRANSFER_LOAD &&
           operand->base < REGISTER_SP && !operand->extend && operand->alignment <= 1 &&
           !operand->non_temporal;
}

static void choose_path(const Hook *hook, Site *site) {
    const MemoryOperand *operand = &site->instruction.memory;
    if (site->host.kind)
        site->step = hook->on_host ? step_on_host : step_carefully;
    else if (operand->transfer)
        site->step = is_simple_load(hook, operand) ? step_load : step_access;
    else
        site->step = step_plain;
    if (hook->trace || site->flags & (SITE_ASSISTED | SITE_LANES | SITE_FP_STATE))
        site->step = step_carefully;
    site->step_unwatched = site->step;
    if (site->step != step_carefully && site->flags & SITE_MAY_DAMAGE &&
        abi_watches(&hook->abi, &site->instruction))
        site->step = step_watched;
}

static void step(Hook *hook, Site *site) {
    hook->current = site;
    if (is_routine(hook, site))
        site->step(hook, site);
    else
        step_carefully(hook, site);
}

static OUT_OF_LINE __attribute__((flatten)) void jump(Hook *hook, uint64_t address) {
    Site *previous = hook->current, *site = find_successor(hook, address);
    if (site &&
        (!previous->instruction.branch || follow_branch(hook, previous, &previous->instruction, site)))
        step(hook, site);
}

__attribute__((flatten)) void hook_instruction(void *engine, uint64_t address, uint32_t size, void *user) {
    (void)engine, (void)size;
    Hook *hook = user;
    Site *previous = hook->current, *site = previous->successor;
    if (site->address != address || previous->instruction.branch)
        jump(hook, address);
    else
        step(hook, site);
}
