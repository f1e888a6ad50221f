/* The job's own TCP traffic. */
#include "sampler/tasks/tasks.h"

const struct source network_source = {0};
