#include "symbols/names/demangle.h"

#include <glib.h>
#include <pthread.h>
#include <setjmp.h>
#include <stdbool.h>

#if __has_include(<libiberty/demangle.h>)
#include <libiberty/demangle.h>
#else
#include <demangle.h> /* Red Hat's family */
#endif

/* libiberty's own limit refuses longer C++ symbols, which templates often give, to save stack. */
#define SHORT_SYMBOL_BYTES 1024
#define SYMBOL_MAX_BYTES (256 << 10)
/* Back references let a short symbol expand without bound. */
#define ARGUMENTS_MAX_BYTES (16 << 10)
#define NAME_MAX_BYTES (32 << 10)
#define EXPANSION_MAX_BYTES (4 << 20)

typedef struct {
    const char *symbol;
    GString *text;
    bool succeeded;
    size_t expanded_bytes;
    int depth;        /* in angle brackets */
    int hidden_depth; /* what is at least this deep is being left out; 0 if nothing is */
    char previous;
    jmp_buf full;
} Expansion;

/* A long name loses template arguments, so that the function's own name, which follows, stays. */
static void append_char(Expansion *out, char c)
{
    bool closes = c == '>' && out->previous != '-' && out->depth > 0;
    out->previous = c;
    out->depth -= closes;
    if (out->depth < out->hidden_depth) {
        out->hidden_depth = out->depth;
        g_string_append_c(out->text, c);
    } else if (!out->hidden_depth && out->depth && out->text->len >= ARGUMENTS_MAX_BYTES) {
        out->hidden_depth = out->depth;
        g_string_append(out->text, "...");
    } else if (!out->hidden_depth) {
        g_string_append_c(out->text, c);
    }
    out->depth += c == '<';
}

static void append(const char *piece, size_t size, void *context)
{
    Expansion *out = context;
    for (size_t i = 0; i < size; i++) {
        if (out->text->len >= NAME_MAX_BYTES || ++out->expanded_bytes > EXPANSION_MAX_BYTES)
            longjmp(out->full, 1);
        append_char(out, piece[i]);
    }
}

static void *expand(void *context)
{
    enum { CXX_OPTIONS = DMGL_PARAMS | DMGL_ANSI | DMGL_RET_DROP | DMGL_NO_RECURSE_LIMIT };
    Expansion *out = context;
    if (setjmp(out->full)) {
        g_string_append(out->text, out->hidden_depth ? "" : "...");
        for (int open = out->hidden_depth; open > 0 && out->text->len < NAME_MAX_BYTES; open--)
            g_string_append_c(out->text, '>');
        out->succeeded = true;
        return NULL;
    }
    /* Rust's older symbols are valid C++ symbols too, so it goes first. */
    out->succeeded = rust_demangle_callback(out->symbol, 0, append, out);
    if (!out->succeeded && !out->expanded_bytes)
        out->succeeded = cplus_demangle_v3_callback(out->symbol, CXX_OPTIONS, append, out);
    return NULL;
}

/* The demangler recurses on each byte, and has room for each template with each reference. */
static size_t stack_bytes_for(const char *symbol)
{
    size_t length = 0, templates = 0, references = 0;
    for (; symbol[length]; length++) {
        templates += symbol[length] == 'I';
        references += symbol[length] == 'R' || symbol[length] == 'O';
    }
    return (2 << 20) + 512 * length + 64 * templates * references;
}

static void expand_on_large_stack(Expansion *out)
{
    pthread_attr_t attributes;
    pthread_t thread;
    pthread_attr_init(&attributes);
    if (!pthread_attr_setstacksize(&attributes, stack_bytes_for(out->symbol)) &&
        !pthread_create(&thread, &attributes, expand, out))
        pthread_join(thread, NULL);
    pthread_attr_destroy(&attributes);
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
    Expansion out = {.symbol = plain, .text = text};
    if (strlen(plain) <= SHORT_SYMBOL_BYTES)
        expand(&out);
    else
        expand_on_large_stack(&out);
    return out.succeeded ? g_strdup(text->str) : g_strndup(plain, NAME_MAX_BYTES);
}
