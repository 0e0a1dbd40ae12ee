#include "profile/compare/names.h"

#include "profile/query/function_name.h"
#include "profile/query/origin.h"

#include <string.h>

#define HEX_DIGITS "0123456789abcdef"

enum { HAS_FRAMES = 1, HAS_NAMES = 2 };

/* libfoo-1.2.so and libfoo.so.3 are both "libfoo.so". */
static char *module_key(const char *path)
{
    char *name = g_path_get_basename(path);
    char *end = strstr(name, ".so.") ?: g_str_has_suffix(name, ".so") ? strrchr(name, '.') : NULL;
    if (!end)
        return name;
    while (end > name && strchr("-.0123456789", end[-1]))
        end--;
    g_strlcpy(end, ".so", sizeof ".so");
    return name;
}

/* A module's key -> HAS_FRAMES | HAS_NAMES. */
static GHashTable *survey_modules(const Profile *profile)
{
    g_autoptr(GHashTable) by_path = g_hash_table_new(NULL, NULL);
    for (uint32_t i = 0; profile && i < profile->frames->len; i++) {
        const Frame *frame = profile_frame(profile, i);
        if (frame->module && (frame->function || !g_hash_table_contains(by_path, frame->module)))
            g_hash_table_insert(by_path, (char *)frame->module,
                                GINT_TO_POINTER(HAS_FRAMES | (frame->function ? HAS_NAMES : 0)));
    }
    GHashTable *modules = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    GHashTableIter iter;
    g_hash_table_iter_init(&iter, by_path);
    for (void *path, *facts; g_hash_table_iter_next(&iter, &path, &facts);) {
        char *key = module_key(path);
        int merged = GPOINTER_TO_INT(facts) | GPOINTER_TO_INT(g_hash_table_lookup(modules, key));
        g_hash_table_insert(modules, key, GINT_TO_POINTER(merged));
    }
    return modules;
}

typedef struct {
    GHashTable *ids;   /* a name -> its id, for both profiles */
    GHashTable *other; /* see survey_modules */
    int other_program; /* the facts about the other profile's own executables */
} Naming;

/* An executable that only one of the profiles has is taken for the program, renamed. */
static bool is_renamed_program(const char *key, GHashTable *other)
{
    return !g_str_has_suffix(key, ".so") && !g_hash_table_contains(other, key);
}

static int survey_program(GHashTable *modules, GHashTable *other)
{
    int merged = 0;
    GHashTableIter iter;
    g_hash_table_iter_init(&iter, modules);
    for (void *key, *facts; g_hash_table_iter_next(&iter, &key, &facts);)
        merged |= is_renamed_program(key, other) ? GPOINTER_TO_INT(facts) : 0;
    return merged;
}

static uint32_t id_of(Naming *naming, const char *name)
{
    uint32_t id = GPOINTER_TO_UINT(g_hash_table_lookup(naming->ids, name));
    if (!id) {
        id = g_hash_table_size(naming->ids) + 1;
        g_hash_table_insert(naming->ids, g_strdup(name), GUINT_TO_POINTER(id));
    }
    return id;
}

/* Its by_module says that the other build has this module stripped. */
static CodeName name_module(Naming *naming, const char *path)
{
    g_autofree char *key = module_key(path ?: "?");
    bool is_program = path && is_renamed_program(key, naming->other);
    int other = is_program ? naming->other_program
                           : GPOINTER_TO_INT(g_hash_table_lookup(naming->other, key));
    g_autofree char *name = g_strconcat("/", is_program ? "" : key, NULL);
    uint32_t id = id_of(naming, name);
    return (CodeName){.id = id, .leaf = id, .by_module = other == HAS_FRAMES};
}

/* "a::f::h0123456789abcdef" and "a[1f2e3d4c5b6a7988]::f" are both "a::f". */
static void drop_rust_hashes(char *name)
{
    char *out = name;
    for (const char *at = name; *at;) {
        size_t digits = *at == '[' ? strspn(at + 1, HEX_DIGITS) : 0;
        if (digits >= 8 && at[digits + 1] == ']')
            at += digits + 2;
        else if (strncmp(at, "::h", 3) == 0 && strspn(at + 3, HEX_DIGITS) == 16 && !at[19])
            break;
        else
            *out++ = *at++;
    }
    *out = '\0';
}

static CodeName name_function(Naming *naming, const char *function)
{
    g_autofree char *name = function[0] == '[' ? g_strdup(function) : function_short_name(function);
    drop_rust_hashes(name);
    const char *qualifier_end = g_strrstr(name, "::");
    return (CodeName){.id = id_of(naming, name),
                      .leaf = id_of(naming, qualifier_end ? qualifier_end + 2 : name)};
}

/* A profile's strings are interned, so a pointer finds what was worked out before. */
static CodeName remember(GHashTable *known, CodeName (*work_out)(Naming *, const char *),
                         Naming *naming, const char *text)
{
    CodeName *name = g_hash_table_lookup(known, text);
    if (!name) {
        name = g_new(CodeName, 1);
        *name = work_out(naming, text);
        g_hash_table_insert(known, (char *)text, name);
    }
    return *name;
}

static CodeName *name_frames(Naming *naming, const Profile *profile)
{
    g_autoptr(GHashTable) modules = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    g_autoptr(GHashTable) functions = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    CodeName *names = g_new(CodeName, profile->frames->len);
    for (uint32_t i = 0; i < profile->frames->len; i++) {
        const Frame *frame = profile_frame(profile, i);
        names[i] = remember(modules, name_module, naming, frame->module);
        if (!frame->function)
            names[i].by_module = true;
        else if (!names[i].by_module)
            names[i] = remember(functions, name_function, naming, frame->function);
        names[i].is_library = !names[i].by_module && frame_origin(frame) == ORIGIN_LIBRARY;
    }
    return names;
}

void compare_name_frames(const Profile *const profiles[2], CodeName *names[2])
{
    g_autoptr(GHashTable) ids = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    GHashTable *modules[2] = {survey_modules(profiles[0]), survey_modules(profiles[1])};
    for (int side = 0; side < 2; side++) {
        Naming naming = {.ids = ids,
                         .other = modules[!side],
                         .other_program = survey_program(modules[!side], modules[side])};
        names[side] = profiles[side] ? name_frames(&naming, profiles[side]) : NULL;
    }
    g_hash_table_unref(modules[0]);
    g_hash_table_unref(modules[1]);
}
