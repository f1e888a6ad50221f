#include "tests/unit/story.h"

#include "tests/unit/seeded.h"

struct story story_begin(uint64_t seed)
{
    return (struct story){.job = fake_proc_create(0), .seed = seed, .next_id = STORY_FIRST_ID};
}

static void run(struct story *story, struct fake_task *task, int64_t wait_ns)
{
    int64_t run_ns = (1 + seeded_below(&story->seed, 4)) * 10 * NS_PER_MS;

    fake_run(task, run_ns, wait_ns);
    story->cpu_ns += run_ns;
}

void story_step(struct story *story)
{
    int64_t slot = seeded_below(&story->seed, STORY_SLOTS);
    struct fake_task **task = &story->slots[slot];

    /* A wait longer than a sample is spread back, over samples that may be written already. */
    run(story, story->job, ++story->steps % 4 ? 0 : 150 * NS_PER_MS);
    if (*task && seeded_below(&story->seed, 3) == 0) {
        fake_exit(*task);
        *task = NULL;
        return;
    }
    if (!*task)
        *task = slot % 2 ? fake_fork(story->job, story->next_id++, "loader")
                         : fake_thread(story->job, story->next_id++, "decode");
    run(story, *task, NS_PER_MS);
}
