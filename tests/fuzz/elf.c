/* An ELF file: unwinding through its tables and code, and naming its addresses. */
#include "symbols/names/namer.h"
#include "symbols/unwind/unwinder.h"
#include "tests/fuzz/target.h"

#include <glib.h>

enum { CODE = 0x10000000, STACK = 0x70000000, STACK_WORDS = 64, PLACES = 48, FRAMES = 12 };

static size_t read_stack(void *words, uint64_t address, void *buffer, size_t size)
{
    uint64_t offset = address - STACK, stack_bytes = STACK_WORDS * sizeof(uint64_t);
    if (offset >= stack_bytes)
        return 0;
    size = MIN(size, stack_bytes - offset);
    memcpy(buffer, (const char *)words + offset, size);
    return size;
}

/* The stack alternates between pointers into itself and into the file. */
static void unwind_from(Unwinder *unwinder, Namer *namer, Abi abi, uint64_t pc)
{
    uint64_t words[STACK_WORDS];
    for (uint64_t i = 0; i < STACK_WORDS; i++)
        words[i] = i % 2 ? pc + 4 * i : STACK + 8 * (i + 2);
    Registers registers = {.abi = abi, .pc = pc};
    for (size_t i = 0; i < G_N_ELEMENTS(registers.general); i++)
        registers.general[i] = STACK + 16 * (i % 4);
    Backtrace backtrace;
    unwinder_unwind(unwinder, &registers, read_stack, words, FRAMES, &backtrace);
    g_assert(backtrace.count <= FRAMES);
    for (unsigned i = 0; i < backtrace.count; i++) {
        SourceFrame frames[INLINE_DEPTH_MAX];
        unsigned count = namer_source(namer, backtrace.frames[i], frames);
        g_assert(count >= 1 && count <= INLINE_DEPTH_MAX);
        for (unsigned j = 0; j < count; j++)
            g_free(g_strconcat("", frames[j].function, frames[j].file, NULL));
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    ModuleSet *modules = module_set_create();
    Namer *namer = namer_create();
    Unwinder *unwinder = unwinder_create(module_set_open_generated(modules, NULL, 0));
    unwinder_add_code(unwinder, CODE, CODE + size + 1, 0,
                      module_set_open_image(modules, "input", data, size));
    /* The seeds have their code in their first page. */
    for (uint64_t place = 0; place < PLACES; place++) {
        for (Abi abi = 0; abi < ABI_OTHER; abi++)
            unwind_from(unwinder, namer, abi, CODE + place * 84);
    }
    unwinder_destroy(unwinder);
    namer_destroy(namer);
    module_set_destroy(modules);
    return 0;
}
