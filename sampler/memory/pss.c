/* One round of PSS reads. It can take longer than a tick, so it runs on a worker thread. */
#include <errno.h>
#include <stdlib.h>

#include "base/clock.h"
#include "sampler/memory/internal.h"

static bool read_statm(struct pss *pss, const struct pss_reading *reading, struct statm *statm)
{
    return proc_read_statm(&pss->files, reading->pid, reading->tid, NULL, statm);
}

static bool read_faults(struct pss *pss, const struct pss_reading *reading, int64_t *faults)
{
    struct task_stat stat;

    if (proc_read_stat(&pss->files, reading->pid, &stat))
        return false;
    *faults = stat.minor_faults;
    return true;
}

static int read_one(struct pss *pss, struct pss_reading *reading)
{
    struct smaps_rollup rollup;
    int64_t faults_before, faults;
    struct statm statm;
    struct span text;

    if (!read_faults(pss, reading, &faults_before))
        return -ESRCH;
    int status = proc_read(&pss->files,
                           (struct proc_path){reading->pid, reading->tid, "smaps_rollup", false},
                           NULL, HOLD_NEVER, &text);
    if (status == 0)
        status = procfs_parse_smaps_rollup(text, &rollup);
    if (!read_statm(pss, reading, &statm) || !read_faults(pss, reading, &faults))
        return -ESRCH;
    if (status)
        return status;
    /* What it touched during the walk was not seen, so the basis is the walk's own RSS. */
    bool is_split = pss->files.is_procfs;
    int64_t mapped =
        is_split ? rollup.rss - rollup.anonymous : statm.mapped_pages * pss->files.page_bytes;
    reading->basis = (struct share_basis){
        .is_measured = true,
        .anonymous =
            (is_split ? rollup.rss : statm.resident_pages * pss->files.page_bytes) - mapped,
        .mapped = mapped,
        .faults = faults,
        .anonymous_pss = rollup.anonymous_pss,
        .mapped_pss = rollup.pss - rollup.anonymous_pss,
        .private_bytes = rollup.private_bytes,
        .missed_copies = clamp64(faults - faults_before, 0, INT32_MAX) * pss->files.page_bytes,
    };
    return 0;
}

/* Pages that a process drops or maps after it was read change the shares of those read later. */
static bool was_cut(struct pss *pss)
{
    int64_t moved = 0;
    int64_t total = 0;

    for (struct pss_reading *reading = pss->readings; reading < pss->readings + pss->count;
         reading++) {
        const struct share_basis *basis = &reading->basis;
        struct statm statm;
        if (reading->status == -ESRCH ||
            (reading->status == 0 && !read_statm(pss, reading, &statm)))
            return true;
        if (reading->status)
            continue;
        int64_t mapped = statm.mapped_pages * pss->files.page_bytes;
        int64_t anonymous = statm.resident_pages * pss->files.page_bytes - mapped;
        moved += llabs(mapped - reading->mapped_before) +
                 clamp64(basis->anonymous - anonymous, 0, basis->anonymous - basis->anonymous_pss);
        total += basis->anonymous_pss + basis->mapped_pss;
    }
    return pss->count > 1 && moved > max64(total / 20, MIB);
}

static void run_round(struct worker *worker, struct request request)
{
    struct pss *pss = (struct pss *)worker;
    int64_t cpu_before = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
    struct statm statm;

    (void)request;
    for (size_t i = 0; i < pss->count; i++)
        pss->readings[i].mapped_before = read_statm(pss, &pss->readings[i], &statm)
                                             ? statm.mapped_pages * pss->files.page_bytes
                                             : 0;
    for (size_t i = 0; i < pss->count; i++)
        pss->readings[i].status = read_one(pss, &pss->readings[i]);
    pss->was_cut = was_cut(pss);
    pss->finished_boot_ns = clock_read_ns(CLOCK_BOOTTIME);
    pss->cost_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - cpu_before;
}

void pss_open(struct pss *pss, const struct proc_files *files)
{
    worker_init(&pss->worker, run_round, NULL);
    pss->files = proc_files_share(files);
}

void pss_start_round(struct pss *pss)
{
    pss->is_out = true;
    if (pss->files.is_procfs) /* a copy is read at once */
        worker_start(&pss->worker);
    worker_request(&pss->worker, (struct request){0});
}

bool pss_collect_round(struct pss *pss)
{
    bool is_done = pss->is_out && worker_is_idle(&pss->worker);

    pss->is_out &= !is_done;
    return is_done;
}

void pss_close(struct pss *pss)
{
    if (pss->worker.work)
        worker_close(&pss->worker);
    buffer_free(&pss->files.text);
    free(pss->readings);
}
