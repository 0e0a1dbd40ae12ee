#include "tracer/agent/inside/lookup.h"

#include <link.h>
#include <stdbool.h>
#include <stddef.h>

extern const char __ehdr_start[] __attribute__((visibility("hidden")));

typedef struct {
    const Elf64_Sym *symbols;
    const char *names;
    const uint32_t *gnu_hash, *hash;
} Tables;

typedef struct {
    const char *name; /* NULL to find only our path */
    const char *own_path;
    Definition found;
} Search;

static Tables read_tables(const struct dl_phdr_info *module)
{
    const Elf64_Dyn *entry = NULL;
    for (unsigned i = 0; i < module->dlpi_phnum; i++) {
        if (module->dlpi_phdr[i].p_type == PT_DYNAMIC)
            entry = (const Elf64_Dyn *)(module->dlpi_addr + module->dlpi_phdr[i].p_vaddr);
    }
    Tables tables = {0};
    for (; entry && entry->d_tag != DT_NULL; entry++) {
        /* Some loaders relocate these entries, and some do not. */
        uintptr_t value = entry->d_un.d_ptr;
        const void *table = (void *)(value < module->dlpi_addr ? value + module->dlpi_addr : value);
        if (entry->d_tag == DT_SYMTAB)
            tables.symbols = table;
        else if (entry->d_tag == DT_STRTAB)
            tables.names = table;
        else if (entry->d_tag == DT_GNU_HASH)
            tables.gnu_hash = table;
        else if (entry->d_tag == DT_HASH)
            tables.hash = table;
    }
    return tables;
}

/* Not strcmp: the program may have its own, which is not ready yet. */
static bool defines(const Tables *tables, uint32_t index, const char *name)
{
    const char *other = tables->names + tables->symbols[index].st_name;
    for (; *name && *name == *other; name++)
        other++;
    return *name == *other && tables->symbols[index].st_shndx != SHN_UNDEF;
}

static uint32_t find_by_gnu_hash(const Tables *tables, const char *name)
{
    uint32_t hash = 5381;
    for (const char *at = name; *at; at++)
        hash = hash * 33 + (unsigned char)*at;
    const uint32_t *header = tables->gnu_hash, *buckets = header + 4 + 2 * header[2];
    const uint32_t *chains = buckets + header[0];
    for (uint32_t index = header[0] ? buckets[hash % header[0]] : 0; index; index++) {
        if (defines(tables, index, name))
            return index;
        if (chains[index - header[1]] & 1)
            break;
    }
    return 0;
}

/* Returns the symbol's index, or 0. */
static uint32_t find(const Tables *tables, const char *name)
{
    if (tables->gnu_hash)
        return find_by_gnu_hash(tables, name);
    for (uint32_t index = 1; tables->hash && index < tables->hash[1]; index++) {
        if (defines(tables, index, name))
            return index;
    }
    return 0;
}

static int visit(struct dl_phdr_info *module, size_t size, void *context)
{
    (void)size;
    Search *search = context;
    if (!search->own_path) {
        if (module->dlpi_addr == (uintptr_t)__ehdr_start)
            search->own_path = module->dlpi_name;
        return search->own_path && !search->name;
    }
    Tables tables = read_tables(module);
    uint32_t index = tables.symbols && tables.names ? find(&tables, search->name) : 0;
    if (!index)
        return false;
    void *function = (void *)(module->dlpi_addr + tables.symbols[index].st_value);
    if (ELF64_ST_TYPE(tables.symbols[index].st_info) == STT_GNU_IFUNC)
        function = ((void *(*)(void))function)();
    search->found = (Definition){function, module->dlpi_addr};
    return true;
}

Definition lookup_next(const char *name)
{
    Search search = {.name = name};
    dl_iterate_phdr(visit, &search);
    return search.found;
}

const char *lookup_own_path(void)
{
    Search search = {0};
    dl_iterate_phdr(visit, &search);
    return search.own_path;
}
