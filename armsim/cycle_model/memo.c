// The method is that of Schnarr and Larus's FastSim. An episode leads from one state of the pipeline to
// another, given a segment's key and the memory system's replies. Episodes that start alike form a tree,
// which forks wherever a reply differed.
#include <string.h>

#include "cycle_model/stages.h"

// What it may spend on learning, and what a recording costs beyond the timing itself, in instructions.
enum { MEMO_STAKE = 1 << 16, MEMO_MOST_CREDIT = 1 << 20, RECORDING_COST = 32, REST_FACTOR = 8 };
enum { EPISODE_BYTES = 1 << 18 }; // more than the longest one takes, with two states

typedef struct State {
    struct State *same_bucket;
    struct Episode *episodes;
    uint32_t length;
    uint16_t words[];
} State;

// A query, with its times from the start of the episode, and the reply that it got.
typedef struct {
    uint64_t pc;
    Misses *misses;
    int32_t cycle, horizon, data_ready;
    uint16_t first_access, access_count;
    Reply reply;
    struct Episode *fork; // the same until here, where it got another reply
} Exchange;

typedef struct {
    uint64_t *counter;
    uint64_t cycles;
} StallDelta;

typedef struct Episode {
    uint64_t key;
    struct Episode *sibling, *older; // from the same state, with another key; recorded before it
    State *end;
    uint64_t repeats; // whose stalls have not been charged yet
    int64_t cycles, retire_cycle, memory_stalls;
    StallDelta *deltas;
    uint32_t delta_count, exchange_count;
    Exchange exchanges[];
} Episode;

static void *arena_end(const Memo *memo) {
    return memo->arena + memo->used;
}

static void arena_take(Memo *memo, size_t bytes) {
    memo->used += (bytes + 7) / 8 * 8;
}

// Null if the pipeline's state has no short form.
static State *present_state(Pipeline *pipeline) {
    Memo *memo = &pipeline->memo;
    State *state = arena_end(memo);
    uint32_t length = snapshot_save(pipeline, state->words);
    if (!length)
        return NULL;
    uint32_t hash = 0;
    for (uint32_t index = 0; index < length; index++)
        hash = hash * 33 + state->words[index];
    State **bucket = &memo->buckets[(hash ^ hash >> 13) % MEMO_BUCKETS];
    for (State *known = *bucket; known; known = known->same_bucket)
        if (known->length == length && !memcmp(known->words, state->words, 2 * length))
            return known;
    state->same_bucket = *bucket, state->episodes = NULL, state->length = length;
    arena_take(memo, sizeof *state + 2 * length);
    return *bucket = state;
}

void memo_wake(Pipeline *pipeline) {
    Memo *memo = &pipeline->memo;
    if (memo->asleep)
        snapshot_restore(pipeline, memo->state->words);
    memo->asleep = false;
    memo->state = NULL;
}

void memo_settle(Memo *memo) {
    for (Episode *episode = memo->newest; episode; episode->repeats = 0, episode = episode->older)
        for (uint32_t index = 0; episode->repeats && index < episode->delta_count; index++)
            *episode->deltas[index].counter += episode->deltas[index].cycles * episode->repeats;
}

static void forget(Pipeline *pipeline) {
    Memo *memo = &pipeline->memo;
    memo_wake(pipeline);
    memo_settle(memo);
    memset(memo->buckets, 0, sizeof memo->buckets);
    memo->newest = NULL;
    memo->used = 0;
}

static bool same_reply(Reply one, Reply other) {
    return !((one.accepted ^ other.accepted) | (one.ready ^ other.ready) | (one.forwarded ^ other.forwarded));
}

// Follows the tree under `episode`. Returns null if it reaches the end, or else where a new fork belongs.
static __attribute__((flatten)) Episode **repeat(Pipeline *pipeline, const Segment *segment,
                                                 Episode *episode) {
    Memo *memo = &pipeline->memo;
    uint64_t origin = pipeline->cycle;
    for (Exchange *asked = episode->exchanges, *end = asked + episode->exchange_count; asked < end; asked++) {
        const Access *accesses = &segment->accesses[asked->first_access];
        Reply reply;
        if (asked->access_count != 1 || !load_store_hit(pipeline, accesses, origin + asked->cycle, &reply))
            reply = load_store_reply(pipeline, &(Query){asked->pc, asked->misses, accesses,
                                                        asked->access_count, origin + asked->cycle,
                                                        origin + asked->horizon, origin + asked->data_ready});
        while (!same_reply(reply, asked->reply)) {
            size_t index = asked - episode->exchanges;
            if (!asked->fork) {
                for (memo->known = 0; memo->known < index; memo->known++)
                    memo->replies[memo->known] = episode->exchanges[memo->known].reply;
                memo->replies[memo->known++] = reply;
                return &asked->fork;
            }
            episode = asked->fork;
            asked = &episode->exchanges[index];
            end = episode->exchanges + episode->exchange_count;
        }
    }
    episode->repeats++;
    pipeline->cycle = origin + episode->cycles;
    pipeline->scheduler.retire_cycle = origin + episode->retire_cycle;
    pipeline->memory_stalls += episode->memory_stalls;
    memo->state = episode->end;
    memo->asleep = true;
    return NULL;
}

