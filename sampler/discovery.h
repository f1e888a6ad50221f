/* Finds the processes that were started since the last tick. */
#pragma once

#include "sampler/tasks.h"

struct sampler;

/* Adopts the process, and reads it. NULL, with the cause in *status, if it can't be. */
struct process *discovery_adopt(struct sampler *sampler, int pid, int *status);
void discovery_scan(struct sampler *sampler);
int discovery_read_stat(struct sampler *sampler, int pid, struct task_stat *stat);
