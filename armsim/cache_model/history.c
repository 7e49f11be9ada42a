#include "cache_model/history.h"

#include <stdlib.h>
#include <string.h>

enum { INITIAL_KEYS = 16 };

size_t history_records(uint32_t keys) {
    return keys <= MAX_GROUPS ? (size_t)keys * GROUP_LINES : (size_t)MAX_GROUPS * (GROUP_LINES - 1) + keys;
}

// The entry of the hash table that holds `key`, or the empty one where it belongs.
static uint32_t *key_entry(const History *history, uint64_t key) {
    uint32_t mask = 2 * history->key_room - 1, slot = (key * 0x9e3779b97f4a7c15u >> 32) & mask;
    while (history->table[slot] && history->keys[history->table[slot]] != key)
        slot = (slot + 1) & mask;
    return &history->table[slot];
}

static bool grow_history(History *history, uint32_t room) {
    LineRecord *records = realloc(history->records, sizeof *records * history_records(room));
    history->records = records ? records : history->records;
    uint64_t *keys = realloc(history->keys, sizeof *keys * room);
    history->keys = keys ? keys : history->keys;
    uint32_t *table = records && keys ? calloc(2 * (size_t)room, sizeof *table) : NULL;
    if (!table)
        return false;
    free(history->table);
    history->table = table;
    history->key_room = room;
    for (uint32_t index = 1; index < history->key_count; index++)
        *key_entry(history, keys[index]) = index;
    return true;
}

// Adds a key with zeroed records, and returns the index of the first of them.
static uint32_t add_key(History *history, uint64_t key) {
    INVARIANT(history->key_count < history->key_room);
    uint32_t index = history->key_count++;
    size_t first = history_records(index);
    history->keys[index] = key;
    *key_entry(history, key) = index;
    memset(&history->records[first], 0, (history_records(index + 1) - first) * sizeof(LineRecord));
    return first;
}

bool history_open(History *history, uint32_t capacity) {
    history->capacity = capacity;
    history->key_limit = MAX_HISTORY_KEYS;
    if (!grow_history(history, INITIAL_KEYS))
        return false;
    add_key(history, 0);
    return true;
}

void history_close(History *history) {
    free(history->records);
    free(history->keys);
    free(history->table);
}

// For a line that is in no group yet: starts its group, or finds or adds a lone record once groups have run
// out.
static OUT_OF_LINE uint32_t find_outside_groups(History *history, uint64_t line) {
    bool alone = history->key_count >= MAX_GROUPS;
    uint32_t index = alone ? *key_entry(history, ~line) : 0;
    if (index)
        return history_records(index);
    if (history->exhausted || history->key_count >= history->key_limit ||
        (history->key_count == history->key_room && !grow_history(history, 2 * history->key_room))) {
        history->exhausted = true;
        return 1; // a spare record, so that callers need no check
    }
    return alone ? add_key(history, ~line) : add_key(history, line / GROUP_LINES) + line % GROUP_LINES;
}

uint32_t history_find(History *history, uint64_t line) {
    uint32_t index = *key_entry(history, line / GROUP_LINES);
    return index ? index * GROUP_LINES + line % GROUP_LINES : find_outside_groups(history, line);
}

static void unlink_record(LineRecord *records, const LineRecord *record) {
    records[record->newer].older = record->older;
    records[record->older].newer = record->newer;
}

void history_touch(History *history, uint32_t index) {
    INVARIANT(index && index < history_records(history->key_count));
    INVARIANT(history->resident <= history->capacity);
    LineRecord *records = history->records, *record = &records[index];
    // Record 0 is the head of the ring: its `older` is the most recently used line, and its `newer` the
    // least.
    if (records[0].older == index)
        return;
    if (record->miss_class == MISS_CONFLICT) {
        unlink_record(records, record);
    } else if (history->resident == history->capacity) {
        LineRecord *oldest = &records[records[0].newer];
        oldest->miss_class = MISS_CAPACITY;
        unlink_record(records, oldest);
    } else {
        history->resident++;
    }
    record->miss_class = MISS_CONFLICT;
    record->newer = 0;
    record->older = records[0].older;
    records[record->older].newer = index;
    records[0].older = index;
}

void history_clear_counts(History *history) {
    for (size_t index = 0; index < history_records(history->key_count); index++) {
        history->records[index].accesses = 0;
        memset(history->records[index].misses, 0, sizeof history->records[index].misses);
    }
}
