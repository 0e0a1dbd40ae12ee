#include "cli/options.h"

#include "base/error.h"
#include "base/units.h"

#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { CODE_HELP = 'h', CODE_VERSION = 'V', CODE_FIRST_LONG = 256 };

static bool find_choice(const char *const *choices, const char *text, unsigned *index,
                        GError **error)
{
    g_autofree char *clean = g_strstrip(g_strdup(text));
    for (unsigned i = 0; choices[i]; i++) {
        if (g_ascii_strcasecmp(choices[i], clean) == 0) {
            *index = i;
            return true;
        }
    }
    g_autofree char *all = g_strjoinv(", ", (char **)choices);
    return fail(error, "'%s' is not one of: %s", text, all);
}

bool option_flag(const Option *option G_GNUC_UNUSED, const char *text, void *field, GError **error)
{
    static const char *const answers[] = {"no", "yes", NULL};
    unsigned answer = 1;
    if (text && !find_choice(answers, text, &answer, error))
        return false;
    *(bool *)field = answer;
    return true;
}

bool option_text(const Option *option G_GNUC_UNUSED, const char *text, void *field, GError **error)
{
    *(const char **)field = text;
    return *text || fail(error, "the value is empty; give one, or leave the option out");
}

bool option_list(const Option *option, const char *text, void *field, GError **error)
{
    if (!option_text(option, text, &text, error))
        return false;
    char ***list = field;
    unsigned length = *list ? g_strv_length(*list) : 0;
    *list = g_renew(char *, *list, length + 2);
    (*list)[length] = g_strdup(text);
    (*list)[length + 1] = NULL;
    return true;
}

bool option_count(const Option *option, const char *text, void *field, GError **error)
{
    g_autofree char *clean = g_strstrip(g_strdup(text));
    guint64 value = 0;
    if (!g_ascii_string_to_unsigned(clean, 10, option->min, option->max, &value, NULL))
        return fail(error, "'%s' is not a whole number from %u to %u", text, option->min,
                    option->max);
    *(unsigned *)field = value;
    return true;
}

bool option_choice(const Option *option, const char *text, void *field, GError **error)
{
    return find_choice(option->choices, text, field, error);
}

bool option_percent(const Option *option G_GNUC_UNUSED, const char *text, void *field,
                    GError **error)
{
    return percent_parse(text, field, error) &&
           (*(double *)field <= 100 || fail(error, "'%s' is not from 0 to 100", text));
}

bool option_size(const Option *option G_GNUC_UNUSED, const char *text, void *field, GError **error)
{
    return size_parse(text, field, error);
}

bool option_duration(const Option *option G_GNUC_UNUSED, const char *text, void *field,
                     GError **error)
{
    return duration_parse(text, field, error);
}

static int argument_rule(const Option *option)
{
    if (!option->value_name)
        return no_argument;
    return option->value_name[0] == '[' ? optional_argument : required_argument;
}

static void print_option(const Option *option)
{
    enum { HELP_COLUMN = 30 };
    int width = option->letter ? printf("  -%c, ", option->letter) : printf("      ");
    width += printf("--%s%s%s", option->name, argument_rule(option) == required_argument ? " " : "",
                    option->value_name ? option->value_name : "");
    if (width + 2 > HELP_COLUMN) {
        putchar('\n');
        width = 0;
    }
    g_auto(GStrv) lines = g_strsplit(option->help, "\n", -1);
    for (char **line = lines; *line; line++, width = 0)
        printf("%*s%s\n", HELP_COLUMN - width, "", *line);
}

static void print_help(const Syntax *syntax)
{
    printf("%s\nOptions:\n", syntax->intro);
    for (const Option *option = syntax->options; option->name; option++)
        print_option(option);
    print_option(&(Option){.name = "help", .letter = CODE_HELP, .help = "show this help"});
    print_option(&(Option){.name = "version", .letter = CODE_VERSION, .help = "show the version"});
    if (syntax->outro)
        printf("\n%s", syntax->outro);
}

static int option_code(const Syntax *syntax, const Option *option)
{
    return option->letter ? option->letter : CODE_FIRST_LONG + (int)(option - syntax->options);
}

static const Option *find_option(const Syntax *syntax, int code)
{
    for (const Option *option = syntax->options; option->name; option++) {
        if (option_code(syntax, option) == code)
            return option;
    }
    return NULL;
}

static void describe_to_getopt(const Syntax *syntax, GString *letters, GArray *names)
{
    g_string_append(letters, syntax->stop_at_operand ? "+:hV" : ":hV");
    const struct option common[] = {{"help", no_argument, NULL, CODE_HELP},
                                    {"version", no_argument, NULL, CODE_VERSION}};
    g_array_append_vals(names, common, G_N_ELEMENTS(common));
    for (const Option *option = syntax->options; option->name; option++) {
        struct option name = {option->name, argument_rule(option), NULL,
                              option_code(syntax, option)};
        g_array_append_val(names, name);
        if (option->letter)
            g_string_append_printf(letters, "%c%s", option->letter, option->value_name ? ":" : "");
    }
}

static bool refuse(const Syntax *syntax, const char *word, GError **error)
{
    const Option *option = find_option(syntax, optopt);
    if (option && option->value_name)
        return fail(error, "--%s needs a value: %s", option->name, option->value_name);
    if (option)
        return fail(error, "--%s takes no value", option->name);
    if (optopt)
        return fail(error, "unknown option '-%c'; see '%s --help'", optopt, syntax->name);
    return fail(error, "unknown option '%s'; see '%s --help'", word, syntax->name);
}

char **options_parse(const Syntax *syntax, int argc, char **argv, void *settings, GError **error)
{
    g_autoptr(GString) letters = g_string_new(NULL);
    g_autoptr(GArray) names = g_array_new(true, true, sizeof(struct option));
    describe_to_getopt(syntax, letters, names);
    int code;
    while ((code = getopt_long(argc, argv, letters->str, (void *)names->data, NULL)) != -1) {
        if (code == CODE_HELP || code == CODE_VERSION) {
            if (code == CODE_HELP)
                print_help(syntax);
            else
                puts("pagetrace " PAGETRACE_VERSION);
            exit(0);
        }
        const Option *option = find_option(syntax, code);
        if (!option) {
            refuse(syntax, argv[optind - 1], error);
            return NULL;
        }
        if (!option->parse(option, optarg, (char *)settings + option->field, error)) {
            g_prefix_error(error, "--%s: ", option->name);
            return NULL;
        }
    }
    return argv + optind;
}
