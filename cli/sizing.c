#include "cli/sizing.h"

#include <errno.h>
#include <stdlib.h>

#include "base/error.h"
#include "cli/console.h"

enum { GPUS_MAX = 64 };

/* What is kept of one recording. */
struct piece {
    const char *path;
    const struct run *run;
    int64_t launch; /* the same in the ranks of one run */
    int64_t rank;   /* its lowest; UNKNOWN if it holds the whole run */
    int64_t tasks, world_size;
    int64_t bytes, shared_bytes;
    int64_t gpus[GPUS_MAX]; /* a key for each that it used */
    size_t gpu_count;
};

static bool is_partial(const struct piece *piece)
{
    return piece->rank != UNKNOWN;
}

static int64_t task_cpus(const struct resource_request *request)
{
    return request->ranks.count ? request->ranks.cpus : request->cpus;
}

static void take_request(struct sizing *sizing, const char *path,
                         const struct resource_request *request)
{
    const struct witness witness = {path, *request};
    int64_t bytes = memory_need_total(&request->memory);

    if (!sizing->of_memory.path || bytes > memory_need_total(&sizing->of_memory.request.memory))
        sizing->of_memory = witness;
    if (task_cpus(request) > sizing->task.cpus)
        sizing->of_cpus = witness;
    sizing->task.cpus = max64(sizing->task.cpus, task_cpus(request));
    sizing->task.memory_bytes =
        max64(sizing->task.memory_bytes,
              request_with_margin(request->ranks.count ? request->ranks.bytes : bytes));
    sizing->longest_us = max64(sizing->longest_us, request->wall_us);
    if (request->is_whole)
        sizing->wall_s = 0;
    for (enum doubt doubt = 0; doubt < DOUBT_COUNT; doubt++)
        if (request_doubts(request, doubt) && sizing->doubts[doubt].recordings++ == 0)
            sizing->doubts[doubt].first = witness;
}

static int refuse(const struct run_file *file, const struct resource_request *request)
{
    struct buffer why = {0};

    if (request_doubts(request, DOUBT_ELSEWHERE))
        request_say_doubt(request, DOUBT_ELSEWHERE, &why);
    else
        buffer_add_text(&why, file->run.mode == RUN_SYSTEM ? "It is of a machine, not of a job."
                              : file->run.mode == RUN_IMPORTED
                                  ? "It was imported from another tool."
                                  : "It has no sample of the job's memory.");
    int status = error_set(-ENODATA, "%s can't be sized. %s", file->paths[0], buffer_text(&why));
    buffer_free(&why);
    return status;
}

/* Ranks that each see only their own GPU all call it 0, so a GPU goes by its name, the UUID. */
static void take_gpus(struct piece *piece, const struct summary *summary)
{
    const struct page *page = &summary->ledger.pages[BOOK_GPUS];
    uint64_t used = (uint64_t)max64(0, summary->gpu_devices);

    for (size_t i = 0; i < page->count && piece->gpu_count < GPUS_MAX; i++)
        if ((unsigned)page->rows[i]->is.id < GPUS_MAX && used >> page->rows[i]->is.id & 1)
            piece->gpus[piece->gpu_count++] = intmap_text_key(page->rows[i]->is.name);
}

static int read_piece(struct sizing *sizing, const struct run_file *file, struct piece *piece)
{
    struct summary summary = {0};
    const struct resource_request *request = &summary.request;
    int status = run_file_summarize(file, (struct period){0}, false, &summary);

    if (status == 0 && request->memory_bytes == UNKNOWN)
        status = refuse(file, request);
    if (status == 0) {
        *piece = (struct piece){
            .path = file->paths[0],
            .run = &file->run,
            .rank = request->ranks.count ? request->ranks.lowest : file->run.rank,
            .tasks = max64(1, request->ranks.count),
            .world_size =
                request->ranks.is_nested ? UNKNOWN : min64(summary.run.world_size, INT32_MAX),
            .bytes = memory_need_total(&request->memory),
            .shared_bytes = request->memory.shared};
        take_gpus(piece, &summary);
        if (piece->world_size > 0 && piece->tasks >= piece->world_size)
            piece->rank = UNKNOWN;
        take_request(sizing, piece->path, request);
    }
    summary_free(&summary);
    return status;
}

/* Orders the launches that the ranks' environments tell apart. */
static int compare_jobs(const struct piece *a, const struct piece *b)
{
    int order = compare64(is_partial(a), is_partial(b));

    order = order ? order : compare64(a->run->job, b->run->job);
    return order ? order : compare64(a->world_size, b->world_size);
}

