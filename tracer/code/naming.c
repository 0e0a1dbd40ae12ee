#include "tracer/code/naming.h"

#include "profile/query/trim.h"
#include "profile/record/restack.h"
#include "symbols/names/namer.h"
#include "tracer/self/rescue.h"
#include "tracer/self/rlimits.h"

enum { NOTES_MAX = 10 };

static const char *const detail_names[] = {[NAMING_LINES] = "files and lines",
                                           [NAMING_FUNCTIONS] = "names",
                                           [NAMING_STACKS] = "call stacks"};

/* Consecutive items of some array. */
typedef struct {
    uint32_t first, count;
} FrameRun;

typedef struct {
    RawFrame raw;
    FrameRun names; /* in Naming.sources, innermost first; empty until they are final */
} KnownFrame;

/* What the thread that unwinds has handed over. */
typedef struct {
    GMutex lock;
    GArray *frames; /* RawFrame */
    unsigned total;
    uint64_t clock; /* the modules': those idle by then have no later frames */
} Inbox;

struct Naming {
    Inbox inbox;
    GMutex lock;
    ModuleSet *modules;
    Namer *namer;
    bool skips_libc_lines, ended;
    NamingDetail forgone;
    GArray *frames;   /* KnownFrame, as the CallStacks numbers them */
    unsigned visited; /* how many of them catching up has seen */
    uint64_t clock;
    GArray *sources;       /* SourceFrame */
    GStringChunk *strings; /* theirs */
    GHashTable *generated; /* open module -> its frames' indexes */
    GHashTable *peekable;  /* open modules whose perf map has been read */
    GPtrArray *notes;
};

Naming *naming_create(ModuleSet *modules, bool skips_libc_lines)
{
    Naming *naming = g_new(Naming, 1);
    *naming = (Naming){
        .inbox.frames = g_array_new(false, false, sizeof(RawFrame)),
        .modules = modules,
        .namer = namer_create(),
        .skips_libc_lines = skips_libc_lines,
        .frames = g_array_new(false, false, sizeof(KnownFrame)),
        .sources = g_array_new(false, false, sizeof(SourceFrame)),
        .strings = g_string_chunk_new(16384),
        .generated = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref),
        .peekable = g_hash_table_new(NULL, NULL),
        .notes = g_ptr_array_new(),
    };
    g_mutex_init(&naming->inbox.lock);
    g_mutex_init(&naming->lock);
    return naming;
}

bool naming_take_frames(Naming *naming, const CallStacks *stacks)
{
    Inbox *inbox = &naming->inbox;
    uint64_t clock = module_set_clock(naming->modules);
    bool has_idle = module_set_idle_level(naming->modules);
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&inbox->lock);
    for (; inbox->total < stacks->frames->len; inbox->total++)
        g_array_append_val(inbox->frames, g_array_index(stacks->frames, RawFrame, inbox->total));
    inbox->clock = clock;
    return inbox->frames->len || has_idle || call_stacks_names_generated(stacks);
}

static void empty_inbox(Naming *naming)
{
    Inbox *inbox = &naming->inbox;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&inbox->lock);
    for (unsigned i = 0; i < inbox->frames->len; i++) {
        KnownFrame frame = {.raw = g_array_index(inbox->frames, RawFrame, i)};
        g_array_append_val(naming->frames, frame);
    }
    g_array_set_size(inbox->frames, 0);
    naming->clock = inbox->clock;
}

static const char *keep(Naming *naming, const char *text)
{
    return text ? g_string_chunk_insert_const(naming->strings, text) : NULL;
}

/* libc's debug information is slow to open, and reports leave out its allocator and start-up code:
 * often all that a program's stacks have of libc. */
static unsigned look_up_fully(Naming *naming, CodeAddress address, SourceFrame *frames)
{
    const char *path = address.module->path;
    if (path && strstr(path, "/libc.so")) {
        frames[0] = (SourceFrame){.function = namer_function(naming->namer, address)};
        if (naming->skips_libc_lines ||
            (frames[0].function && function_is_plumbing(frames[0].function)))
            return 1;
    }
    return namer_source(naming->namer, address, frames);
}

void naming_forgo(Naming *naming, NamingDetail detail)
{
    naming->forgone = MAX(naming->forgone, detail);
}

typedef struct {
    Naming *naming;
    CodeAddress address;
    SourceFrame *frames;
    unsigned count;
} LookUp;

static void try_look_up(void *data)
{
    LookUp *query = data;
    Naming *naming = query->naming;
    if (!naming->forgone)
        query->count = look_up_fully(naming, query->address, query->frames);
    else if (naming->forgone == NAMING_LINES)
        query->frames[0].function = namer_function(naming->namer, query->address);
}

