#include "tracer/thread_stacks/thread_start.h"

#include "base/units.h"

#include <linux/sched.h>
#include <sys/mman.h>

/* glibc and musl keep a thread's descriptor just above its stack, and ask the kernel to write the
 * new id into it. Further on in it are the stack's bounds, and glibc's start function. */
enum { DESCRIPTOR_WORDS = 192, ARGUMENT_WORDS = 4 };
#define DESCRIPTOR_REACH_BYTES (16 * KIB)

typedef struct {
    unsigned count;
    uint64_t words[DESCRIPTOR_WORDS];
} Words;

static Words read_words(Task *task, uint64_t address, unsigned count, unsigned word_bytes)
{
    char bytes[sizeof(uint64_t[DESCRIPTOR_WORDS])];
    Words read = {0};
    read.count =
        space_read(task, address / word_bytes * word_bytes, bytes, count * word_bytes) / word_bytes;
    for (unsigned i = 0; i < read.count; i++)
        memcpy(&read.words[i], bytes + i * word_bytes, word_bytes);
    return read;
}

/* Both libraries keep the argument just after the function. */
static void find_function(const AddressSpace *space, const Words *words, ThreadStart *start)
{
    for (unsigned i = 0; i < words->count && !start->function; i++) {
        const Mapping *mapping = range_map_at(space->map->mappings, words->words[i]);
        if (mapping && mapping->prot & PROT_EXEC && mapping->object) {
            start->function = words->words[i];
            start->argument = i + 1 < words->count ? words->words[i + 1] : 0;
        }
    }
}

static Range bounds_in_descriptor(const AddressSpace *space, const Words *words,
                                  const CloneRequest *request)
{
    uint64_t pointer = request->stack.end, descriptor = request->parent_tid_address;
    for (unsigned i = 0; i + 1 < words->count; i++) {
        uint64_t address = words->words[i], size = words->words[i + 1];
        Range from_base = {address, address + size};
        if (address && address < pointer && from_base.end > descriptor &&
            from_base.end - descriptor < DESCRIPTOR_REACH_BYTES &&
            memory_map_mapped_within(space->map, from_base) == size)
            return from_base;
        Range from_top = {address - size, address}; /* musl, on a stack of the caller's */
        if (address >= pointer && address - pointer < KIB && size > KIB && size < address &&
            memory_map_mapped_within(space->map, from_top) == size)
            return from_top;
    }
    return (Range){0};
}

Range thread_stack_around(const AddressSpace *space, uint64_t address)
{
    const Mapping *mapping = range_map_at(space->map->mappings, address);
    if (!mapping)
        return (Range){0};
    Range range = mapping->range;
    const Mapping *next;
    while (mapping->grows_down && (next = range_map_at(space->map->mappings, range.start - 1)) &&
           next->grows_down)
        range.start = next->range.start;
    while (mapping->grows_down && (next = range_map_at(space->map->mappings, range.end)) &&
           next->grows_down)
        range.end = next->range.end;
    return range;
}

/* The filter may have let the commit of a very small stack pass, so the top is never a guard. */
static Range without_guard(const AddressSpace *space, Range stack)
{
    const Mapping *bottom = range_map_at(space->map->mappings, stack.start);
    if (bottom && bottom->prot == PROT_NONE && bottom->range.end < stack.end)
        stack.start = bottom->range.end;
    return stack;
}

ThreadStart thread_start_find(Task *parent, const CloneRequest *request, unsigned word_bytes)
{
    AddressSpace *space = task_space(parent);
    uint64_t pointer = request->stack.end;
    Words descriptor = {0};
    if (request->flags & CLONE_PARENT_SETTID)
        descriptor = read_words(parent, request->parent_tid_address, DESCRIPTOR_WORDS, word_bytes);
    ThreadStart start = {.stack = bounds_in_descriptor(space, &descriptor, request)};
    if (!range_bytes(start.stack) && request->stack.start)
        start.stack = request->stack;
    if (!range_bytes(start.stack)) {
        Range around = thread_stack_around(space, pointer - 1);
        if (around.end - pointer <= 2 * space->model->page_bytes)
            start.stack = around;
    }
    start.stack = without_guard(space, start.stack);

    bool glibc = descriptor.count && !(request->flags & CLONE_DETACHED);
    Words arguments = glibc ? descriptor : read_words(parent, pointer, ARGUMENT_WORDS, word_bytes);
    /* On aarch64 musl puts its own start routine first, then a pointer to the thread's. */
    if (request->flags & CLONE_DETACHED &&
        arguments.words[1] - pointer < ARGUMENT_WORDS * sizeof pointer)
        arguments.words[0] = 0;
    find_function(space, &arguments, &start);
    return start;
}

/* The state is a vtable pointer, the arguments, and last the pointer to the function. */
static uint64_t function_in_state(const AddressSpace *space, const Words *state, bool is_member)
{
    for (unsigned i = 1; i + 1 < state->count; i++) {
        uint64_t word = state->words[i], next = state->words[i + 1];
        if (unwinder_is_code(space->code.unwinder, word))
            return word;
        /* A pointer to a virtual member is an offset and a flag, in one order or the other. */
        if (is_member && word < 4 * KIB && next <= 1)
            break;
    }
    return 0;
}

/* The argument is an object whose vtable and type information are as the C++ ABI lays them out. */
uint64_t thread_start_unwrap(Task *parent, const ThreadStart *start, unsigned word_bytes)
{
    enum { STATE_WORDS = 32, TYPE_NAME_BYTES = 512 };
    enum { TYPE_INFO, DESTRUCTOR, DELETING_DESTRUCTOR, RUN, VTABLE_WORDS };
    Words state = read_words(parent, start->argument, STATE_WORDS, word_bytes);
    Words vtable = read_words(parent, state.words[0] - word_bytes, VTABLE_WORDS, word_bytes);
    if (!unwinder_is_code(task_space(parent)->code.unwinder, vtable.words[RUN]))
        return 0;
    char type[TYPE_NAME_BYTES] = {0};
    Words type_info = read_words(parent, vtable.words[TYPE_INFO], 2, word_bytes);
    space_read(parent, type_info.words[1], type, sizeof type - 1);
    static const char prefix[] = "NSt6thread11_State_implINS_8_InvokerISt5tupleIJ";
    const char *callable = strstr(type, prefix);
    if (!callable)
        return 0;
    callable += strlen(prefix);
    /* std::function and its like say nothing of what they hold. */
    if (g_str_has_prefix(callable, "St") || g_str_has_prefix(callable, "NSt"))
        return 0;
    if (callable[0] != 'P' && callable[0] != 'M')
        return vtable.words[RUN];
    /* An argument that points to code would be found first. */
    if (strstr(callable + 1, "PF") || strstr(callable, "St8function"))
        return 0;
    return function_in_state(task_space(parent), &state, callable[0] == 'M');
}
