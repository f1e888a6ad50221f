/* --from and --to, and what a command says of the recording that it read. */
#pragma once

#include "cli/arguments.h"
#include "recording/reader.h"

/* From the run's start. */
struct period {
    int64_t from_ns, to_ns;
    bool is_given;
};

int period_parse(const struct arguments *arguments, struct period *period);
struct query period_query(struct period period, const struct recording *recording);
void reading_warn_of_losses(const struct reading *reading, const char *path);