static void destroy_namer(void *namer)
{
    namer_destroy(namer);
}

static void give_up_a_detail(Naming *naming)
{
    naming_forgo(naming, naming->forgone + 1);
    rescue_run_isolated(destroy_namer, naming->namer);
    naming->namer = namer_create();
}

static unsigned look_up(Naming *naming, CodeAddress address, SourceFrame *frames)
{
    if (!naming->forgone && rlimits_memory_is_short())
        give_up_a_detail(naming);
    for (;; give_up_a_detail(naming)) {
        LookUp query = {naming, address, frames, 1};
        frames[0] = (SourceFrame){0};
        if (rescue_run_isolated(try_look_up, &query))
            return query.count;
    }
}

static void note_trouble(Naming *naming, Module *module)
{
    const char *unread = module->trouble;
    const char *trouble = unread ?: namer_trouble(naming->namer, module);
    if (!trouble || naming->notes->len == NOTES_MAX)
        return;
    g_autofree char *text =
        g_strdup_printf(unread ? "Code in %s has no names: %s."
                               : "The debug information of %s could not be read: %s.",
                        module->path, trouble);
    const char *note = keep(naming, text);
    if (!g_ptr_array_find(naming->notes, note, NULL))
        g_ptr_array_add(naming->notes, (char *)note);
}

static void name_for_good(Naming *naming, KnownFrame *frame)
{
    if (frame->names.count)
        return;
    SourceFrame sources[INLINE_DEPTH_MAX];
    frame->names = (FrameRun){naming->sources->len, look_up(naming, frame->raw.address, sources)};
    for (const SourceFrame *at = sources; at < sources + frame->names.count; at++) {
        SourceFrame kept = {keep(naming, at->function), keep(naming, at->file), at->line};
        g_array_append_val(naming->sources, kept);
    }
    note_trouble(naming, frame->raw.address.module);
}

/* A perf map may be written as late as the exit, so generated code is named after that. */
static void visit(Naming *naming, unsigned index)
{
    KnownFrame *frame = &g_array_index(naming->frames, KnownFrame, index);
    Module *module = frame->raw.address.module;
    if (frame->raw.pseudo)
        return;
    if (module->path) {
        name_for_good(naming, frame);
    } else if (frame->raw.address.offset == GENERATED_BY_NAME) {
        namer_function(naming->namer, frame->raw.address);
        g_hash_table_add(naming->peekable, module);
    } else {
        GArray *indexes = g_hash_table_lookup(naming->generated, module);
        if (!indexes)
            g_hash_table_insert(naming->generated, module,
                                indexes = g_array_new(false, false, sizeof index));
        g_array_append_val(indexes, index);
    }
}

static void before_closing(void *context, Module *module)
{
    Naming *naming = context;
    const GArray *indexes = g_hash_table_lookup(naming->generated, module);
    for (unsigned i = 0; indexes && i < indexes->len; i++)
        name_for_good(naming, &g_array_index(naming->frames, KnownFrame,
                                             g_array_index(indexes, unsigned, i)));
    g_hash_table_remove(naming->generated, module);
    g_hash_table_remove(naming->peekable, module);
    namer_forget(naming->namer, module);
}

void naming_catch_up(Naming *naming, bool close_all)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&naming->lock);
    if (naming->ended)
        return;
    empty_inbox(naming);
    while (naming->visited < naming->frames->len)
        visit(naming, naming->visited++);
    namer_refresh(naming->namer);
    module_set_close_idle(naming->modules, naming->clock, close_all, before_closing, naming);
}

static void ignore_module(G_GNUC_UNUSED void *context, G_GNUC_UNUSED Module *module)
{
}

void naming_end(Naming *naming)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&naming->lock);
    naming->ended = true;
    module_set_close_idle(naming->modules, UINT64_MAX, true, ignore_module, NULL);
}

const char *naming_peek_generated(void *context, CodeAddress address)
{
    Naming *naming = context;
    if (!g_mutex_trylock(&naming->lock))
        return NULL;
    const char *name = g_hash_table_contains(naming->peekable, address.module)
                           ? keep(naming, namer_function(naming->namer, address))
                           : NULL;
    g_mutex_unlock(&naming->lock);
    return name;
}

bool naming_matches(Naming *naming, const RawFrame *frame, char *const *globs)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&naming->lock);
    SourceFrame frames[INLINE_DEPTH_MAX];
    unsigned count = frame->pseudo ? 0 : look_up(naming, frame->address, frames);
    for (unsigned i = 0; i < count; i++) {
        for (char *const *glob = globs; frames[i].function && *glob; glob++) {
            if (function_matches(*glob, frames[i].function))
                return true;
        }
    }
    return false;
}

