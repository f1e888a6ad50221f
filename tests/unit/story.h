/* A seeded job on the fake proc root, whose threads and children come, run, starve and go. */
#pragma once

#include "tests/unit/fake_proc.h"

enum { STORY_SLOTS = 4, STORY_FIRST_ID = 200 };

struct story {
    struct fake_task *job;
    struct fake_task *slots[STORY_SLOTS]; /* even ones are threads, odd ones children */
    uint64_t seed;
    int next_id;
    int64_t steps, cpu_ns;
};

/* Creates the fake proc root. */
struct story story_begin(uint64_t seed);
/* What happens in one interval of 100 ms or more. */
void story_step(struct story *story);
