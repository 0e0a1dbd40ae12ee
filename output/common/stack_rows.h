/* A snapshot's shares with their stacks trimmed and spelled out: what every view of call stacks
 * starts from. */
#pragma once

#include "profile/query/selection.h"

/* Frames that read the same are one frame in a report. */
typedef enum { SAME_LINE, SAME_FUNCTION } Likeness;

typedef struct {
    uint32_t *frames; /* innermost first; for shown_frame */
    uint32_t count;   /* at least 1 */
    uint64_t bytes, blocks;
} StackRow;

typedef struct {
    const Profile *profile;
    Trimmer *trimmer;
    uint32_t *like; /* by frame: the first frame that is like it */
    uint32_t frame_count;
    GArray *rows; /* StackRow; two may have the same frames */
    GArray *storage;
} StackRows;

void stack_rows_init(StackRows *rows, const Selection *selection, Likeness likeness);
void stack_rows_deinit(StackRows *rows);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(StackRows, stack_rows_deinit)

/* Replaces the rows with those of `tree`. Shares of no bytes and no blocks are left out. */
void stack_rows_load(StackRows *rows, const GArray *tree);

/* The innermost frame that is shown of a stack. */
uint32_t stack_rows_site(const StackRows *rows, uint32_t stack);
