/* What stays of a module after its last use. */
#include "symbols/elf/module_set.h"
#include "tests/support/run.h"

static void count_look(void *looks, G_GNUC_UNUSED Module *module)
{
    ++*(unsigned *)looks;
}

Test(module_life, a_process_without_generated_frames_leaves_nothing)
{
    ModuleSet *set = module_set_create();
    module_release(module_set_open_generated(set, "/tmp/perf-1.map", 0));
    cr_assert_eq(module_set_idle_level(set), IDLE_NONE);
    module_set_destroy(set);
}

Test(module_life, a_file_is_closed_only_after_its_frames_were_handed_over)
{
    ModuleSet *set = module_set_create();
    Module *module = module_set_open_file(set, "/bin/sh", NULL, NULL);
    module_keep(module);
    uint64_t earlier = module_set_clock(set);
    module_release(module);
    unsigned looks = 0;
    module_set_close_idle(set, earlier, true, count_look, &looks);
    cr_assert(module->file && looks == 0);
    module_set_close_idle(set, module_set_clock(set), true, count_look, &looks);
    cr_assert(!module->file && looks == 1);
    cr_assert_eq(module_set_open_file(set, "/bin/sh", NULL, NULL), module);
    cr_assert(module->file);
    module_set_destroy(set);
}
