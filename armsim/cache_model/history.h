// A record for every line that a cache level has met: its counters, and its place in a fully
// associative LRU cache of the same size. That shadow cache tells conflict misses from capacity misses.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "inlining.h"

typedef enum { MISS_COMPULSORY, MISS_CAPACITY, MISS_CONFLICT, MISS_CLASSES } MissClass;
// Records come in groups of neighbouring lines, which are quick to find. Scattered addresses would waste most
// of each group, so once there are MAX_GROUPS, a line that is in none of them gets a record by itself.
enum { GROUP_LINES = 64, MAX_GROUPS = 32768 };

typedef struct {
    uint32_t newer, older; // neighbours in the shadow cache; record 0 closes the ring
    uint32_t accesses, misses[MISS_CLASSES];
    uint8_t verdict; // the MissClass of a miss on this line now
    uint8_t evictor; // the owner of the line that last replaced it
    uint32_t unused; // so that no record straddles a line of the host
} LineRecord;

typedef struct {
    LineRecord *records; // GROUP_LINES for each group, then one for each lone line; group 0 holds no lines
    uint64_t *keys;      // a group's first line / GROUP_LINES; from MAX_GROUPS on, a lone line's complement
    uint32_t *table;     // hash table of indices into `keys`, twice `key_room` long
    uint32_t key_count, key_room, key_limit, resident, capacity;
    bool exhausted; // the host's memory or `key_limit` ran out, and the counts are void
} History;

bool history_open(History *history, uint32_t capacity);
void history_close(History *history);
uint32_t history_find(History *history, uint64_t line);
size_t history_records(uint32_t keys); // how many records belong to the first so many keys
void history_touch(History *history, uint32_t index);
void history_clear_counts(History *history);
