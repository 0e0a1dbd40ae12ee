#include "symbols/demangle.h"

#include <glib.h>
#include <setjmp.h>
#include <stdbool.h>

#if __has_include(<libiberty/demangle.h>)
#include <libiberty/demangle.h>
#else
#include <demangle.h> /* Red Hat's family */
#endif

/* libiberty's own limit refuses C++ symbols over 1,024 bytes, which templates often pass. Its use
 * of the stack grows with the symbol's length. */
#define SYMBOL_MAX_BYTES 8192
/* Back references let a short symbol expand without bound. */
#define NAME_MAX_BYTES 8192

typedef struct {
    GString *text;
    jmp_buf full;
} Output;

static void append(const char *piece, size_t size, void *context)
{
    Output *output = context;
    g_string_append_len(output->text, piece, size);
    if (output->text->len > NAME_MAX_BYTES)
        longjmp(output->full, 1);
}

static bool expand(const char *symbol, GString *text)
{
    Output output = {.text = text};
    if (setjmp(output.full)) {
        g_string_append(text, "...");
        return true;
    }
    /* Rust's older symbols are valid C++ symbols too, so it goes first. */
    if (rust_demangle_callback(symbol, 0, append, &output))
        return true;
    g_string_truncate(text, 0);
    return cplus_demangle_v3_callback(
        symbol, DMGL_PARAMS | DMGL_ANSI | DMGL_RET_DROP | DMGL_NO_RECURSE_LIMIT, append, &output);
}

static void cut_suffixes(char *symbol)
{
    static const char *const suffixes[] = {
        "@",          ".cold",  ".part.",      ".isra.",       ".constprop.",
        ".lto_priv.", ".llvm.", ".localalias", ".specialized", ".__uniq.",
    };
    for (size_t i = 0; i < G_N_ELEMENTS(suffixes); i++) {
        char *found = strstr(symbol, suffixes[i]);
        if (found && found > symbol && found[-1] != '.') /* Rust writes `::` as `..` */
            *found = '\0';
    }
}

char *demangle(const char *symbol)
{
    g_autofree char *plain = g_strndup(symbol, strnlen(symbol, SYMBOL_MAX_BYTES));
    cut_suffixes(plain);
    g_autoptr(GString) text = g_string_new(NULL);
    return expand(plain, text) ? g_strdup(text->str) : g_steal_pointer(&plain);
}
