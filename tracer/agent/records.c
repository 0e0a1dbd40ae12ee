#include "tracer/agent/records.h"

#include "base/units.h"
#include "tracer/agent/main_stack.h"
#include "tracer/kernel/filter.h"
#include "tracer/model/backing.h"
#include "tracer/model/in_flight.h"
#include "tracer/model/unwind.h"

#include <sys/mman.h>
#include <sys/sysmacros.h>

enum { FILES_PER_ROUND = 1 << 14, SITES_PER_ROUND = 1 << 18, PREFETCH_RECORDS = 8 };
#define BLOCK_BYTES_MAX (UINT64_C(1) << 47)
#define HEAP_BYTES_MAX (UINT64_C(1) << 52)

/* Both begin with the round in which they were described. */
typedef struct {
    unsigned round;
    uint32_t stack, kind;
    uint32_t owner; /* in Blocks, plus one; 0 until it is needed */
} Site;

typedef struct {
    unsigned round;
    struct stat status;
    char path[];
} File;

void records_init(Agent *agent)
{
    agent->pending = g_array_new(false, false, sizeof(uint64_t));
    agent->applied_words = 0;
    agent->sites = g_hash_table_new_full(hash_wide_key, NULL, NULL, g_free);
    agent->files = g_hash_table_new_full(hash_wide_key, NULL, NULL, g_free);
    agent->resizing = g_hash_table_new_full(hash_wide_key, NULL, NULL, g_free);
    for (int i = 0; i < SLOT_COUNT; i++)
        agent->ghosts[i] = (Ghost){.task.tid = -1 - i};
}

void records_deinit(Agent *agent)
{
    g_array_unref(agent->pending);
    g_hash_table_unref(agent->sites);
    g_hash_table_unref(agent->files);
    g_hash_table_unref(agent->resizing);
}

static void note_damage(Agent *agent)
{
    if (!agent->is_declined)
        profile_add_note(
            agent->space->model->recorder->facts,
            "%s wrote over pagetrace's agent, so some of its calls have no call stack.",
            process_name(agent->space->owner->record));
    agent->needs_reconciling = true;
    agent_silence(agent, "wrote over pagetrace's agent");
}

static bool append_words(Agent *agent, uint64_t address, unsigned count)
{
    unsigned length = agent->pending->len;
    g_array_set_size(agent->pending, length + count);
    if (!count || agent_read(agent, address, &g_array_index(agent->pending, uint64_t, length),
                             count * sizeof(uint64_t)))
        return true;
    g_array_set_size(agent->pending, length);
    return false;
}

bool records_fetch(Agent *agent)
{
    Config *config = &agent->config;
    State state;
    if (agent->space->state == SPACE_EXECING ||
        !agent_read(agent, (uintptr_t)config->state, &state, offsetof(State, young)))
        return false;
    agent->has_just_looked = !state.fallen;
    uint64_t words = state.head - config->tail, at = config->tail % config->ring_words;
    if (words > config->ring_words || (state.magic != AGENT_MAGIC && !agent->is_declined))
        note_damage(agent);
    if (words > config->ring_words || !words)
        return state.lock;
    uint64_t first = MIN(words, config->ring_words - at);
    if (append_words(agent, (uintptr_t)(config->ring + at), first))
        append_words(agent, (uintptr_t)config->ring, words - first);
    config->tail += words;
    if (agent->has_call_hooks)
        main_stack_look(agent);
    agent_write_config(agent);
    return state.lock;
}

void records_fetch_one(Agent *agent, uint64_t address)
{
    Record head;
    if (agent_read(agent, address, &head, sizeof head) && head.words <= RECORD_WORDS_MAX)
        append_words(agent, address, head.words);
}

static bool is_stack(const Model *model, uint64_t stack)
{
    return stack && stack < model->library.call_stacks.tree.pairs->len;
}

static gboolean is_stale(G_GNUC_UNUSED void *key, void *description, void *round)
{
    return *(unsigned *)description != GPOINTER_TO_UINT(round);
}

/* Descriptions stay for a round after their seed, since records that name them may be on their way.
 */
