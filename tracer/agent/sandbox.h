/* What a program's own seccomp filters would do to the agent's system calls. Both return BARS_*. */
#pragma once

#include "tracer/agent/instance.h"

/* For the struct sock_fprog at `address`, which the thread is about to install. */
unsigned sandbox_judge_new(Task *task, uint64_t address);
/* For the filters that a stopped thread had before we attached. */
unsigned sandbox_judge_present(const Model *model, const Task *task);
