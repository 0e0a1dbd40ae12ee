#include "profile/query/function_name.h"

#include <glib.h>
#include <stdbool.h>
#include <string.h>

/* A Go package may have a type called part, or a function called coldStart. */
static void cut_at(char *name, const char *suffix)
{
    char *found = strstr(name, suffix);
    if (found && found > name && (suffix[0] != '.' || !g_ascii_isalpha(found[strlen(suffix)])))
        *found = '\0';
}

static void cut_parameters(char *name)
{
    char *close = strrchr(name, ')');
    if (!close || (close[1] && close[1] != ' ') || strpbrk(close, ":>"))
        return;
    int depth = 0;
    for (char *at = close; at > name; at--) {
        depth += (*at == ')') - (*at == '(');
        if (depth == 0) {
            *at = '\0';
            g_strchomp(name);
            return;
        }
    }
}

/* The brackets and spaces in an operator's own name pair with nothing. */
static bool starts_operator(const char *name, const char *at)
{
    return *at == 'o' && (at == name || at[-1] == ':' || at[-1] == ' ') &&
           g_str_has_prefix(at, "operator") && !g_ascii_isalnum(at[8]) && at[8] != '_';
}

static const char *skip_return_type(const char *name)
{
    const char *start = name;
    int depth = 0;
    for (const char *at = name; *at && !(depth == 0 && starts_operator(name, at)); at++) {
        depth +=
            (*at == '<' || *at == '(' || *at == '{') - (*at == '>' || *at == ')' || *at == '}');
        if (depth == 0 && *at == ' ' && at[1] && !g_str_has_prefix(at, " const::"))
            start = at + 1;
    }
    return start;
}

char *function_bare_name(const char *function)
{
    static const char *const suffixes[] = {" [clone ", "@GLIBC",      "@@",
                                           ".part.",   ".isra.",      ".llvm.",
                                           ".cold",    ".constprop.", ".lto_priv."};
    char *name = g_strdup(function);
    if (!strpbrk(name, " (.@"))
        return name;
    for (size_t i = 0; i < G_N_ELEMENTS(suffixes); i++)
        cut_at(name, suffixes[i]);
    cut_parameters(name);
    /* Only a C++ template's name comes with its return type. */
    bool is_template = g_str_has_suffix(name, ">") && name[0] != '<' && !strstr(name, "::<");
    const char *start = is_template ? skip_return_type(name) : name;
    return memmove(name, start, strlen(start) + 1);
}

/* Brackets are part of the name in Rust's "<T as Trait>::f" and "m::<impl T>::f", Python's
 * "f.<locals>" and "py::<module>", and Java's "T::<init>". Rust's arguments follow "::". */
static bool starts_arguments(const char *name, const char *at)
{
    if (at == name)
        return false;
    if (g_str_has_prefix(at, "::<"))
        return !g_str_has_prefix(name, "py::") && !g_str_has_prefix(at, "::<impl ") &&
               !g_str_has_prefix(at, "::<init>") && !g_str_has_prefix(at, "::<clinit>");
    return *at == '<' && !strchr(":. ~*<&([", at[-1]);
}

char *function_short_name(const char *function)
{
    char *name = function_bare_name(function);
    g_autofree char *bare = g_strdup(name);
    char *out = name;
    int depth = 0;
    for (const char *at = bare; *at; at++) {
        if (depth == 0 && starts_operator(bare, at)) {
            memcpy(out, at, strlen(at) + 1);
            return name;
        }
        if (depth == 0 && starts_arguments(bare, at)) {
            at = strchr(at, '<');
            depth = 1;
        } else if (depth == 0) {
            *out++ = *at;
        } else {
            depth += (*at == '<') - (*at == '>' && at[-1] != '-');
        }
    }
    *out = '\0';
    return depth ? memcpy(name, bare, strlen(bare) + 1) : name;
}

/* NULL for the type of a pointer to a function, which names none. */
static const char *end_of_argument(const char *at)
{
    for (int depth = 0; *at; at++) {
        if (depth == 0 && (*at == ',' || *at == '>'))
            return at;
        if (depth == 0 && g_str_has_prefix(at, " ("))
            break;
        depth += !!strchr("<({", *at) - !!strchr(">)}", *at);
    }
    return NULL;
}

char *function_thread_callable(const char *function)
{
    static const struct {
        const char *prefix;
        bool is_second;
    } runners[] = {
        {"std::thread::_State_impl<std::thread::_Invoker<std::tuple<", false},
        {"std::__1::__thread_proxy", true},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(runners); i++) {
        const char *tuple =
            g_str_has_prefix(function, runners[i].prefix) ? strstr(function, "::tuple<") : NULL;
        const char *start = tuple ? strchr(tuple, '<') + 1 : NULL;
        const char *end = start ? end_of_argument(start) : NULL;
        if (end && runners[i].is_second) {
            start = end + 1 + strspn(end + 1, " ");
            end = end_of_argument(start);
        }
        if (end && !g_str_has_prefix(start, "std::"))
            return g_strchomp(g_strndup(start, end - start));
    }
    return NULL;
}
