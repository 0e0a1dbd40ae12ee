/* The signals that end the supervisor's wait for a stop: its timer, and SIGIO from its threads. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

/* For the tracing thread. */
void timer_install(void);
/* SIGINT and its like then ring too. */
void timer_catch_termination(void);
bool timer_termination_asked(void);
bool timer_has_rung(void);
void timer_set(uint64_t delay_us);
void timer_wake_soon(void);
void timer_stop(void);
