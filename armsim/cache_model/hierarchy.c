// The L1 side of the memory system: hits, misses in flight, prefetches and write streaming.
#include "cache_model/hierarchy.h"

#include <string.h>

#include "cache_model/tlb.h"

enum { USUAL_LINE_SHIFT = 6 };

bool hierarchy_open(Hierarchy *hierarchy) {
    hierarchy->has_usual_l1 = hierarchy->levels[LEVEL_L1D].cache.line_shift == USUAL_LINE_SHIFT &&
                              hierarchy->tlb.first.sets && !hierarchy->uncached_owners;
    hierarchy->has_tails = hierarchy->levels[LEVEL_L2].tail || hierarchy->levels[LEVEL_L3].tail;
    prefetcher_open(&hierarchy->prefetcher);
    bool opened = true;
    for (Level *level = hierarchy->levels; level < hierarchy->levels + LEVELS; level++)
        opened = opened && (!level->cache.sets || level_open(level));
    Tlb *tlb = &hierarchy->tlb;
    return opened && (!tlb->first.sets || (cache_open(&tlb->first) && cache_open(&tlb->second)));
}

void hierarchy_close(Hierarchy *hierarchy) {
    for (unsigned depth = 0; depth < LEVELS; depth++)
        level_close(&hierarchy->levels[depth]);
    cache_close(&hierarchy->tlb.first);
    cache_close(&hierarchy->tlb.second);
}

void hierarchy_stop_counting(Hierarchy *hierarchy) {
    Level *l1 = &hierarchy->levels[LEVEL_L1D];
    for (uint32_t slot = 0; slot < l1->cache.sets * l1->cache.ways; slot++)
        level_count_use(l1, &l1->residents[slot]);
}

void hierarchy_start_counting(Hierarchy *hierarchy, uint64_t cycle) {
    for (Level *level = hierarchy->levels; level < hierarchy->levels + LEVELS; level++) {
        memset(&level->counts, 0, sizeof level->counts);
        history_clear_counts(&level->history);
    }
    memset(&hierarchy->counts, 0, sizeof hierarchy->counts);
    hierarchy->counts.first_cycle = cycle;
}

static void count_set_miss(Hierarchy *hierarchy, uint64_t line, uint64_t cycle) {
    HierarchyCounts *counts = &hierarchy->counts;
    uint64_t age = cycle > counts->first_cycle ? cycle - counts->first_cycle : 0;
    for (; age >> counts->bin_shift >= TIME_BINS; counts->bin_shift++) {
        for (unsigned bin = 0; bin < TIME_BINS / 2; bin++)
            for (unsigned row = 0; row < SET_ROWS; row++)
                counts->set_misses[bin][row] =
                    counts->set_misses[2 * bin][row] + counts->set_misses[2 * bin + 1][row];
        memset(counts->set_misses[TIME_BINS / 2], 0, sizeof counts->set_misses / 2);
    }
    const Cache *cache = &hierarchy->levels[LEVEL_L1D].cache;
    uint64_t set = cache_set(cache, line);
    counts
        ->set_misses[age >> counts->bin_shift][cache->sets > SET_ROWS ? set * SET_ROWS / cache->sets : set]++;
}

// A load's miss cannot leave while the rest of an earlier one's line is being written.
static uint64_t after_tails(const Hierarchy *hierarchy, uint64_t cycle) {
    uint64_t written = UINT64_MAX;
    for (uint32_t buffer = 0; buffer < hierarchy->load_fill_count; buffer++) {
        uint64_t free = hierarchy->fills[buffer];
        written = hierarchy->arrivals[buffer] <= cycle && cycle < free && free < written ? free : written;
    }
    return written == UINT64_MAX ? cycle : written;
}

// Fetches a line into L1D once a fill buffer is free, and moves the request's cycle to that time.
static int32_t fill_l1(Hierarchy *hierarchy, LineRequest *line_request, Resident resident, bool loads) {
    bool apart = !loads && hierarchy->fill_count > hierarchy->load_fill_count;
    uint32_t buffer = apart ? hierarchy->load_fill_count : 0;
    uint32_t end = apart ? hierarchy->fill_count : hierarchy->load_fill_count;
    uint64_t *fills = hierarchy->fills, soonest = UINT64_MAX;
    if (loads && hierarchy->has_tails)
        line_request->cycle = after_tails(hierarchy, line_request->cycle);
    for (uint32_t other = buffer; other < end; other++) {
        buffer = fills[other] < soonest ? other : buffer;
        soonest = fills[other] < soonest ? fills[other] : soonest;
    }
    if (fills[buffer] > line_request->cycle)
        line_request->cycle = fills[buffer];
    LineResponse response = outer_get(hierarchy, LEVEL_L1D, line_request);
    hierarchy->arrivals[buffer] = resident.ready = response.ready;
    fills[buffer] = response.ready + response.tail;
    resident.dirty = response.dirty;
    resident.transient &= hierarchy->heeds_non_temporal;
    return outer_install(hierarchy, LEVEL_L1D, line_request, resident);
}

