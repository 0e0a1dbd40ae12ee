#include "profile/record/blocks.h"

#include "base/hash.h"

typedef struct {
    int64_t bytes, blocks, extra_bytes;
} Amount;

typedef struct {
    Account *account;
    Amount held;
    bool is_custom;
} Owner;

struct Blocks {
    Ledger *ledger;
    BlockRules rules;
    BlockTable table;
    GArray *owners;    /* Owner; a child's begin with its parent's */
    uint32_t borrowed; /* the owners below this count in the whole through the lender */
    Blocks *lender;
    GQueue borrowers;
    GList link; /* in the lender's borrowers */
};

static Owner *owner_at(const Blocks *blocks, uint32_t owner)
{
    return &g_array_index(blocks->owners, Owner, owner);
}

static Amount negated(Amount amount)
{
    return (Amount){-amount.bytes, -amount.blocks, -amount.extra_bytes};
}

static void add_to_whole(Blocks *blocks, const Owner *owner, Amount amount)
{
    account_add(owner->account->whole, amount.bytes, amount.blocks);
    ledger_add_heap_extra(blocks->ledger->whole, amount.extra_bytes);
}

static inline void book(Blocks *blocks, uint32_t index, Amount amount)
{
    Owner *owner = owner_at(blocks, index);
    owner->held.bytes += amount.bytes;
    owner->held.blocks += amount.blocks;
    owner->held.extra_bytes += amount.extra_bytes;
    account_add(owner->account, amount.bytes, amount.blocks);
    ledger_add_heap_extra(blocks->ledger, amount.extra_bytes);
    if (index < blocks->borrowed)
        add_to_whole(blocks, owner, negated(amount));
}

static void set_lender(Blocks *blocks, Blocks *lender)
{
    if (blocks->lender)
        g_queue_unlink(&blocks->lender->borrowers, &blocks->link);
    blocks->lender = lender;
    if (lender)
        g_queue_push_tail_link(&lender->borrowers, &blocks->link);
}

Blocks *blocks_create(Ledger *ledger, BlockRules rules)
{
    Blocks *blocks = g_new0(Blocks, 1);
    blocks->ledger = ledger;
    blocks->rules = rules;
    blocks->owners = g_array_new(false, false, sizeof(Owner));
    blocks->link.data = blocks;
    return blocks;
}

Blocks *blocks_fork(Blocks *parent, Ledger *ledger)
{
    Blocks *blocks = blocks_create(ledger, parent->rules);
    block_table_init_copy(&blocks->table, &parent->table);
    blocks->borrowed = parent->owners->len;
    set_lender(blocks, parent);
    g_array_set_size(blocks->owners, blocks->borrowed);
    for (uint32_t i = 0; i < blocks->borrowed; i++) {
        const Owner *owner = owner_at(parent, i);
        *owner_at(blocks, i) = (Owner){.is_custom = owner->is_custom};
        if (!owner->held.blocks)
            continue; /* and never will have any here */
        owner_at(blocks, i)->account = ledger_account(
            ledger, METRIC_HEAP, owner->account->activity.stack, owner->account->kind);
        book(blocks, i, owner->held);
    }
    return blocks;
}

/* The youngest child has inherited the most, and lends to the others from now on. */
static void bequeath(Blocks *blocks)
{
    Blocks *heir = g_queue_peek_tail(&blocks->borrowers);
    if (!heir)
        return;
    for (; heir->borrowed > blocks->borrowed; heir->borrowed--) {
        const Owner *owner = owner_at(heir, heir->borrowed - 1);
        if (owner->account)
            add_to_whole(heir, owner, owner->held);
    }
    set_lender(heir, blocks->lender);
    while (blocks->borrowers.length)
        set_lender(g_queue_peek_head(&blocks->borrowers), heir);
}

void blocks_destroy(Blocks *blocks)
{
    for (uint32_t i = 0; i < blocks->owners->len; i++) {
        if (owner_at(blocks, i)->held.blocks)
            book(blocks, i, negated(owner_at(blocks, i)->held));
    }
    bequeath(blocks);
    set_lender(blocks, NULL);
    block_table_deinit(&blocks->table);
    g_array_unref(blocks->owners);
    g_free(blocks);
}

uint32_t blocks_add_owner(Blocks *blocks, uint32_t stack, uint32_t kind, bool is_custom)
{
    Owner owner = {ledger_account(blocks->ledger, METRIC_HEAP, stack, kind), {0}, is_custom};
    g_array_append_val(blocks->owners, owner);
    return blocks->owners->len - 1;
}

/* A sample stands for a whole number of blocks like it. The address decides the rounding, so that
 * it is fair on average, and the same at the release. */
static inline Amount amount_of(const Blocks *blocks, const Block *block)
{
    uint64_t count = 1, bytes = block->bytes;
    if (block->samples && bytes) {
        uint64_t hash = hash_to_bits(block->address, 40);
        count = MAX((block->samples * blocks->rules.sample_bytes + hash % bytes) / bytes, 1);
    }
    const Owner *owner = owner_at(blocks, block->owner);
    bool has_extra =
        !owner->is_custom && owner->account->tracker == blocks->ledger->trackers[METRIC_HEAP];
    uint64_t extra_bytes = has_extra ? block->slack_bytes + blocks->rules.admin_bytes : 0;
    return (Amount){count * bytes, count, count * extra_bytes};
}

void blocks_settle(Blocks *blocks)
{
    for (const Ledger *ledger = blocks->ledger; ledger; ledger = ledger->whole) {
        const PeakTracker *ignored = ledger->ignored[METRIC_HEAP];
        if (ledger->trackers[METRIC_HEAP]->now.bytes > ledger->recent[METRIC_HEAP] ||
            (ignored && ignored->now.bytes > ignored->peak_bytes)) {
            ledger_settle(blocks->ledger);
            return;
        }
    }
}

static void release(Blocks *blocks, const Block *block)
{
    blocks_settle(blocks);
    Amount amount = amount_of(blocks, block);
    book(blocks, block->owner, negated(amount));
    ledger_count(blocks->ledger, owner_at(blocks, block->owner)->account, false, amount.bytes,
                 amount.blocks);
}

static void put(Blocks *blocks, const Block *block)
{
    Block *slot = block_table_claim(&blocks->table, block->address);
    if (slot->address)
        release(blocks, slot);
    *slot = *block;
}

void blocks_allocate(Blocks *blocks, const Block *block)
{
    if (!block->address)
        return;
    put(blocks, block);
    Amount amount = amount_of(blocks, block);
    book(blocks, block->owner, amount);
    ledger_count(blocks->ledger, owner_at(blocks, block->owner)->account, true, amount.bytes,
                 amount.blocks);
}

void blocks_free(Blocks *blocks, uint64_t address)
{
    const Block *slot = block_table_find(&blocks->table, address);
    if (!slot)
        return;
    release(blocks, slot);
    block_table_remove(&blocks->table, slot);
}

Block blocks_begin_resize(Blocks *blocks, uint64_t address)
{
    const Block *slot = block_table_find(&blocks->table, address);
    if (!slot)
        return (Block){0};
    Block block = *slot;
    block_table_remove(&blocks->table, slot);
    return block;
}

void blocks_end_resize(Blocks *blocks, Block *block, bool failed)
{
    if (block->address)
        (failed ? put : release)(blocks, block);
    block->address = 0;
}

void blocks_prefetch(const Blocks *blocks, uint64_t address)
{
    block_table_prefetch(&blocks->table, address);
}