static void count_description(Agent *agent, unsigned per_round)
{
    if ((agent->described += SITES_PER_ROUND / per_round) < SITES_PER_ROUND)
        return;
    g_hash_table_foreach_remove(agent->sites, is_stale, GUINT_TO_POINTER(agent->round));
    g_hash_table_foreach_remove(agent->files, is_stale, GUINT_TO_POINTER(agent->round));
    agent->described = 0;
    agent->round++;
    agent_renew_seed(agent);
}

static void define_site(Agent *agent, const Record *record)
{
    Model *model = agent->space->model;
    uint64_t facts = record->at[1];
    const uint64_t *at = record->at + 2, *end = (const uint64_t *)record + record->words;
    Site site = {agent->round, (facts >> SITE_STACK_SHIFT) - 1, model->agents->malloc_kind, 0};
    if (facts & SITE_NAMED && end - at >= SITE_NAME_WORDS) {
        g_autofree char *name = g_strndup((const char *)at, SITE_NAME_WORDS * sizeof *at);
        site.kind = recorder_kind(model->recorder, KIND_BLOCKS, *name ? name : "(unnamed)");
        at += SITE_NAME_WORDS;
    }
    if (!is_stack(model, site.stack)) {
        Backtrace backtrace;
        backtrace.cut_short = facts & SITE_CUT_SHORT;
        for (backtrace.count = 0; at < end && backtrace.count < UNWIND_FRAMES_MAX; at++)
            backtrace.frames[backtrace.count++] = unwinder_locate(agent->space->code.unwinder, *at);
        site.stack = model_intern_stack(model, &backtrace);
    }
    if (!g_hash_table_contains(agent->sites, (void *)record->at[0]))
        g_hash_table_insert(agent->sites, (void *)record->at[0], g_memdup2(&site, sizeof site));
    count_description(agent, SITES_PER_ROUND);
}

/* A small number is one of our own stacks, plus one. */
static Site *find_site(Agent *agent, uint64_t key)
{
    Model *model = agent->space->model;
    Site *site = g_hash_table_lookup(agent->sites, (void *)key);
    if (site && !agent->space->owner->paused)
        return site;
    uint32_t kind = site ? site->kind : model->agents->malloc_kind;
    uint32_t stack = agent->space->owner->paused ? model_pseudo_stack(model, FRAME_PAUSED)
                     : is_stack(model, key - 1)  ? key - 1
                                                 : model_pseudo_stack(model, FRAME_NO_STACK);
    key = (uint64_t)kind << 33 | stack;
    if (!(site = g_hash_table_lookup(agent->sites, (void *)key)))
        g_hash_table_insert(agent->sites, (void *)key,
                            site = g_memdup2(&(Site){agent->round, stack, kind, 0}, sizeof *site));
    return site;
}

static void define_file(Agent *agent, const Record *record)
{
    size_t room = (record->words - 5) * sizeof(uint64_t);
    File *file = g_malloc0(sizeof *file + room + 1);
    file->status = (struct stat){.st_dev = makedev(record->at[1] >> 32, (uint32_t)record->at[1]),
                                 .st_ino = record->at[2],
                                 .st_mode = S_IFREG};
    proc_trim_path(memcpy(file->path, record->at + 3, room));
    g_hash_table_insert(agent->files, (void *)record->at[0], file);
    file->round = agent->round;
    count_description(agent, FILES_PER_ROUND);
}

static void end_ghost(Ghost *ghost)
{
    task_end_call(&ghost->task);
    ghost->is_open = false;
}