static OUT_OF_LINE __attribute__((flatten)) void prefetch_line(Hierarchy *hierarchy, unsigned depth,
                                                               LineRequest line_request, bool transient) {
    line_request.misses = NULL;
    // A line that an inner level holds is not wanted further out.
    for (unsigned inner = 0; inner <= depth; inner++) {
        const Cache *cache = &hierarchy->levels[inner].cache;
        if (cache_find(cache, line_request.address >> cache->line_shift) != NO_SLOT)
            return;
    }
    Level *level = &hierarchy->levels[depth];
    uint32_t record = history_find(&level->history, line_request.address >> level->cache.line_shift);
    Resident resident = {.record = record, .prefetched = true, .transient = transient};
    history_touch(&level->history, record);
    level->counts.prefetches++;
    if (depth == LEVEL_L1D) {
        fill_l1(hierarchy, &line_request, resident, false);
    } else {
        LineResponse response = outer_get(hierarchy, depth, &line_request);
        resident.ready = response.ready;
        resident.dirty = response.dirty;
        outer_install(hierarchy, depth, &line_request, resident);
    }
}

// A stream's lead grows by a line each time that it is confirmed, so short runs waste little.
static void run_prefetcher(Hierarchy *hierarchy, LineRequest line_request, uint64_t pc) {
    Prefetcher *prefetcher = &hierarchy->prefetcher;
    unsigned shift = hierarchy->levels[LEVEL_L1D].cache.line_shift;
    Stream *stream = prefetcher_train(prefetcher, line_request.address >> shift, pc);
    if (!stream)
        return;
    uint32_t room = prefetcher_room(prefetcher, stream);
    for (int step = 0; step < 2 && stream->near < prefetcher->near_depth && stream->near < room; step++) {
        line_request.address = (stream->line + stream->stride * ++stream->near) << shift;
        prefetch_line(hierarchy, LEVEL_L1D, line_request, false);
    }
    if (hierarchy->depth == 1)
        return;
    if (stream->far < stream->near)
        stream->far = stream->near;
    for (int step = 0; step < 2 && stream->far < prefetcher->far_depth && stream->far < room; step++) {
        line_request.address = (stream->line + stream->stride * ++stream->far) << shift;
        prefetch_line(hierarchy, LEVEL_L2, line_request, false);
    }
}

// Sends a line that stores are filling past the caches, if they have filled enough lines before it.
static bool stream_store(Hierarchy *hierarchy, const Access *access, const LineRequest *line_request,
                         Request *request) {
    WriteStream *stream = &hierarchy->write_stream;
    uint64_t line = line_request->address >> hierarchy->levels[LEVEL_L1D].cache.line_shift;
    bool continues = line == stream->line + 1 && stream->written == UINT64_MAX;
    stream->run = continues ? stream->run + (stream->run < UINT32_MAX) : 0;
    stream->line = line;
    stream->written = 0;

    unsigned depth = 0;
    while (depth < hierarchy->depth && stream->thresholds[depth] && stream->run >= stream->thresholds[depth])
        depth++;
    bool announced = access->transfer == TRANSFER_ZERO || (access->non_temporal && continues);
    if (!depth && announced && stream->thresholds[LEVEL_L1D])
        depth = 1;
    stream->bypassing = depth > 0;
    if (!depth)
        return false;
    // A level that already holds the line takes the write.
    for (unsigned inner = depth - 1; inner > 0; inner--) {
        const Cache *cache = &hierarchy->levels[inner].cache;
        depth = cache_find(cache, line_request->address >> cache->line_shift) != NO_SLOT ? inner : depth;
    }
    hierarchy->counts.streamed_lines++;
    uint64_t taken = outer_put(hierarchy, depth, line_request, true);
    request->ready = taken > request->ready ? taken : request->ready;
    return true;
}

