#include "tests/symbols/build.h"

#define FIXTURES SOURCE_DIR "/tests/symbols/fixtures"

const char *shell(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *command = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_setenv("F", FIXTURES, true);
    Result result = run("sh", "-ec", command);
    if (result.code == 127)
        cr_skip_test("a tool is not installed: %s", g_strchomp(result.err));
    return output_of(result);
}

unsigned line_labelled(const char *fixture_name, const char *label)
{
    return strtoul(shell("grep -n 'line: %s' \"$F/%s\"", label, fixture_name), NULL, 10);
}

void overwrite_section(const char *section, unsigned offset, const char *bytes)
{
    shell("at=$(objdump -h p | awk '$2 == \"%s\" { print $6 }');"
          "printf '%s' | dd of=p bs=1 conv=notrunc seek=$((0x$at + %u))",
          section, bytes, offset);
}