static int compare_starts(const void *first, const void *second)
{
    const struct piece *a = first, *b = second;
    int order = compare_jobs(a, b);

    order = order ? order : compare64(a->run->start_unix_ns, b->run->start_unix_ns);
    return order ? order : strcmp(a->path, b->path);
}

static int compare_nodes(const void *first, const void *second)
{
    const struct piece *a = first, *b = second;
    int order = compare64(a->launch, b->launch);

    return order ? order : strcmp(a->run->host, b->run->host);
}

/* Not every launcher names its launches, so one also ends where a rank comes again. */
static bool number_launches(struct sizing *sizing, struct piece *pieces, size_t count)
{
    struct intmap latest = {0}; /* by rank */
    bool is_whole = true;

    qsort(pieces, count, sizeof *pieces, compare_starts);
    for (struct piece *piece = pieces; piece < pieces + count && is_whole; piece++) {
        const struct piece *namesake = intmap_get(&latest, piece->rank);
        sizing->runs += piece == pieces || !is_partial(piece) || compare_jobs(piece - 1, piece) ||
                        (namesake && namesake->launch == sizing->runs);
        piece->launch = sizing->runs;
        is_whole = intmap_put(&latest, piece->rank, piece);
    }
    intmap_free(&latest);
    qsort(pieces, count, sizeof *pieces, compare_nodes);
    return is_whole;
}

/* Takes the recordings of one node in one run. Returns its tasks. */
static int64_t take_node(struct sizing *sizing, const struct piece **next, const struct piece *end)
{
    const struct piece *first = *next, *piece = first;
    int64_t tasks = 0, bytes = 0, shared_bytes = 0;
    int64_t gpus[GPUS_MAX];
    size_t gpu_count = 0;

    for (; piece < end && compare_nodes(first, piece) == 0; piece++) {
        tasks += piece->tasks;
        bytes = add_saturating(bytes, piece->bytes);
        shared_bytes = add_saturating(shared_bytes, piece->shared_bytes);
        for (size_t i = 0, at; i < piece->gpu_count && gpu_count < GPUS_MAX; i++) {
            gpus[gpu_count] = piece->gpus[i];
            for (at = 0; gpus[at] != piece->gpus[i];)
                at++;
            gpu_count += at == gpu_count;
        }
    }
    sizing->tasks_per_node = max64(sizing->tasks_per_node, tasks);
    sizing->summed_bytes = max64(sizing->summed_bytes, bytes);
    sizing->shared_bytes = max64(sizing->shared_bytes, shared_bytes);
    sizing->gpus = max64(sizing->gpus, (int64_t)gpu_count);
    *next = piece;
    return tasks;
}

static int take_launches(struct sizing *sizing, const struct piece *pieces, size_t count)
{
    for (const struct piece *piece = pieces, *end = pieces + count; piece < end;) {
        const struct piece *first = piece;
        int64_t seen = 0;
        while (piece < end && piece->launch == first->launch)
            seen += take_node(sizing, &piece, end);
        int64_t tasks = max64(seen, first->world_size);
        if (sizing->tasks && tasks != sizing->tasks)
            return error_set(-EINVAL,
                             "%s is of a run with %s task%s, and %s of one with %s; size each by "
                             "itself",
                             pieces->path, text_fixed(sizing->tasks, 0).text,
                             sizing->tasks == 1 ? "" : "s", first->path, text_fixed(tasks, 0).text);
        sizing->tasks = tasks;
        sizing->tasks_seen = max64(sizing->tasks_seen, seen);
        sizing->has_recording_per_rank |= first->run->rank != UNKNOWN;
    }
    return 0;
}

int sizing_make(struct sizing *sizing, const struct run_files *files)
{
    struct piece *pieces = calloc(files->count, sizeof *pieces);
    int status = pieces ? 0 : error_no_memory();

    *sizing = (struct sizing){.recordings = (int64_t)files->count, .wall_s = UNKNOWN};
    for (size_t i = 0; pieces && i < files->count && !status; i++) {
        console_progress("reading", (double)i / (double)files->count);
        status = read_piece(sizing, &files->items[i], &pieces[i]);
    }
    console_end_progress();
    if (pieces && !status)
        status = number_launches(sizing, pieces, files->count)
                     ? take_launches(sizing, pieces, files->count)
                     : error_no_memory();
    free(pieces);
    if (status)
        return status;
    sizing->nodes = (sizing->tasks - 1) / max64(1, sizing->tasks_per_node) + 1;
    sizing->node = (struct resources){sizing->tasks_per_node * sizing->task.cpus,
                                      request_with_margin(sizing->summed_bytes)};
    if (sizing->wall_s != UNKNOWN)
        sizing->wall_s = (sizing->longest_us + sizing->longest_us / 2) / US_PER_S + 1;
    return 0;
}
