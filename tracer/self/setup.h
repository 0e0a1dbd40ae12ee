/* What launching and attaching have in common, before tracing begins. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* An older kernel does not tell a tracer which call a thread is in. */
bool setup_check_kernel(GError **error);
/* Sets an error that gives the likely reason why ptrace refused `pid` with `code`, and its cure. */
bool setup_explain_refusal(int pid, int code, bool attaching, GError **error);
/* Lets the supervisor use all that the hard limits allow, and survive its own failed writes. */
bool setup_prepare_process(GError **error);
/* A thread that leaves the signals that end a wait to the tracing one. NULL if none can start. */
GThread *setup_start_thread(const char *name, GThreadFunc work, void *data);
/* Runs `trace` to its end on a thread that alone gets the signals that it unblocks. */
bool setup_run_tracing_thread(GThreadFunc trace, void *data, GError **error);
