/* Decides whether a release may go by without the supervisor reading the resident totals first.
 *
 * Resident memory falls only by releases. So at any moment since the last look it was at most what
 * the next look finds, plus what was mapped then and has been released since. A mapping that comes
 * and goes a million times counts there once. While that bound is small, nothing need be done.
 *
 * Past it the agent takes a look of its own. The process has grown by at most a page for each fault
 * since the last stop, less what mincore found in the ranges released. If that leaves it below its
 * recorded peak, there is no peak to lose.
 *
 * Threads race over these counts, which costs at most one release's worth for each. */
#include "tracer/agent/inside/inside.h"

#include <linux/resource.h>
#include <sys/syscall.h>

/* Each may be one fault, and takes longer to release than a stop does. */
#define LARGE_BYTES (2 << 20)
/* The kernel's high-water mark is inherited over exec, and shows nothing until it is passed. */
#define INHERITED_SLACK_BYTES (8 << 20)

static Young *young_at(uint64_t start)
{
    return &config.state->young[hash_to_bits(start, YOUNG_BITS)];
}

void release_note_mapping(Extent range, bool is_anonymous)
{
    State *state = config.state;
    int64_t bytes = (int64_t)(range.end - range.start);
    int64_t now = atomic_fetch_add(&state->young_now, bytes) + bytes;
    *young_at(range.start) =
        (Young){range.start, bytes >> 12, LOAD(state->generation), is_anonymous};
    if (now > LOAD(state->young_peak))
        STORE(state->young_peak, now);
}

static void start_again(State *state)
{
    STORE(state->old_released, 0);
    STORE(state->young_released, 0);
    STORE(state->young_now, 0);
    STORE(state->young_peak, 0);
    state->generation++;
}

/* -1 when that is unknown. */
static int64_t resident_bytes(Extent range, uint8_t *buffer)
{
    uint64_t pages = (range.end - range.start) / config.page_bytes, resident = 0;
    if (pages > RECORD_WORDS_MAX * sizeof(uint64_t) ||
        call_gate(range.start, range.end - range.start, (long)buffer, 0, 0, 0, SYS_mincore))
        return -1;
    for (unsigned i = 0; i < pages; i++)
        resident += buffer[i] & 1;
    return (int64_t)(resident * config.page_bytes);
}

static bool look(int64_t leaving, int64_t bound, uint8_t *buffer)
{
    State *state = config.state;
    const volatile Allowance *allowance = &config.allowance;
    const struct rusage *usage = (struct rusage *)buffer;
    if (call_gate(RUSAGE_SELF, (long)usage, 0, 0, 0, 0, SYS_getrusage))
        return false;
    int64_t faults = usage->ru_minflt + usage->ru_majflt, high = usage->ru_maxrss * 1024;
    bool hides_huge =
        allowance->huge_bytes && (uint64_t)high > allowance->peak_bytes + INHERITED_SLACK_BYTES;
    int64_t faulted = faults - LOAD(state->base_faults), page = (int64_t)config.page_bytes;
    int64_t growth =
        faulted * (hides_huge ? (int64_t)allowance->huge_bytes : page) - LOAD(state->credit);
    int64_t fallen = atomic_fetch_add(&state->fallen, bound) + bound;
    bool is_allowed = faulted >= 0 && growth <= allowance->headroom_bytes &&
                      leaving < LARGE_BYTES &&
                      high - LOAD(state->base_high) <= allowance->unseen_bytes &&
                      fallen - faulted * page <= allowance->fall_bytes;
    if (!is_allowed) {
        STORE(state->base_faults, faults);
        STORE(state->base_high, high);
        STORE(state->credit, 0);
        STORE(state->fallen, 0);
    }
    start_again(state);
    return is_allowed;
}

bool release_is_allowed(Extent range, bool is_anonymous, bool unmaps, uint8_t *buffer)
{
    State *state = config.state;
    int64_t bytes = (int64_t)(range.end - range.start), unseen = config.allowance.unseen_bytes;
    Young *young = young_at(range.start);
    bool is_known = young->start == range.start && young->pages == bytes >> 12;
    bool is_young = is_known && unmaps && young->generation == LOAD(state->generation);
    is_anonymous = is_known ? young->is_anonymous : is_anonymous;
    if (is_known && unmaps)
        young->start = 0;
    /* A small young mapping costs nothing in the bound, so it is not worth a call. */
    int64_t resident = is_anonymous && bytes > (is_young ? unseen / 2 : unseen / 8)
                           ? resident_bytes(range, buffer)
                           : -1;
    int64_t leaving = resident < 0 ? bytes : resident;
    *(is_young ? &state->young_released : &state->old_released) += leaving;
    state->young_now -= is_young ? bytes : 0;
    int64_t peak = LOAD(state->young_peak), released = LOAD(state->young_released);
    int64_t bound = LOAD(state->old_released) + (peak < released ? peak : released);
    bool is_allowed = bound <= unseen || look(leaving, bound, buffer);
    state->credit += resident > 0 && resident < LARGE_BYTES ? resident : 0;
    return is_allowed;
}