// Returns the slot that the line now has, or NO_SLOT if a store streamed past the cache.
static int32_t miss_l1(Hierarchy *hierarchy, const Access *access, LineRequest *line_request,
                       Request *request) {
    Level *l1 = &hierarchy->levels[LEVEL_L1D];
    uint64_t line = line_request->address >> l1->cache.line_shift;
    uint32_t record = history_find(&l1->history, line);
    bool stores = access->transfer == TRANSFER_STORE || access->transfer == TRANSFER_ZERO;
    bool merges = stores && hierarchy->write_stream.bypassing && hierarchy->write_stream.line == line;
    if (!merges) {
        request->misses->counts[LEVEL_L1D][level_miss(l1, record, access->owner)]++;
        count_set_miss(hierarchy, line, request->horizon);
    }
    if (merges || (stores && stream_store(hierarchy, access, line_request, request))) {
        l1->history.records[record].accesses++;
        return NO_SLOT;
    }
    history_touch(&l1->history, record); // a streamed line would pass by a fully associative cache too
    int32_t slot = fill_l1(hierarchy, line_request,
                           (Resident){.record = record, .transient = access->non_temporal}, !stores);
    // A store waits for a fill buffer in the store buffer, not in the pipeline.
    if (!stores && line_request->cycle > request->accepted)
        request->accepted = line_request->cycle;
    return slot;
}

static uint32_t *slot_hint(Hierarchy *hierarchy, uint64_t line) {
    return &hierarchy->slot_hints[(line + (line >> 11) * 331) % SLOT_HINTS];
}

// A bit for each 64th of a line, from `first` to `last`.
static uint64_t parts_touched(unsigned shift, uint64_t first, uint64_t last) {
    uint64_t offsets = ((uint64_t)1 << shift) - 1;
    unsigned low = first & 63, high = last & 63;
    if (shift != 6) {
        low = (first & offsets) << 6 >> shift;
        high = ((((last & offsets) + 1) << 6) - 1) >> shift;
    }
    return ((uint64_t)2 << high) - ((uint64_t)1 << low);
}

static void use_line(Level *l1, Resident *resident, const Access *access, uint64_t touched,
                     Request *request) {
    l1->history.records[resident->record].accesses++;
    resident->used |= touched;
    resident->dirty |= access->transfer != TRANSFER_LOAD;
    if (resident->ready > request->ready)
        request->ready = resident->ready;
}

// What a plain hit does not need: a search, a miss, or a first use of a prefetched line.
static OUT_OF_LINE __attribute__((flatten)) void seek_line(Hierarchy *hierarchy, const Access *access,
                                                           uint64_t address, uint64_t cycle, uint64_t touched,
                                                           Request *request) {
    Level *l1 = &hierarchy->levels[LEVEL_L1D];
    LineRequest line_request = {address, cycle, request->horizon, request->misses, access->owner, false};
    uint64_t line = address >> l1->cache.line_shift;
    int32_t slot = cache_find(&l1->cache, line);
    bool trains = slot == NO_SLOT;
    if (trains)
        slot = miss_l1(hierarchy, access, &line_request, request);
    else
        level_hit(l1, slot);
    if (slot == NO_SLOT)
        return;
    *slot_hint(hierarchy, line) = slot;
    Resident *resident = &l1->residents[slot];
    use_line(l1, resident, access, touched, request);
    if (resident->prefetched) {
        resident->prefetched = false;
        l1->counts.useful_prefetches++;
        l1->counts.late_prefetches += resident->ready > line_request.cycle;
        trains = true;
    }
    // Stores that fill whole lines are about to stream, and fetching ahead of them would prevent it.
    const WriteStream *stream = &hierarchy->write_stream;
    if (trains && !(stream->line == line && stream->run && stream->thresholds[LEVEL_L1D]))
        run_prefetcher(hierarchy, line_request, request->pc);
}

static void access_line(Hierarchy *hierarchy, const Access *access, uint64_t first, uint64_t last,
                        Request *request) {
    Level *l1 = &hierarchy->levels[LEVEL_L1D];
    uint64_t line = first >> l1->cache.line_shift, touched = parts_touched(l1->cache.line_shift, first, last);
    uint64_t cycle = tlb_translate(hierarchy, first, request);
    if (cycle > request->accepted)
        request->accepted = cycle;
    uint32_t slot = *slot_hint(hierarchy, line);
    if (l1->cache.tags[slot] == line + 1 && !l1->residents[slot].prefetched) {
        level_hit(l1, slot);
        use_line(l1, &l1->residents[slot], access, touched, request);
    } else {
        seek_line(hierarchy, access, first, cycle, touched, request);
    }
    l1->counts.owners[access->owner].accesses++;
    if (hierarchy->write_stream.line == line && access->transfer != TRANSFER_LOAD)
        hierarchy->write_stream.written |= touched;
}

