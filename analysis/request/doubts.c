/* Finds the reasons why a run may not show what its job needs. */
#include "analysis/request/internal.h"

#define GROWTH_BYTES_MIN (4 * MIB)
#define GROWTH_DIVISOR 20 /* of the peak, in each of the last two quarters */
#define CACHED_BYTES_MIN (64 * MIB)
#define HELD_BACK_SHARE_MIN 0.10 /* of the run */
#define FULL_SHARE_MIN 0.90      /* of its cores */
#define FULL_US_MIN 500000.0     /* any program fills a core while it starts */
#define UNSEEN_SHARE_MIN 2500    /* in hundredths of a percent of its CPU */

/* Each asks a daemon or another machine to do the work. */
static const char *const remote_programs[] = {"srun", "docker", "kubectl"};

static void doubt_if(struct resource_request *request, enum doubt doubt, bool holds)
{
    request->doubts |= (uint32_t)holds << doubt;
}

/* One that the job spent most of its time beside, as opposed to a brief question. */
static const char *find_remote_program(const struct sized_run *run)
{
    const struct page *page = &run->summary->ledger.pages[BOOK_PROCESSES];
    int64_t wall_us = run->summary->values[F_WALL_S];

    for (size_t name = 0; name < COUNT_OF(remote_programs); name++) {
        int64_t lived_us = 0;
        for (size_t i = 0; i < page->count; i++) {
            const struct row *process = page->rows[i];
            int64_t end_ns = row_number(process, A_END);
            if (strcmp(process->is.name, remote_programs[name]) == 0)
                lived_us = add_saturating(lived_us,
                                          (end_ns < 0 ? wall_us : end_ns / NS_PER_US) -
                                              max64(0, row_number(process, A_START)) / NS_PER_US);
        }
        if (lived_us > wall_us / 2)
            return remote_programs[name];
    }
    return NULL;
}

/* Each takes a part of its cgroup's limit for its heap, unless it is told a size. */
static const struct runtime {
    const char *program, *flags[2];
    int64_t least_bytes; /* a smaller process fits in the heap that it would get */
} runtimes[] = {{"java", {"-Xmx", "-XX:MaxRAM"}, 64 * MIB},
                {"node", {"--max-old-space-size", "--max_old_space_size"}, 256 * MIB}};

static void find_runtime(const struct sized_run *run, struct resource_request *request)
{
    const struct page *page = &run->summary->ledger.pages[BOOK_PROCESSES];

    for (size_t i = 0; i < page->count; i++) {
        const struct row *process = page->rows[i];
        const char *command = facts_text(process->facts, A_COMMAND);
        int64_t bytes = *row_total(process, M_MEMORY_NEEDED);
        for (const struct runtime *each = runtimes; each < runtimes + COUNT_OF(runtimes); each++) {
            if (strcmp(process->is.name, each->program) != 0 ||
                bytes < max64(each->least_bytes, request->memory.peak / 4) ||
                (command && (strstr(command, each->flags[0]) || strstr(command, each->flags[1]))))
                continue;
            request->figures.runtime = each->program;
            request->figures.heap_flag = each->flags[0];
        }
    }
    doubt_if(request, DOUBT_HEAP, request->figures.runtime);
}

static void find_ending(const struct sized_run *run, struct resource_request *request)
{
    const struct run *facts = &run->store->run;
    bool is_out_of_memory = run->summary->values[F_LIMITS_OOM_KILLS] > 0;
    bool is_launched = facts->mode == RUN_LAUNCHED;
    bool has_ended = facts->ended && (facts->exit_code != UNKNOWN || facts->signal != UNKNOWN);

    request->figures.exit_code = facts->exit_code;
    request->figures.signal = facts->signal;
    request->is_whole = is_launched && has_ended && facts->exit_code == 0 &&
                        facts->signal == UNKNOWN && !is_out_of_memory;
    doubt_if(request, DOUBT_OOM_KILLED, is_out_of_memory);
    doubt_if(request, DOUBT_KILLED, !is_out_of_memory && facts->signal != UNKNOWN);
    doubt_if(request, DOUBT_FAILED,
             !is_out_of_memory && facts->signal == UNKNOWN && facts->exit_code > 0);
    doubt_if(request, DOUBT_UNFINISHED, is_launched && !has_ended);
    doubt_if(request, DOUBT_ATTACHED, !is_launched);
    doubt_if(request, DOUBT_WINDOW, run->store->is_window);
}

