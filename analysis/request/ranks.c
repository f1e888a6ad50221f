/* What each rank needs, from a recording of their launcher. */
#include "analysis/request/internal.h"

/* A rank's helper threads take a little of a core too. */
#define SPARE_CORES 0.1

static int64_t start_ns(const struct row *process)
{
    return max64(0, row_number(process, A_START));
}

static int64_t end_ns(const struct row *process)
{
    return row_number(process, A_END) < 0 ? INT64_MAX : row_number(process, A_END);
}

/* By itself, a process would also hold the pages that count for an older one. */
static int64_t own_bytes(const struct row *process, bool is_alone)
{
    int64_t part = *row_total(process, M_MEMORY_PART);
    return max64(0, is_alone || part == UNKNOWN ? *row_total(process, M_MEMORY_NEEDED) : part);
}

/* If every process of the rank that was alive then had been at its peak. */
static int64_t bytes_at(const struct page *page, int64_t rank, int64_t time_ns)
{
    int64_t sum = 0, borrowed = 0;

    for (size_t i = 0; i < page->count; i++) {
        const struct row *process = page->rows[i];
        if (row_number(process, A_RANK) != rank || start_ns(process) > time_ns ||
            end_ns(process) < time_ns)
            continue;
        sum = add_saturating(sum, own_bytes(process, false));
        borrowed = max64(borrowed, own_bytes(process, true) - own_bytes(process, false));
    }
    return add_saturating(sum, borrowed);
}

/* UNKNOWN unless that row is the rank's first. */
static int64_t mean_cpus(const struct page *page, size_t first, int64_t wall_us)
{
    int64_t rank = row_number(page->rows[first], A_RANK);
    double ready_us = 0;

    for (size_t i = 0; i < page->count; i++) {
        if (row_number(page->rows[i], A_RANK) != rank)
            continue;
        if (i < first)
            return UNKNOWN;
        ready_us += (double)max64(0, add_known(*row_total(page->rows[i], M_CPU_TOTAL),
                                               *row_total(page->rows[i], M_CPU_WAIT)));
    }
    return clamp64(round64(ready_us / (double)max64(1, wall_us) + 0.5 - SPARE_CORES), 1,
                   DEMAND_CPUS_MAX);
}

struct local_ranks local_ranks_find(const struct sized_run *run,
                                    const struct resource_request *request)
{
    const struct page *page = &run->summary->ledger.pages[BOOK_PROCESSES];
    const struct memory_need *memory = &request->memory;
    struct local_ranks ranks = {.lowest = INT64_MAX};

    for (size_t i = 0; i < page->count; i++) {
        int64_t rank = row_number(page->rows[i], A_RANK);
        if (rank == UNKNOWN)
            continue;
        int64_t cpus = mean_cpus(page, i, request->wall_us);
        ranks.count += cpus != UNKNOWN;
        ranks.lowest = min64(ranks.lowest, rank);
        ranks.cpus = max64(ranks.cpus, cpus);
        ranks.bytes = max64(ranks.bytes, bytes_at(page, rank, start_ns(page->rows[i])));
    }
    if (run->store->run.rank != UNKNOWN)
        return (struct local_ranks){.is_nested = ranks.count > 1};
    if (ranks.count == 0 || (ranks.count == 1 && run->store->run.world_size <= 1))
        return (struct local_ranks){0};
    ranks.cpus =
        max64(min64(ranks.cpus, request->cpus), (request->cpus + ranks.count - 1) / ranks.count);
    /* What is charged besides pages has no owner, so the ranks share it evenly. */
    ranks.bytes = memory->peak < 0
                      ? UNKNOWN
                      : add_saturating(min64(ranks.bytes, memory->peak),
                                       (memory_need_total(memory) - memory->peak) / ranks.count);
    return ranks;
}
