#include "emulator/site.h"

#include <stddef.h>

enum { WORD_OFFSET_BITS = 2 };

// The low two bits of a key are zero except in Thumb code, so they are moved to the top of the hash. The
// higher bits are folded in, so that code in different files does not collide.
static uint32_t bucket_of(uint64_t key) {
    uint64_t word = key >> WORD_OFFSET_BITS;
    return (word ^ word / SITE_BUCKETS ^ key * (SITE_BUCKETS >> WORD_OFFSET_BITS)) % SITE_BUCKETS;
}

Site *site_find(const SiteTable *table, uint64_t key) {
    Site *site = table->buckets[bucket_of(key)];
    while (site && (site->address | site->thumb) != key)
        site = site->same_bucket;
    return site;
}

void site_insert(SiteTable *table, Site *site) {
    // The hook tests the successor's address without first testing for null.
    site->successor = site;
    Site **bucket = &table->buckets[bucket_of(site->address | site->thumb)];
    site->same_bucket = *bucket;
    *bucket = site;
}

void site_touch(SiteTable *table, Site *site) {
    site->counters.address = site->address;
    site->next_touched = NULL;
    *(table->touched++ ? &table->last_touched->next_touched : &table->first_touched) = site;
    table->last_touched = site;
}

void site_collect(SiteTable *table, Counters *out) {
    for (Site *site = table->first_touched; table->touched; site = site->next_touched, table->touched--) {
        if (out)
            *out++ = site->counters;
        site->counters = (Counters){0};
    }
}
