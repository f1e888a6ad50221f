/* What the files of events/ share. They trust nothing that they read in a job's files. */
#pragma once

#include "emit/folder.h"
#include "sampler/events/pairing.h"
#include "sampler/tasks/tasks.h"

struct collector {
    struct events_folder folder;
    bool hears_self;
    enum event_pace pace;
    struct list producers;
    struct list tables; /* of counters */
    struct arrivals arrivals;
    int64_t drained_ns, busy_ns, checked_ns;
    int64_t watchful_until_ns; /* a file came lately, so more are likely */
};

DEFINE_STATE(collector_of, struct collector, SOURCE_EVENTS)

/* tables.c. Takes the descriptor if the file is a table. */
bool tables_adopt(struct tick *tick, int fd);
/* Lets go of the files whose producers have ended, and keeps their rows for the next sample. */
void tables_check_ends(struct tick *tick);
void tables_append(struct tick *tick);
void tables_close(struct tick *tick);
