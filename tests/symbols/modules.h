/* A module set and a namer for each test, with no traced program. */
#pragma once

#include "symbols/names/namer.h"
#include "symbols/unwind/unwinder.h"
#include "tests/symbols/build.h"

extern ModuleSet *modules;
extern Namer *namer;

void modules_set_up(void);
void modules_tear_down(void);

/* Files are in the scratch folder. */
Module *open_module(const char *name);
uint64_t symbol_address(const char *name, const char *symbol);
/* "(none)" for no name. */
const char *function_at(Module *module, uint64_t offset);

typedef struct {
    uint64_t start;
    const void *bytes;
    size_t size;
} FakeMemory;

size_t read_fake_memory(void *memory, uint64_t address, void *buffer, size_t size);
