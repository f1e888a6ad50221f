/* Finds which of a process's threads ran, at a cost that follows those that did. */
#pragma once

#include "sampler/tasks.h"

struct sampler;

/* Brings run and wait times up to date, and finds threads that started or ended. `cpu_ns` is the
 * process's CPU time where it has no clock. Returns false if the process is gone. */
bool sweep_process(struct sampler *sampler, struct process *process, int64_t cpu_ns);
