#include "symbols/elf/module.h"

bool module_intact(const Module *module)
{
    const ElfFile *files[] = {module->file, module->debug_file, module->shared_debug_file};
    for (size_t i = 0; i < G_N_ELEMENTS(files); i++)
        if (files[i] && !file_image_intact(files[i]->image))
            return false;
    return true;
}

const ElfFile *module_file_with(const Module *module, const char *section)
{
    if (module->file && elf_file_section(module->file, section))
        return module->file;
    if (module->debug_file && elf_file_section(module->debug_file, section))
        return module->debug_file;
    return NULL;
}
