/* Asks Python processes for their ranks, through an errand, since their memory may block.
 *
 * Nothing tells when a process joins a group. So one that has run is asked again, more rarely as it
 * ages. They take turns, and share one allowance of CPU. */
#include <errno.h>

#include "sampler/ranks/internal.h"
#include "sampler/reader/reader.h"

#define SHORTEST_GAP_NS (100 * NS_PER_MS)
#define LONGEST_GAP_NS (2 * NS_PER_S)
#define CREDIT_NS (40 * NS_PER_S) /* 100 ms of CPU, for the ranks that start together */
#define MOST_PER_TICK_NS (5 * NS_PER_MS)

enum { PART_OF_CORE = 400, GAPS_IN_AGE = 8 };

struct asker {
    struct errand errand;
    struct pythons pythons;
    struct intmap by_pid; /* of struct python */
    int forked_from;      /* a pid, or 0 */
    int status;
    struct python_rank answer;
};

static void ask(struct errand *errand)
{
    struct asker *asker = (struct asker *)errand;
    struct python *python = intmap_get(&asker->by_pid, errand->pid);
    const struct python *parent = intmap_get(&asker->by_pid, asker->forked_from);
    char version[PYTHON_VERSION_MAX];

    if (!python) {
        asker->status =
            parent ? python_open_fork(parent, errand->pid, &python)
                   : python_open(&asker->pythons, &errand->files, errand->pid, &python, version);
        if (!asker->status && !intmap_put(&asker->by_pid, errand->pid, python)) {
            python_close(python);
            asker->status = -ENOMEM;
        }
        if (asker->status)
            return;
    }
    asker->status = python_find_rank(python, &asker->answer);
}

static void release(struct errand *errand)
{
    struct asker *asker = (struct asker *)errand;

    for (size_t i = 0; i < asker->by_pid.capacity; i++)
        python_close(asker->by_pid.slots[i].value);
    intmap_free(&asker->by_pid);
    pythons_free(&asker->pythons);
}

static void stop_asking(struct tick *tick, struct process *process)
{
    struct ranks *ranks = ranks_of(tick);

    rank_of(process)->asking.is_over = true;
    list_discard(&ranks->queue, &rank_of(process)->queue_link);
    if (ranks->asker && rank_of(process)->asking.is_python) {
        python_close(intmap_get(&ranks->asker->by_pid, process->pid));
        intmap_remove(&ranks->asker->by_pid, process->pid);
    }
}

void asker_forget(struct tick *tick, struct process *process)
{
    stop_asking(tick, process);
    rank_of(process)->asking = (struct asking){0};
}

/* Returns the CPU time that it took. */
static int64_t take_turn(struct tick *tick, struct process *process)
{
    struct ranks *ranks = ranks_of(tick);
    struct asking *asking = &rank_of(process)->asking;

    asking->due_ns = tick->now_ns + clamp64((tick->now_ns - asking->since_ns) / GAPS_IN_AGE,
                                            SHORTEST_GAP_NS, LONGEST_GAP_NS);
    if (reader_avoids(tick, process->pid) ||
        (!ranks->asker && !(ranks->asker = errand_open(tick, sizeof *ranks->asker, ask, release))))
        return 0;
    struct asker *asker = ranks->asker;
    asker->errand.pid = process->pid;
    asker->forked_from = process->is_forked && process->parent ? process->parent->pid : 0;
    if (!errand_run(tick, &asker->errand, process->pid == tick->files.own_pid))
        return MOST_PER_TICK_NS;
    if (!errand_wait(&asker->errand)) {
        reader_adopt(tick, &asker->errand);
        ranks->asker = NULL;
        return MOST_PER_TICK_NS;
    }
    errand_count_cost(tick, &asker->errand);
    asking->has_rested = true;
    if (asker->status == 0)
        ranks_take_answer(tick, process, &asker->answer);
    if (asker->status == 0 ? asker->answer.is_in_group
                           : asker->status == -ENOTSUP || asker->status == -EPERM)
        stop_asking(tick, process);
    return asker->errand.cost_ns;
}

static void queue_if_due(struct tick *tick, struct process *process)
{
    struct process_rank *own = rank_of(process);
    struct asking *asking = &own->asking;

    if (!asking->since_ns) { /* so that a brief process costs nothing */
        asking->since_ns = tick->now_ns;
        asking->due_ns = tick->now_ns + (process->predates_run ? 0 : SHORTEST_GAP_NS);
    }
    asking->has_rested &= process->ran_tick < tick->number - 1;
    if (asking->has_rested || tick->now_ns < asking->due_ns ||
        list_holds(&ranks_of(tick)->queue, &own->queue_link))
        return;
    asking->is_python = asking->is_python || python_is_program(&tick->files, process->pid);
    asking->is_over = !asking->is_python;
    own->process = process;
    if (asking->is_python)
        list_append(&ranks_of(tick)->queue, &own->queue_link);
}

void asker_read(struct tick *tick)
{
    struct ranks *ranks = ranks_of(tick);
    int64_t spent_ns = 0;

    LIST_EACH (struct process, process, &tick->tree->processes, link)
        if (!rank_of(process)->asking.is_over && rank_of(process)->is_placed &&
            process->state == PROCESS_LIVING)
            queue_if_due(tick, process);
    while (ranks->queue.first && ranks->paid_off_ns - tick->now_ns < CREDIT_NS &&
           spent_ns < max64(MOST_PER_TICK_NS, tick->config->interval_ns / 20)) {
        struct process_rank *own = LIST_ITEM(ranks->queue.first, struct process_rank, queue_link);
        list_remove(&ranks->queue, &own->queue_link);
        int64_t cost_ns = take_turn(tick, own->process);
        spent_ns += cost_ns;
        ranks->paid_off_ns = max64(ranks->paid_off_ns, tick->now_ns) + cost_ns * PART_OF_CORE;
    }
}

void asker_close(struct tick *tick)
{
    errand_close(tick, (struct errand *)ranks_of(tick)->asker);
    ranks_of(tick)->asker = NULL;
}