static void begin_call(Agent *agent, const Record *record, Task *thread)
{
    enum { SITE = 7, FILE_KEY, STACK_POINTER };
    Ghost *ghost = &agent->ghosts[record->slot % SLOT_COUNT];
    end_ghost(ghost);
    main_stack_check_peak(agent);
    ghost->task.tracee = agent->space->owner;
    Call *call = &ghost->call;
    *call = (Call){.id = call_identify(arch_conventions[0].audit_arch, record->at[0]),
                   .word_bytes = 8,
                   .is_past = true};
    memcpy(call->arguments, record->at + 1, sizeof call->arguments);
    if (call->id < CALL_MMAP || call->id > CALL_MADVISE)
        return;
    ghost->is_open = true;
    if (call_enter(&ghost->task, call) != NEED_RESULT_AND_STACK)
        return;
    call->stack = find_site(agent, record->at[SITE])->stack;
    const File *file = g_hash_table_lookup(agent->files, (void *)record->at[FILE_KEY]);
    call_describe(&ghost->task, call, file ? file->path : NULL, file ? &file->status : NULL);
    if (thread)
        model_notify(agent->space->model, seen, thread, record->at[STACK_POINTER], 0);
}

/* No address space is that large, and the agent takes no huge mapping: the record is damaged. */
static bool is_impossible(const Call *call, uint64_t result)
{
    enum { ADDRESS_BITS = 57 };
    uint64_t length = call->id == CALL_BRK ? 0 : call->arguments[1];
    uint64_t new_length = call->id == CALL_MREMAP ? call->arguments[2] : 0;
    return (result | length | new_length) >> ADDRESS_BITS ||
           (call->id == CALL_MMAP && call->arguments[3] & MAP_HUGETLB);
}

static void end_call(Agent *agent, const Record *record)
{
    Ghost *ghost = &agent->ghosts[record->slot % SLOT_COUNT];
    bool failed =
        record->at[0] >= (uint64_t)GATE_CLOSED || is_impossible(&ghost->call, record->at[0]);
    if (ghost->is_open && ghost->task.call.awaits_result)
        call_exit(&ghost->task, &ghost->call, record->at[0], failed);
    agent->needs_reconciling |= failed && range_bytes(ghost->task.call.range);
    end_ghost(ghost);
}

static void allocate(Agent *agent, const Record *record)
{
    Model *model = agent->space->model;
    uint64_t bytes = record->at[2];
    if (bytes > BLOCK_BYTES_MAX ||
        model->recorder->whole->trackers[METRIC_HEAP]->now.bytes > HEAP_BYTES_MAX) {
        profile_add_note(model->recorder->facts, "Blocks of impossible sizes were left out.");
        return;
    }
    Site *site = find_site(agent, record->at[1]);
    site->owner = site->owner
                      ?: blocks_add_owner(agent->blocks, site->stack, site->kind,
                                          site->kind != model->agents->malloc_kind) +
                             1;
    Block block = {.address = record->at[0],
                   .owner = site->owner - 1,
                   .bytes = bytes,
                   .samples = record->at[3] & 3,
                   .slack_bytes = MIN(record->at[3] >> 2, UINT32_MAX)};
    blocks_allocate(agent->blocks, &block);
}

static void end_resize(Agent *agent, uint64_t token, bool failed)
{
    Block *block = g_hash_table_lookup(agent->resizing, (void *)token);
    if (block)
        blocks_end_resize(agent->blocks, block, failed);
    g_hash_table_remove(agent->resizing, (void *)token);
}

static void apply_to_blocks(Agent *agent, const Record *record)
{
    if (record->type == RECORD_ALLOCATE) {
        allocate(agent, record);
    } else if (record->type == RECORD_FREE) {
        blocks_free(agent->blocks, record->at[0]);
    } else if (record->type == RECORD_RESIZE_END) {
        end_resize(agent, record->at[0], record->at[1]);
    } else {
        end_resize(agent, record->at[1], true);
        Block block = blocks_begin_resize(agent->blocks, record->at[0]);
        g_hash_table_insert(agent->resizing, (void *)record->at[1],
                            g_memdup2(&block, sizeof block));
    }
}