static OUT_OF_LINE void access_lines(Hierarchy *hierarchy, const Access *access, uint64_t offsets,
                                     Request *request) {
    uint64_t first = access->address, last = first + access->size - 1;
    for (; (first ^ last) > offsets; first = (first | offsets) + 1)
        access_line(hierarchy, access, first, first | offsets, request);
    access_line(hierarchy, access, first, last, request);
}

bool hierarchy_hit(Hierarchy *hierarchy, const Access *access, uint64_t cycle, uint32_t *wait) {
    Level *l1 = &hierarchy->levels[LEVEL_L1D];
    uint64_t first = access->address, line = first >> USUAL_LINE_SHIFT;
    unsigned offset = first & 63, size = access->size;
    if (access->transfer != TRANSFER_LOAD || size - 1 > 63 - offset || !hierarchy->has_usual_l1)
        return false;
    uint32_t slot = *slot_hint(hierarchy, line);
    Resident *resident = &l1->residents[slot];
    if (l1->cache.tags[slot] != line + 1 || resident->prefetched || !tlb_hit(&hierarchy->tlb, first))
        return false;
    resident->used |= UINT64_MAX >> (64 - size) << offset;
    level_hit(l1, slot);
    l1->history.records[resident->record].accesses++;
    OwnerCounts *counts = &l1->counts.owners[access->owner];
    counts->accesses++;
    *wait = resident->ready > cycle ? resident->ready - cycle : 0;
    counts->wait_cycles += *wait;
    return true;
}

// The pipeline stands still for any wait states.
static OUT_OF_LINE void access_uncached(Hierarchy *hierarchy, const Access *access, Request *request) {
    if (access->transfer == TRANSFER_PREFETCH)
        return;
    OwnerCounts *counts = &hierarchy->levels[LEVEL_L1D].counts.owners[access->owner];
    uint32_t wait = outer_latency(hierarchy, access->owner);
    counts->accesses++;
    counts->wait_cycles += wait;
    request->accepted = request->ready = request->cycle + wait;
}

void hierarchy_access(Hierarchy *hierarchy, const Access *access, Request *request) {
    request->accepted = request->ready = request->cycle;
    if (hierarchy->uncached_owners >> access->owner & 1) {
        access_uncached(hierarchy, access, request);
        return;
    }
    if (access->transfer == TRANSFER_PREFETCH) {
        unsigned depth = (access->level < hierarchy->depth ? access->level : hierarchy->depth) - 1;
        LineRequest line_request = {access->address, request->cycle, request->horizon,
                                    .owner = access->owner};
        hierarchy->counts.software_prefetches++;
        prefetch_line(hierarchy, depth, line_request, access->non_temporal && depth == LEVEL_L1D);
        return;
    }
    uint64_t offsets = ((uint64_t)1 << hierarchy->levels[LEVEL_L1D].cache.line_shift) - 1;
    uint64_t first = access->address, last = first + access->size - 1;
    if ((first ^ last) <= offsets)
        access_line(hierarchy, access, first, last, request);
    else
        access_lines(hierarchy, access, offsets, request);
    if (request->accepted > request->ready)
        request->ready = request->accepted;
    hierarchy->levels[LEVEL_L1D].counts.owners[access->owner].wait_cycles += request->ready - request->cycle;
}

static OUT_OF_LINE void miss_code(Hierarchy *hierarchy, uint64_t line, Request *request) {
    Level *l1 = &hierarchy->levels[LEVEL_L1I];
    uint32_t record = history_find(&l1->history, line);
    request->misses->counts[LEVEL_L1I][level_miss(l1, record, OWNER_CODE)]++;
    history_touch(&l1->history, record);
    LineRequest line_request = {request->pc,     request->cycle, request->horizon,
                                request->misses, OWNER_CODE,     true};
    request->ready = outer_get(hierarchy, LEVEL_L1I, &line_request).ready;
    outer_install(hierarchy, LEVEL_L1I, &line_request, (Resident){.record = record});
}

void hierarchy_fetch(Hierarchy *hierarchy, Request *request) {
    Level *l1 = &hierarchy->levels[LEVEL_L1I];
    uint64_t line = request->pc >> l1->cache.line_shift;
    uint32_t *hint = &hierarchy->code_hints[line % CODE_HINTS];
    l1->counts.owners[OWNER_CODE].accesses++;
    request->ready = request->cycle;
    if (hierarchy->uncached_fetch) {
        request->ready += hierarchy->code_latency;
        return;
    }
    int32_t slot = l1->cache.tags[*hint] == line + 1 ? (int32_t)*hint : cache_find(&l1->cache, line);
    if (slot == NO_SLOT) {
        miss_code(hierarchy, line, request);
        return;
    }
    *hint = slot;
    level_hit(l1, slot);
}
