/* Makes a mapping call for the program, and records it. On any doubt the program goes on to its own
 * system call instruction, and stops there as it would without us. */
#include "tracer/agent/inside/inside.h"

#include <linux/fcntl.h>
#include <linux/mman.h>
#include <linux/stat.h>
#include <sys/syscall.h>

#define MARKER ((uint64_t)AGENT_MARKER << 32)
enum { NUMBER, ARGUMENTS, SITE = ARGUMENTS + 6, FILE_KEY, STACK_POINTER, CALL_WORDS };
enum { STACK_REACH_BYTES = 64 * 1024, REGULAR_FILE = 0100000, FILE_TYPE = 0170000 };

static uint64_t page_up(uint64_t bytes)
{
    return (bytes + config.page_bytes - 1) & -config.page_bytes;
}

static bool meet(Extent a, Extent b)
{
    return a.start < b.end && b.start < a.end;
}

/* A C library wipes the unused part of a thread's stack, which --stacks must see first. */
static bool is_plain(const Entry *entry, Extent range)
{
    uint64_t pointer = entry->registers[SP];
    if (range.start % config.page_bytes || range.end <= range.start ||
        meet(range, (Extent){pointer - STACK_REACH_BYTES, pointer}))
        return false;
    for (unsigned i = 0; i < config.guard_count; i++) {
        if (meet(range, (Extent){config.guards[i].start, config.guards[i].end}))
            return false;
    }
    for (unsigned i = 0; i < config.stack_count; i++) {
        if (meet(range, stack_unpack(config.stacks[i])))
            return false;
    }
    return true;
}

static bool describe_file(Record *record, uint32_t fd)
{
    static const char folder[] = "/proc/thread-self/fd/";
    char link[sizeof folder + 10], *start = link + sizeof link - 1;
    *start = '\0';
    do
        *--start = (char)('0' + fd % 10);
    while (fd /= 10);
    for (unsigned i = sizeof folder - 1; i-- > 0;)
        *--start = folder[i];
    char *path = (char *)&record->at[3];
    long room = (RECORD_WORDS_MAX - 6) * sizeof(uint64_t);
    long length = call_gate(AT_FDCWD, (long)start, (long)path, room, 0, 0, SYS_readlinkat);
    /* Only the supervisor can tell whether a memfd has huge pages. */
    if (length <= 0 || length == room || (record->at[3] & 0xffffffffffffff) == 0x3a64666d656d2f)
        return false;
    path[length] = '\0';
    ring_send(record, RECORD_FILE, 3 + length / sizeof(uint64_t) + 1);
    return true;
}

/* 0 unless it is a regular file. */
__attribute__((noinline)) static uint64_t file_key(int fd, unsigned slot)
{
    Record *record = (Record *)config.state->buffers[slot];
    const struct statx *file = (struct statx *)record;
    if (call_gate(fd, (long)"", AT_EMPTY_PATH | AT_STATX_DONT_SYNC,
                  STATX_TYPE | STATX_INO | STATX_CTIME, (long)file, 0, SYS_statx) ||
        (file->stx_mode & FILE_TYPE) != REGULAR_FILE)
        return 0;
    uint64_t device = (uint64_t)file->stx_dev_major << 32 | file->stx_dev_minor,
             inode = file->stx_ino;
    uint64_t changed = (uint64_t)file->stx_ctime.tv_sec << 30 | file->stx_ctime.tv_nsec;
    uint64_t key = hash_mix(hash_mix(hash_mix(~config.seed, device), inode), changed) | 1;
    _Atomic uint64_t *sent = sent_entry(key);
    if (atomic_load_explicit(sent, memory_order_acquire) == key)
        return key;
    *record = (Record){.thread = NO_THREAD};
    record->at[0] = key;
    record->at[1] = device;
    record->at[2] = inode;
    if (!describe_file(record, fd))
        return 0;
    atomic_store_explicit(sent, key, memory_order_release);
    return key;
}

/* What a call does to pages that exist. */
typedef struct {
    Extent named, released;
    bool is_taken, unmaps, is_anonymous;
} Effect;