static void apply(Agent *agent, const Record *record)
{
    Model *model = agent->space->model;
    Task *thread = record->thread < STACK_COUNT ? agent->threads[record->thread] : NULL;
    bool is_in_scope = thread && thread->scopes.open;
    if (is_in_scope)
        spans_charge(&model->recorder->spans, &thread->scopes, -1);
    if (record->type >= RECORD_ALLOCATE) {
        if (agent->blocks)
            apply_to_blocks(agent, record);
    } else if (record->type == RECORD_SITE) {
        define_site(agent, record);
    } else if (record->type == RECORD_FILE) {
        define_file(agent, record);
    } else {
        model->sequence++;
        if (agent->blocks)
            blocks_settle(agent->blocks);
        if (record->type == RECORD_CALL)
            begin_call(agent, record, thread);
        else
            end_call(agent, record);
    }
    if (is_in_scope)
        spans_charge(&model->recorder->spans, &thread->scopes, 1);
}

static const Record *record_at(const Agent *agent, unsigned at)
{
    return agent->pending->len - at >= 2 && at < agent->pending->len
               ? (Record *)&g_array_index(agent->pending, uint64_t, at)
               : NULL;
}

static bool is_sound(const Agent *agent, const Record *record)
{
    static const uint8_t least_words[16] = {
        [RECORD_SITE] = 4,         [RECORD_FILE] = 6,      [RECORD_CALL] = 12,
        [RECORD_RESULT] = 3,       [RECORD_ALLOCATE] = 6,  [RECORD_FREE] = 3,
        [RECORD_RESIZE_BEGIN] = 4, [RECORD_RESIZE_END] = 4};
    return least_words[record->type] && record->words >= least_words[record->type] &&
           record->words <= agent->pending->len - agent->applied_words &&
           record->check == record_check(record);
}

/* When time is counted in bytes, it passes with the records. */
static void take_due_snapshots(const Agent *agent)
{
    for (Ledger *ledger = agent->space->map->ledger; ledger; ledger = ledger->whole) {
        if (ledger_snapshot_is_due(ledger))
            ledger_take_snapshot(ledger, false);
    }
}

static unsigned prefetch(const Agent *agent, unsigned at)
{
    const Record *record = record_at(agent, at);
    if (!record || !agent->blocks || at + 2 == agent->pending->len)
        return at;
    blocks_prefetch(agent->blocks, record->at[0]);
    return at + record->words;
}

static void apply_until(Agent *agent, uint64_t time, size_t *limit)
{
    Model *model = agent->space->model;
    unsigned ahead = agent->applied_words;
    for (int i = 0; i < PREFETCH_RECORDS; i++)
        ahead = prefetch(agent, ahead);
    for (const Record *record;
         (record = record_at(agent, agent->applied_words)) && record->time <= time && *limit;
         --*limit) {
        if (!is_sound(agent, record)) {
            note_damage(agent);
            agent->applied_words = agent->pending->len;
            break;
        }
        ahead = prefetch(agent, ahead);
        agent->applied_words += record->words;
        apply(agent, record);
        if (model->recorder->accounting.time_unit == TIME_BYTES)
            take_due_snapshots(agent);
    }
    if (agent->blocks)
        blocks_settle(agent->blocks);
    model->changed_since_save = true;
}

bool records_apply(Agents *agents, size_t limit)
{
    while (limit) {
        Agent *first = NULL;
        uint64_t first_time = UINT64_MAX, next_time = UINT64_MAX;
        queue_for_each (agent, Agent, &agents->placed) {
            const Record *record = record_at(agent, agent->applied_words);
            if (!record) {
                g_array_set_size(agent->pending, agent->applied_words = 0);
                continue;
            }
            next_time = MIN(next_time, MAX(first_time, record->time));
            first = record->time <= first_time ? agent : first;
            first_time = MIN(first_time, record->time);
        }
        if (!first)
            return true;
        apply_until(first, next_time, &limit);
    }
    return false;
}

static gboolean keep_block(G_GNUC_UNUSED void *token, void *block, void *blocks)
{
    blocks_end_resize(blocks, block, true);
    return true;
}

void records_abandon_calls(Agent *agent)
{
    for (int i = 0; i < SLOT_COUNT; i++) {
        end_ghost(&agent->ghosts[i]);
        agent->ghosts[i].task.tracee = NULL;
    }
    g_hash_table_foreach_remove(agent->resizing, keep_block, agent->blocks);
}
