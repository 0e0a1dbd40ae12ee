#include "output/common/table.h"

enum { GAP = 2, CELL_WIDTH_MAX = 40, LAST_WIDTH_MIN = 20 };

/* The last column is cut to fit a terminal. */
static int *column_widths(const Terminal *terminal, const GPtrArray *rows)
{
    unsigned count = ((const GPtrArray *)rows->pdata[0])->len;
    int *widths = g_new0(int, count), room = (int)terminal->width - GAP;
    for (unsigned c = 0; c < count; c++) {
        for (unsigned r = 0; r < rows->len; r++)
            widths[c] = MAX(widths[c], (int)text_width(((GPtrArray *)rows->pdata[r])->pdata[c]));
        if (c + 1 < count || terminal->is_tty)
            widths[c] = MIN(widths[c], c + 1 < count ? CELL_WIDTH_MAX : MAX(room, LAST_WIDTH_MIN));
        room -= widths[c] ? widths[c] + GAP : 0;
    }
    return widths;
}

void table_write(FILE *out, const Terminal *terminal, const GPtrArray *rows, uint32_t left,
                 const char *alarm)
{
    g_autofree int *widths = column_widths(terminal, rows);
    for (unsigned r = 0; r < rows->len; r++) {
        const GPtrArray *row = rows->pdata[r];
        g_autoptr(GString) line = g_string_new(NULL);
        for (unsigned c = 0; c < row->len; c++) {
            g_autofree char *text = text_fit(row->pdata[c], widths[c]);
            int bytes = widths[c] + (int)(strlen(text) - text_width(text)); /* as printf counts */
            if (widths[c])
                g_string_append_printf(line, "%*s%*s", GAP, "", left >> c & 1 ? -bytes : bytes,
                                       text);
        }
        bool alarms = g_strcmp0(row->pdata[row->len - 1], alarm) == 0;
        const char *colour = r == 0 ? terminal->dim : alarms ? terminal->red : "";
        fprintf(out, "%s%s%s\n", colour, line->len ? g_strchomp(line->str) : "  none",
                *colour ? terminal->reset : "");
    }
}