static Effect effect_of(const uint64_t *call)
{
    const uint64_t *given = call + ARGUMENTS;
    Extent range = {given[0], given[0] + page_up(given[1])}, none = {0, 0};
    bool runs = given[2] & ~(uint64_t)(PROT_READ | PROT_WRITE);
    switch (call[NUMBER]) {
    case SYS_mmap:
        range = given[3] & MAP_FIXED ? range : none;
        return (Effect){range, range, !runs && !(given[3] & (MAP_HUGETLB | MAP_GROWSDOWN)), true,
                        false};
    case SYS_munmap:
        return (Effect){range, range, range.end > range.start, true, false};
    case SYS_mprotect:
        return (Effect){range, none, !runs && range.end > range.start, false, false};
    case SYS_madvise:
        return (Effect){range, given[2] == MADV_FREE ? none : range,
                        (given[2] == MADV_DONTNEED || given[2] == MADV_FREE) &&
                            range.end > range.start,
                        false, true};
    case SYS_mremap:
        return (Effect){range,
                        {given[0] + page_up(given[2]), range.end},
                        given[3] <= MREMAP_MAYMOVE && range.end > range.start,
                        false,
                        false};
    case SYS_brk:
        range = (Extent){page_up(given[0]), page_up(call_gate(0, 0, 0, 0, 0, 0, SYS_brk))};
        range = range.end > range.start ? range : none;
        return (Effect){range, range, given[0] != 0, false, true};
    default:
        return (Effect){none, none, false, false, false};
    }
}

static bool prepare(const Entry *entry, Record *record)
{
    uint64_t *call = record->at;
    Effect effect = effect_of(call);
    if (!effect.is_taken || (effect.named.end && !is_plain(entry, effect.named)))
        return false;
    Walk walk;
    /* A release has no stack, but the thread that makes it must be known. */
    bool releases = call[NUMBER] == SYS_munmap || call[NUMBER] == SYS_madvise;
    walk_stack(entry, releases ? 0 : config.call_frames, NULL, &walk);
    record->thread = walk.thread;
    if (walk.end == STEP_ASK)
        return false;
    if (!releases)
        call[SITE] = site_of(entry, &walk, 0, NULL, record->slot);
    if (call[NUMBER] == SYS_mmap && !(call[ARGUMENTS + 3] & MAP_ANONYMOUS) &&
        !(call[FILE_KEY] = file_key((int)call[ARGUMENTS + 4], record->slot)))
        return false;
    return effect.released.end <= effect.released.start ||
           release_is_allowed(effect.released, effect.is_anonymous, effect.unmaps,
                              (uint8_t *)config.state->buffers[record->slot]);
}

static long make(const uint64_t *call)
{
    const uint64_t *given = call + ARGUMENTS;
    bool maps = call[NUMBER] == SYS_mmap;
    long result = call_gate(given[0], given[1], given[2], given[3],
                            maps ? (uint32_t)given[4] | MARKER : given[4], maps ? given[5] : MARKER,
                            call[NUMBER]);
    if (maps && result > 0)
        release_note_mapping((Extent){result, result + page_up(given[1])},
                             (given[3] & (MAP_TYPE | MAP_ANONYMOUS)) ==
                                 (MAP_PRIVATE | MAP_ANONYMOUS));
    return result;
}

Outcome call_enter(Entry *entry)
{
    unsigned slot = slot_claim(entry);
    if (slot == SLOT_COUNT)
        return GO_ON;
    RECORD_ON_STACK(record, CALL_WORDS);
    *record = (Record){.slot = slot};
    record->at[NUMBER] = entry->registers[CALL_NUMBER];
    for (unsigned i = 0; i < 6; i++)
        record->at[ARGUMENTS + i] = argument(entry, i);
    record->at[SITE] = record->at[FILE_KEY] = 0;
    record->at[STACK_POINTER] = entry->registers[SP];
    long result = GATE_CLOSED;
    if (prepare(entry, record) &&
        (record->time = read_clock(), ring_try(record, RECORD_CALL, CALL_WORDS))) {
        record->at[0] = result = make(record->at);
        record->time = read_clock();
        ring_send(record, RECORD_RESULT, 1);
    }
    slot_release(slot);
    if (result == GATE_CLOSED)
        return GO_ON;
    entry->registers[0] = result;
    return DONE;
}
