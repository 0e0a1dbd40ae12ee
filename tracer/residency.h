/* Catches the peaks of `resident` and `anon`, of each process and of the tree.
 *
 * Resident memory falls only at calls that we stop at, or by reclaim. So before each of those the
 * kernel's counters give an estimate, and a census is taken only if a peak would be lost. */
#pragma once

#include "tracer/session.h"

/* `parent` is the image that this one was forked from, and has just been refreshed; or NULL. */
void residency_begin(Image *image, Image *parent);
void residency_end(Image *image);

/* Neither the image's last scan nor the tree's last census holds any more. */
void residency_note_change(Image *image);
/* Takes a new estimate, and returns the counters behind it. */
Counters residency_refresh(Image *image);
void residency_refresh_all(Session *session);
/* Whether there are few enough images, or there is time enough, to read them all. */
bool residency_can_visit_all(const Session *session);
/* `range` is about to lose its pages. This also checks the counted metrics, which may fall too. */
void residency_before_release(Image *image, Range range);
/* The caller is about to truncate a file, which may be any process's shared memory. */
void residency_before_truncation(Image *caller);
/* Gives a new peak of a counted metric the resident figures of its moment. */
void residency_after_acquisition(Image *image);
/* The whole image is about to go. `keep_own`: its process's own peak matters. */
void residency_before_loss(Image *image, bool keep_own);
/* What the timer does. */
void residency_poll(Session *session);
/* A census of every process and of the tree, now. */
void residency_take_census(Session *session);
/* A census of one process, now. */
void residency_take_own_census(Image *image);
