#include "profile/query/origin.h"

#include "profile/query/function_name.h"
#include "profile/query/known_functions.h"

#include <string.h>

// clang-format off
static const char *const interpreter_functions[] = {
    FRAME_JIT, FRAME_INTERPRETER,
    /* Python */
    "_PyEval_*", "PyEval_Eval*", "PyObject_Call*", "_PyObject_*Call*", "PyObject_Vectorcall*",
    "_PyObject_Vectorcall*", "_PyFunction_Vectorcall", "PyVectorcall_*", "_PyVectorcall_*",
    "cfunction_*", "method_vectorcall*", "type_call", "slot_tp_*", "object_vacall", "do_call_core",
    "py_trampoline_evaluator", "run_eval_code_obj", "run_mod", "pyrun_*", "PyRun_*", "_PyRun_*",
    "pymain_*", "Py_RunMain", "Py_BytesMain",
    /* V8 */
    "Builtins_*", "Builtin:*", "BytecodeHandler:*", "Stub:*", "v8::internal::Execution::*",
    "v8::internal::(anonymous namespace)::Invoke",
    /* Java, Lua, Ruby, PHP, Perl */
    "Interpreter", "call_stub", "StubRoutines*", "JavaCalls::*",
    "luaV_execute", "luaD_*", "vm_exec*", "rb_vm_exec",
    "vm_call*", "vm_sendish", "execute_ex", "ZEND_*_HANDLER", "Perl_runops_*",
    NULL};

static const char *const library_functions[] = {
    "std::*", "__gnu_cxx::*", "__cxa_*", "alloc::*", "core::*", "hashbrown::*", "<std::*",
    "<alloc::*", "<core::*", "<hashbrown::*", "<[*]>::*", "<* as <[*",
    "<* as core::ops::function::Fn*",
    "runtime.*", "internal/*", "__mem*", "__str*", "memset", "memcpy", "memmove", "strdup",
    /* Wrappers */
    "xmalloc", "xcalloc", "xrealloc", "xstrdup", "g_malloc*", "g_realloc*", "zmalloc*", "zcalloc*",
    "zrealloc*", "ztry*alloc*", "sqlite3*Malloc*", "sqlite3*Realloc*", "sqlite3_*alloc*",
    "CRYPTO_*alloc", "ruby_x*alloc*", "Perl_safesys*alloc", "ggc_*alloc*", "os::*_memory",
    "os::malloc", "Unsafe_*", "*jdk.internal.misc.Unsafe.*", "*java.nio.*Buffer.*",
    /* V8's heap */
    "v8::base::*", "heap::base::*", "v8::internal::*Allocator::*", "v8::internal::*Space::*",
    "v8::internal::*SpaceBase::*", "v8::internal::*SpaceWithLinearArea::*", "v8::internal::Factory*",
    "v8::internal::VirtualMemory::*", "v8::internal::AllocatePages", "v8::internal::Heap::Allocate*",
    NULL};

static const char *const rust_library_crates[] = {"std", "core", "alloc", "hashbrown", NULL};
static const char *const rust_library_folders[] = {
    "library/std/src/", "library/core/src/", "library/alloc/src/", NULL};

static const char *const library_modules[] = {
    "libc.so*", "libc-2*", "libpthread*", "ld-musl-*", "libstdc++.so*", "libc++*.so*",
    "libgcc_s.so*", NULL};

static const char *const loader_functions[] = {
    "_dl_*", "__libc_setup_tls", "__dls*", "map_library", "load_library", NULL};
static const char *const loader_modules[] = {"ld-linux*", "ld-2*", "ld64.so*", NULL};
// clang-format on

static Origin script_origin(const char *function)
{
    return strstr(function, " node:") || strstr(function, "<frozen ") ? ORIGIN_INTERPRETER
                                                                      : ORIGIN_SCRIPT;
}

/* For "<str as alloc::borrow::ToOwned>::to_owned", whose start says nothing. */
static bool names_only_rust_library(const char *name)
{
    if (name[0] != '<' || !strstr(name, ">::"))
        return false;
    g_auto(GStrv) paths = g_strsplit_set(name, "<>()[]&*,; ", -1);
    for (char **path = paths; *path; path++) {
        char *crate_end = strstr(*path, "::");
        if (!crate_end || crate_end == *path)
            continue;
        *crate_end = '\0';
        if (!g_strv_contains(rust_library_crates, *path))
            return false;
    }
    return true;
}

/* The library's generic code can be named for the program's types alone. */
static bool is_rust_library_file(const char *file)
{
    for (const char *const *folder = rust_library_folders; file && *folder; folder++) {
        if (g_str_has_suffix(file, ".rs") && strstr(file, *folder))
            return true;
    }
    return false;
}

Origin frame_origin(const Frame *frame)
{
    g_autofree char *name = function_bare_name(frame->function ?: "");
    if (name_is_listed(interpreter_functions, name))
        return ORIGIN_INTERPRETER;
    if (name[0] == '[' && !frame->module)
        return ORIGIN_PSEUDO;
    if (module_is_listed(loader_modules, frame->module) || name_is_listed(loader_functions, name))
        return ORIGIN_LOADER;
    if (module_is_listed(library_modules, frame->module) ||
        name_is_listed(library_functions, name) || names_only_rust_library(name) ||
        (name[0] == '<' && is_rust_library_file(frame->file)))
        return ORIGIN_LIBRARY;
    return frame->function && !frame->module && !frame->file ? script_origin(frame->function)
                                                             : ORIGIN_PROGRAM;
}
