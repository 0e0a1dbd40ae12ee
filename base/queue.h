/* A loop over GLib's queues. */
#pragma once

#include <glib.h>

/* The body may unlink the current item. */
// NOLINTBEGIN(bugprone-macro-parentheses): it declares its first argument
#define queue_for_each(item, type, queue)                                                          \
    for (GList *item##_link = (queue)->head, *item##_next; item##_link; item##_link = item##_next) \
        for (type *item = (item##_next = item##_link->next, item##_link->data); item; (item) = NULL)
// NOLINTEND(bugprone-macro-parentheses)
