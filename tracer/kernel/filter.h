/* Which system calls stop the program. All others run at full speed. */
#pragma once

#include "tracer/kernel/arch.h"

#include <glib.h>

/* Tells our stops from those that a filter of the program's own asks for. */
#define FILTER_DATA 0x7074

/* Missing from older headers. */
enum { ADVICE_DONTNEED_LOCKED = 24, ADVICE_GUARD_INSTALL = 102 };
#define PRCTL_SET_VMA 0x53564d41
#define PRCTL_SET_DISPATCH 59 /* PR_SET_SYSCALL_USER_DISPATCH */

typedef struct {
    bool exact_commits, stacks;
    uint32_t marker; /* of the agent's own calls; 0 if there is no agent */
} FilterOptions;

/* An array of struct sock_filter. */
GArray *filter_create(FilterOptions options);
/* Allocates nothing. Sets no_new_privs only if the kernel insists. */
bool filter_install(const GArray *program);

/* NULL for one that we do not know. */
const Convention *convention_find(uint32_t audit_arch);
CallId call_identify(uint32_t audit_arch, uint64_t number);
/* Whether this madvise advice can take pages out of RAM, now or later. */
bool advice_releases(uint32_t advice);
