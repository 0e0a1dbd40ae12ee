#include "profile/query/known_functions.h"

#include "base/strings.h"
#include "profile/query/function_name.h"

#include <string.h>

/* Stacks are cut at their outermost allocation function. So none of these may call back into the
 * program, and an allocator's internals matter only where a tail call hides its entry point.
 * Names are matched without glibc's prefixes and without leading underscores. */
// clang-format off
static const char *const allocation_functions[] = {
    /* System calls */
    "mmap", "mmap64", "mremap", "munmap", "mprotect", "pkey_mprotect", "madvise", "brk", "sbrk",
    "shmat", "remap_file_pages", "syscall", "syscall?", "kernel_vsyscall",
    /* The C interface */
    "malloc", "calloc", "realloc", "reallocarray", "memalign", "posix_memalign", "aligned_alloc",
    "valloc", "pvalloc", "free",
    /* Custom allocators */
    "pagetrace_block_*",
    /* glibc and musl */
    "sysmalloc*", "int_malloc", "int_realloc", "int_memalign", "int_free*", "mid_memalign",
    "malloc2", "calloc2", "mremap_chunk", "alloc_new_heap", "arena_get2", "int_new_arena",
    "tcache_init", "default_morecore", "glibc_morecore", "minimal_*alloc", "rtld_*alloc",
    "malloc_impl", "malloc_alloc_meta", "simple_malloc", "default_malloc", "expand_heap",
    /* C++ */
    "operator new*", "operator delete*", "std::__new_allocator<*>::allocate",
    "gnu_cxx::new_allocator<*>::allocate", "std::allocator<*>::allocate",
    "std::allocator_traits<*>::allocate", "std::__1::allocator<*>::allocate*",
    "std::__1::__libcpp_allocate*", "std::__1::__libcpp_operator_new*",
    /* Rust */
    "rust_alloc*", "rust_realloc", "rust_dealloc", "rdl_*alloc*", "rg_*alloc*", "rustc::__r*alloc*",
    "alloc::alloc::*", "<alloc::alloc::Global as *", "std::sys::*::alloc::*", "std::sys::alloc::*",
    "<* as core::alloc::global::GlobalAlloc>::*",
    /* jemalloc */
    "je_*", "rjem_*", "mallocx", "rallocx", "xallocx", "malloc_default", "imalloc_body",
    "do_rallocx",
    /* tcmalloc */
    "tc_*alloc", "tc_*memalign", "tc_new*", "tcmalloc::*", "TCMalloc*",
    "(anonymous namespace)::do_malloc*", "(anonymous namespace)::do_memalign*",
    /* mimalloc */
    "mi_malloc*", "mi_calloc*", "mi_zalloc*", "mi_realloc*", "mi_rezalloc*", "mi_recalloc*",
    "mi_new*", "mi_heap_*alloc*", "mi_aligned_alloc", "mi_posix_memalign", "mi_os_*", "mi_prim_*",
    "mi_segment_*", "mi_arena_*", "mi_page_fresh*",
    /* pymalloc */
    "PyObject_Malloc", "PyObject_Calloc", "PyObject_Realloc", "PyMem_*alloc", "PyMem_Arena*",
    "PyObject_Arena*", "PyObject_VirtualAlloc", "pymalloc_*", "allocate_from_new_pool",
    /* Go */
    "runtime.mallocgc*", "runtime.newobject", "runtime.newarray", "runtime.makeslice*",
    "runtime.growslice", "runtime.mmap*", "runtime.sysMmap*", "runtime.callCgoMmap*",
    "runtime.sysAlloc*", "runtime.sysReserve*", "runtime.sysMap*", "runtime.sysUsed*",
    "runtime.persistentalloc*", "runtime.(?mheap).*", "runtime.(?mcache).*",
    "runtime.(?mcentral).*", "runtime.(?pageAlloc).*", "runtime.(?linearAlloc).*",
    "runtime.(?fixalloc).*", "x_cgo_mmap",
    NULL};

/* They touch pages first, but for their caller, so they are cut like allocation functions. */
static const char *const filling_functions[] = {
    "memset", "memcpy", "memmove", "mempcpy", "__memset*", "__memcpy*", "__memmove*", "__mempcpy*",
    "__wmemset*", "__strcpy*", "__stpcpy*", "__strncpy*", "runtime.memmove", "runtime.memclr*",
    "runtime.duff*", "runtime.typedmemmove", "runtime.gcWriteBarrier*", NULL};

static const char *const allocator_modules[] = {
    "libjemalloc.so*", "libtcmalloc*.so*", "libmimalloc*.so*", "libpagetrace*.so*", NULL};

static const char *const main_callers[] = {
    "__libc_start_main*", "__libc_start_call_main", "libc_start_main_stage2",
    "std::sys*::__rust_begin_short_backtrace*", NULL};

static const char *const starters[] = {
    "_start", "_start_c", "_dl_start_user", "clone", "clone3", "__clone", "__clone3",
    "__GI___clone*", "thread_start", "start_thread", "start_c11", "execute_native_thread_routine",
    "std::thread::_State_impl<*", "std::thread::_Invoker<*", "std::__invoke*",
    "std::__1::__thread_proxy*", "std::__1::__thread_execute*", "std::__1::__invoke*",
    "core::ops::function::FnOnce::call_once*", "<* as core::ops::function::Fn*>::call*",
    "runtime.goexit*", "runtime.main", NULL};

static const char *const signal_trampolines[] = {"__restore_rt", "__kernel_*sigreturn", NULL};

/* Where these are stripped, their start-up code has no name. */
static const char *const starter_modules[] = {
    "libc.so*", "libc-2*", "libpthread*", "ld-musl-*", "libstdc++.so*", NULL};
// clang-format on

/* Every frame of a profile comes through here, so globs are first told apart by their start. */
bool name_is_listed(const char *const *globs, const char *name)
{
    for (; *globs; globs++) {
        const char *glob = *globs;
        if (glob[0] == name[0] && strncmp(glob, name, strcspn(glob, "*?")) == 0 &&
            g_pattern_match_simple(glob, name))
            return true;
    }
    return false;
}

bool module_is_listed(const char *const *globs, const char *path)
{
    return path && name_is_listed(globs, path_last_part(path));
}

static const char *skip_prefix(const char *name, const char *prefix)
{
    name += strspn(name, "_");
    return g_str_has_prefix(name, prefix) ? name + strlen(prefix) : name;
}

Role frame_role(const Frame *frame)
{
    if (module_is_listed(allocator_modules, frame->module))
        return ROLE_ALLOCATES;
    if (!frame->function)
        return module_is_listed(starter_modules, frame->module) ? ROLE_STARTS : ROLE_ORDINARY;
    g_autofree char *name = function_bare_name(frame->function);
    if (strcmp(name, "main") == 0)
        return ROLE_MAIN;
    if (name_is_listed(allocation_functions, skip_prefix(skip_prefix(name, "GI_"), "libc_")))
        return ROLE_ALLOCATES;
    if (name_is_listed(filling_functions, name))
        return ROLE_ALLOCATES;
    if (name_is_listed(signal_trampolines, name))
        return ROLE_INTERRUPTS;
    if (name_is_listed(main_callers, name))
        return ROLE_CALLS_MAIN;
    return name_is_listed(starters, name) ? ROLE_STARTS : ROLE_ORDINARY;
}
