#include "output/common/text.h"

#include "profile/query/function_name.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

enum { WIDTH_MIN = 40, WIDTH_DEFAULT = 100, WIDTH_MAX = 1000 };

static unsigned terminal_width(int fd)
{
    struct winsize size = {0};
    guint64 width = WIDTH_DEFAULT;
    if (ioctl(fd, TIOCGWINSZ, &size) == 0 && size.ws_col)
        width = size.ws_col;
    else
        g_ascii_string_to_unsigned(getenv("COLUMNS") ?: "", 10, 1, UINT32_MAX, &width, NULL);
    return CLAMP(width, WIDTH_MIN, WIDTH_MAX);
}

Terminal terminal_of(FILE *out)
{
    unsigned width = terminal_width(fileno(out));
    bool is_tty = isatty(fileno(out));
    if (!is_tty || *(getenv("NO_COLOR") ?: "") || g_strcmp0(getenv("TERM"), "dumb") == 0)
        return (Terminal){width, is_tty, "", "", "", "", "", "", ""};
    return (Terminal){width,      is_tty,     "\033[1m",  "\033[2m", "\033[31m",
                      "\033[32m", "\033[33m", "\033[36m", "\033[0m"};
}

static bool is_unsafe(gunichar c)
{
    bool breaks_or_reorders = (c >= 0x2028 && c <= 0x202e) || (c >= 0x2066 && c <= 0x2069);
    return g_unichar_iscntrl(c) || breaks_or_reorders;
}

void text_append_safe(GString *out, const char *text)
{
    while (*text) {
        const char *plain = text;
        while (*text >= ' ' && *text <= '~')
            text++;
        g_string_append_len(out, plain, text - plain);
        if (!*text)
            return;
        gunichar c = g_utf8_get_char_validated(text, -1);
        bool is_valid = g_unichar_validate(c);
        if (c == '\n' || c == '\t')
            g_string_append(out, c == '\n' ? "\\n" : "\\t");
        else if (!is_valid || c < 0x80)
            g_string_append_printf(out, "\\x%02x", (unsigned char)*text);
        else if (is_unsafe(c))
            g_string_append_printf(out, "\\u%04x", c);
        else
            g_string_append_unichar(out, c);
        text = is_valid ? g_utf8_next_char(text) : text + 1;
    }
}

char *text_safe(const char *text)
{
    GString *safe = g_string_new(NULL);
    text_append_safe(safe, text);
    return g_string_free(safe, false);
}

static unsigned char_width(const char *at)
{
    if ((unsigned char)*at < 0x80)
        return 1;
    gunichar c = g_utf8_get_char(at);
    return g_unichar_iszerowidth(c) ? 0 : 1 + g_unichar_iswide(c);
}

unsigned text_width(const char *text)
{
    unsigned width = 0;
    for (; *text; text = g_utf8_next_char(text))
        width += char_width(text);
    return width;
}

char *text_fit(const char *text, unsigned width)
{
    if (text_width(text) <= width)
        return g_strdup(text);
    const char *end = text;
    for (unsigned used = 0; (used += char_width(end)) < width;)
        end = g_utf8_next_char(end);
    return g_strdup_printf("%.*s…", (int)(end - text), text);
}

static char *frame_text(const Frame *frame, bool is_short, bool with_place)
{
    GString *text = g_string_new(NULL);
    if (frame->function) {
        g_autofree char *brief = is_short ? function_short_name(frame->function) : NULL;
        text_append_safe(text, brief ?: frame->function);
    } else if (frame->is_absolute && frame->module) {
        g_string_append_printf(text, "0x%" PRIx64 " in ", frame->offset);
        text_append_safe(text, path_last_part(frame->module));
    } else {
        text_append_safe(text, frame->module ? path_last_part(frame->module) : "");
        g_string_append_printf(text, "%s0x%" PRIx64, frame->module ? "+" : "", frame->offset);
    }
    const char *place = frame->file ?: frame->function ? frame->module : NULL;
    if (with_place && place) {
        g_string_append(text, " (");
        text_append_safe(text, path_last_part(place));
        if (frame->file && frame->line)
            g_string_append_printf(text, ":%u", frame->line);
        g_string_append_c(text, ')');
    }
    return g_string_free(text, false);
}

char *frame_name(const Frame *frame)
{
    return frame_text(frame, false, false);
}

char *frame_short_name(const Frame *frame)
{
    return frame_text(frame, true, false);
}

char *frame_short_label(const Frame *frame)
{
    return frame_text(frame, true, true);
}

char *command_text(char *const *command)
{
    g_autofree char *joined = command ? g_strjoinv(" ", (char **)command) : NULL;
    return text_safe(joined ?: "");
}

char *ending_text(Ending ending)
{
    if (ending.kind == END_EXITED)
        return g_strdup_printf("exited %d", ending.value);
    if (ending.kind != END_SIGNALED)
        return g_strdup(ending.kind == END_RUNNING ? "was still running" : "was left running");
    const char *name = sigabbrev_np(ending.value);
    return name ? g_strdup_printf("was killed by SIG%s", name)
                : g_strdup_printf("was killed by signal %d", ending.value);
}

void print_message(const char *text)
{
    g_autofree char *safe = text_safe(text);
    fprintf(stderr, "pagetrace: %s\n", safe);
}
