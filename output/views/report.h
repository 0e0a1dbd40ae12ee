/* What a view writes to. A view states its figures once, as JSON values, and the report writes
 * them as they are or as text. */
#pragma once

#include "output/common/json_value.h"
#include "output/common/text.h"
#include "profile/query/selection.h"

typedef struct {
    const Selection *selection;
    bool is_json, has_keys;
    FILE *out;
    Terminal terminal;
} Report;

/* Starts a member of the JSON document; its value must be written next. */
void report_key(Report *report, const char *key);
/* A whole member. Takes `value`. */
void report_put(Report *report, const char *key, json_t *value);

/* A line of its own after a blank one, in text only. Arguments must be safe text. */
void report_line(Report *report, const char *style, const char *format, ...) G_GNUC_PRINTF(3, 4);
#define report_heading(report, ...) report_line(report, (report)->terminal.bold, __VA_ARGS__)
#define report_remark(report, ...) report_line(report, (report)->terminal.dim, __VA_ARGS__)

/* "656 MiB resident at the peak (4.8 s, snapshot 41)", then `suffix`. */
void report_total_heading(Report *report, const char *suffix);
/* "the peak (4.8 s, snapshot 41)", for a heading. The caller frees it. */
char *report_moment(const Report *report);

/* A new object: "function", and "file", "line" and "module" where they are known. */
json_t *frame_json(const Frame *frame);

/* Shares as a tree of callers, under `key`. */
void report_tree(Report *report, const char *key, const GArray *tree);

typedef enum { CELL_TEXT, CELL_BYTES, CELL_COUNT, CELL_PERCENT, CELL_DURATION } CellType;

/* Lists of columns end with an empty one. */
typedef struct {
    const char *key, *title;
    CellType type;
} Column;

/* Takes `rows`, a list of objects, and puts it under `key`. Text shows the given columns, but not
 * one that no row has a value for. The last column is cut to fit a terminal. */
void report_table(Report *report, const char *key, const Column *columns, json_t *rows);
