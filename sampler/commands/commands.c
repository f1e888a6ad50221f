/* Each process's arguments, start and end. */
#include "sampler/tasks/tasks.h"

const struct source commands_source = {0};