static int64_t most_until(const int64_t *trend, int marks)
{
    int64_t most = 0;

    for (int i = 0; i < marks; i++)
        most = max64(most, trend[i]);
    return most;
}

static void find_growth(const struct sized_run *run, struct resource_request *request)
{
    const int64_t *held = entity_trend(run->tree, M_MEMORY_NEEDED);
    int marks = run->store->trend_count;
    int64_t halfway = most_until(held, marks / 2);
    int64_t later = most_until(held, marks * 3 / 4);
    int64_t last = most_until(held, marks);
    int64_t least = max64(GROWTH_BYTES_MIN, request->memory.peak / GROWTH_DIVISOR);

    request->figures.halfway_bytes = halfway;
    request->figures.last_bytes = last;
    doubt_if(request, DOUBT_GROWING,
             halfway > 0 && later - halfway >= least && last - later >= least);
}

static void find_hidden_memory(const struct sized_run *run, struct resource_request *request)
{
    const int64_t *values = run->summary->values;
    struct doubt_figures *figures = &request->figures;
    int64_t need = max64(0, memory_need_total(&request->memory));
    /* What it wrote covers its own pipes, and its own files have room already. */
    int64_t explained = add_known(add_known(values[F_IO_WRITE_ALL_BYTES], values[F_IO_READ_BYTES]),
                                  values[F_NETWORK_RECEIVED_BYTES]);

    figures->limit_bytes = values[F_LIMITS_MEMORY_BYTES];
    figures->cached_bytes = max64(0, values[F_IO_READ_ALL_BYTES]) - max64(0, explained);
    figures->stray_bytes = total_or_0(run->tree, M_MEMORY_STRAY) - request->memory.left;
    figures->unattributed_share =
        share_of_whole((double)values[F_CPU_UNATTRIBUTED_S], (double)values[F_CPU_TOTAL_S]);
    doubt_if(request, DOUBT_THRASHING,
             findings_find(&run->summary->findings, FINDING_MEMORY_THRASHING));
    /* The largest such process is known by its high-water mark, so one at a time is no doubt. */
    doubt_if(request, DOUBT_UNSEEN,
             request->cpus > 1 && figures->unattributed_share >= UNSEEN_SHARE_MIN);
    /* A rank shares its cgroup with the others. */
    doubt_if(request, DOUBT_STRAY,
             figures->stray_bytes > max64(REQUEST_SHARED_BYTES_MIN, need / 5) &&
                 (run->store->run.rank == UNKNOWN || run->store->run.world_size == 1));
    doubt_if(request, DOUBT_CACHED, figures->cached_bytes > max64(CACHED_BYTES_MIN, need));
}

/* A job that fills its cores may have started a thread for each. */
static void find_held_back(const struct sized_run *run, struct resource_request *request)
{
    const int64_t *values = run->summary->values;
    struct demand_span spans[TREND_MARKS];
    double cores = (double)values[F_LIMITS_CPUS] / 1000;
    double full_us = 0, ready_us = 0;
    double least_us = HELD_BACK_SHARE_MIN * (double)request->wall_us;

    for (int i = cpus_list_spans(run, spans) - 1; i >= 0 && cores > 0; i--) {
        if ((double)spans[i].run_us < FULL_SHARE_MIN * cores * (double)spans[i].length_us)
            continue;
        full_us += (double)spans[i].length_us;
        ready_us += (double)spans[i].run_us + (double)spans[i].queued_us;
    }
    /* Its cgroup may be throttled for another's sake, but then it doesn't queue. */
    bool is_throttled =
        (double)values[F_LIMITS_THROTTLED_S] > least_us &&
        (values[F_CPU_WAIT_S] == UNKNOWN || (double)values[F_CPU_WAIT_S] > least_us);
    request->figures.given_millicores = values[F_LIMITS_CPUS];
    request->figures.ready_threads = full_us > 0 ? round64(ready_us / full_us) : 0;
    doubt_if(request, DOUBT_THROTTLED, is_throttled);
    doubt_if(request, DOUBT_STARVED, findings_find(&run->summary->findings, FINDING_CPU_STARVED));
    doubt_if(request, DOUBT_ALL_CORES,
             !is_throttled && full_us > least_us && full_us > FULL_US_MIN);
}

void doubts_find(const struct sized_run *run, struct resource_request *request)
{
    request->figures.remote_program = find_remote_program(run);
    doubt_if(request, DOUBT_ELSEWHERE, request->figures.remote_program);
    find_ending(run, request);
    find_runtime(run, request);
    find_growth(run, request);
    find_hidden_memory(run, request);
    find_held_back(run, request);
}