typedef struct {
    Naming *naming;
    Profile *profile;
    const GArray *nodes;
    FrameRun *runs;   /* by raw frame: its frames in the profile, outermost first */
    uint32_t *stacks; /* by raw stack; 0 until it is translated */
    PairTable tree;
    GHashTable *by_name; /* frames that are only a name: interned name -> index + 1 */
} Translation;

/* Generated code moves and is made anew all the time, so only its name identifies it. */
static FrameRun add_bare_name(Translation *translation, const char *name)
{
    Profile *profile = translation->profile;
    Frame frame = {.function = profile_intern(profile, name)};
    uint32_t id = GPOINTER_TO_UINT(g_hash_table_lookup(translation->by_name, frame.function));
    if (!id) {
        id = g_array_append_val(profile->frames, frame)->len;
        g_hash_table_insert(translation->by_name, (char *)frame.function, GUINT_TO_POINTER(id));
    }
    return (FrameRun){id - 1, 1};
}

static FrameRun add_frames(Translation *translation, uint32_t index)
{
    Naming *naming = translation->naming;
    KnownFrame *known = &g_array_index(naming->frames, KnownFrame, index);
    const RawFrame *raw = &known->raw;
    if (raw->pseudo)
        return add_bare_name(translation, raw->pseudo);
    const char *module = raw->address.module->path;
    if (!module && !known->names.count)
        return add_bare_name(translation, namer_function(naming->namer, raw->address) ?: FRAME_JIT);
    name_for_good(naming, known);
    const SourceFrame *sources = &g_array_index(naming->sources, SourceFrame, known->names.first);
    unsigned count = known->names.count;
    if (!module)
        return add_bare_name(translation, sources[0].function ?: FRAME_JIT);
    Profile *profile = translation->profile;
    FrameRun run = {profile->frames->len, count};
    for (unsigned i = count; i-- > 0;) {
        Frame frame = {.function = profile_intern(profile, sources[i].function),
                       .file = profile_intern(profile, sources[i].file),
                       .module = profile_intern(profile, module),
                       .offset = raw->address.offset,
                       .line = sources[i].line,
                       .inlined = i + 1 < count};
        g_array_append_val(profile->frames, frame);
    }
    return run;
}

static uint32_t translate(void *context, uint32_t raw)
{
    Translation *translation = context;
    if (!raw || translation->stacks[raw])
        return translation->stacks[raw];
    if (translation->naming->forgone == NAMING_STACKS)
        return pair_table_intern(&translation->tree, 0,
                                 add_bare_name(translation, FRAME_NO_STACK).first);
    Pair node = g_array_index(translation->nodes, Pair, raw);
    uint32_t stack = translate(translation, node.first);
    FrameRun *run = &translation->runs[node.second];
    if (!run->count)
        *run = add_frames(translation, node.second);
    const char *name = profile_frame(translation->profile, run->first)->function;
    bool repeats_jit = stack && pair_table_get(&translation->tree, stack).second == run->first &&
                       g_strcmp0(name, FRAME_JIT) == 0;
    for (uint32_t i = 0; !repeats_jit && i < run->count; i++)
        stack = pair_table_intern(&translation->tree, stack, run->first + i);
    return translation->stacks[raw] = stack;
}

void naming_apply(Naming *naming, Profile *draft, const GArray *nodes, uint32_t smaller)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&naming->lock);
    empty_inbox(naming);
    namer_refresh(naming->namer);

    g_autofree FrameRun *runs = g_new0(FrameRun, naming->frames->len);
    g_autofree uint32_t *stacks = g_new0(uint32_t, nodes->len);
    g_autoptr(GHashTable) by_name = g_hash_table_new(hash_wide_key, NULL);
    Translation translation = {naming, draft, nodes, runs, stacks, .by_name = by_name};
    pair_table_init(&translation.tree);
    profile_restack(draft, translate, &translation, smaller);
    for (uint32_t id = 1; id < translation.tree.pairs->len; id++) {
        Pair pair = pair_table_get(&translation.tree, id);
        StackNode node = {pair.first, pair.second};
        g_array_append_val(draft->stacks, node);
    }
    pair_table_deinit(&translation.tree);
    if (naming->forgone)
        profile_add_note(draft, "'%s' left pagetrace too little memory to find all %s.",
                         rlimits_memory_name(), detail_names[naming->forgone]);
    for (unsigned i = 0; i < naming->notes->len; i++)
        profile_add_note(draft, "%s", (const char *)naming->notes->pdata[i]);
}
