#include "cycle_model/segment.h"

// A position goes in the top bits of a fact, above any guest address that a fact may hold.
enum { KEY_POSITION_SHIFT = 54 };

void segment_add(Segment *segment, const Operation *operation, unsigned access_count) {
    INVARIANT(segment->count < MAX_STEPS && segment->access_count + access_count <= SEGMENT_ACCESSES);
    segment->entries[segment->count++] = (SegmentEntry){operation, .access_count = access_count};
    if (access_count)
        segment->access_count += access_count;
}

void segment_mark(Segment *segment, uint64_t fact) {
    uint64_t key =
        (segment->key ^ fact ^ (uint64_t)segment->count << KEY_POSITION_SHIFT) * 0x9e3779b97f4a7c15u;
    segment->key = (key ^ key >> 32) + 1;
}

void segment_clear(Segment *segment) {
    segment->key = segment->count = segment->access_count = 0;
}