OUT_OF_LINE Reply memo_record_query(Pipeline *pipeline, Query query) {
    Memo *memo = &pipeline->memo;
    uint32_t index = memo->draft->exchange_count++;
    Reply reply = index < memo->known ? memo->replies[index] : load_store_reply(pipeline, &query);
    memo->draft->exchanges[index] =
        (Exchange){query.pc,
                   query.misses,
                   query.cycle - memo->origin,
                   query.horizon - memo->origin,
                   query.data_ready - memo->origin,
                   query.access_count ? query.accesses - memo->segment->accesses : 0,
                   query.access_count,
                   .reply = reply};
    return reply;
}

// Times the segment, and keeps the episode at `link`.
static OUT_OF_LINE void record(Pipeline *pipeline, const Segment *segment, Episode **link) {
    Memo *memo = &pipeline->memo;
    memo_wake(pipeline);
    Episode *episode = memo->draft = arena_end(memo);
    *episode = (Episode){segment->key, .older = memo->newest, .memory_stalls = -pipeline->memory_stalls};
    memo->segment = segment;
    memo->origin = pipeline->cycle;

    StallDelta deltas[MAX_STEPS * STALLS];
    const Access *accesses = segment->accesses;
    for (const SegmentEntry *entry = segment->entries; entry < segment->entries + segment->count; entry++) {
        uint64_t *stalls = entry->operation->charges->stalls, before[STALLS];
        memcpy(before, stalls, sizeof before);
        pipeline_step(pipeline, entry, accesses);
        accesses += entry->access_count;
        for (unsigned cause = 0; cause < STALLS; cause++) {
            deltas[episode->delta_count] = (StallDelta){&stalls[cause], stalls[cause] - before[cause]};
            episode->delta_count += stalls[cause] != before[cause];
        }
    }
    memo->draft = NULL;
    episode->cycles = pipeline->cycle - memo->origin;
    episode->retire_cycle = pipeline->scheduler.retire_cycle - memo->origin;
    episode->memory_stalls += pipeline->memory_stalls;
    arena_take(memo, sizeof *episode + episode->exchange_count * sizeof(Exchange));
    episode->deltas = memcpy(arena_end(memo), deltas, episode->delta_count * sizeof(StallDelta));
    arena_take(memo, episode->delta_count * sizeof(StallDelta));
    if ((episode->end = memo->state = present_state(pipeline)))
        *link = memo->newest = episode;
}

// Where states seldom recur, recording only wastes time, so it rests until plain timing has paid for a new
// try.
static bool rests(Memo *memo, const Segment *segment) {
    if (memo->credit >= 0)
        return false;
    memo->credit += segment->count;
    memo->credit = memo->credit < 0 ? memo->credit : MEMO_STAKE;
    return true;
}

bool memo_time(Pipeline *pipeline, const Segment *segment) {
    Memo *memo = &pipeline->memo;
    if (!memo->enabled || rests(memo, segment))
        return false;
    if (memo->used + EPISODE_BYTES > memo->arena_bytes)
        forget(pipeline);
    if (!memo->state && !(memo->state = present_state(pipeline)))
        return false;
    Episode **link = &memo->state->episodes;
    while (*link && (*link)->key != segment->key)
        link = &(*link)->sibling;
    memo->known = 0;
    if (*link && !(link = repeat(pipeline, segment, *link))) {
        memo->credit += memo->credit < MEMO_MOST_CREDIT ? segment->count : 0;
        memo->repeated += segment->count;
        return true;
    }
    record(pipeline, segment, link);
    memo->credit -= RECORDING_COST + segment->count / 2;
    memo->credit = memo->credit < 0 ? -MEMO_STAKE * REST_FACTOR : memo->credit;
    return true;
}
