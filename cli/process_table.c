#include "cli/process_table.h"

#include <errno.h>
#include <unistd.h>

#include "base/error.h"

#ifdef PROC2_FILE
#include <libproc2/pids.h>

#include "base/lazy.h"

/* With the libraries that it links, it would take a fifth of the time to start. */
#define PROC2_CALLS(X) X(procps_pids_new) X(procps_pids_reap) X(procps_pids_unref)

int process_table_walk(int (*visit)(void *context, const struct listed_process *process),
                       void *context)
{
    enum { PID, STATE, NAME, TICKS, AGE };
    enum pids_item items[] = {PIDS_ID_PID, PIDS_STATE, PIDS_CMD, PIDS_TICS_ALL, PIDS_TIME_ELAPSED};
    struct pids_info *info = NULL;
    struct {
        PROC2_CALLS(LAZY_POINTER)
    } proc2;
    int status = lazy_load(PROC2_FILE, LAZY_NAMES(PROC2_CALLS), &proc2);

    if (status)
        return status;
    if ((status = proc2.procps_pids_new(&info, items, COUNT_OF(items))) < 0)
        return error_system(status, "can't list processes");
    const struct pids_fetch *table = proc2.procps_pids_reap(info, PIDS_FETCH_TASKS_ONLY);
    status = table ? 0 : error_system(error_from_errno(), "can't list processes");
    for (int i = 0; table && !status && i < table->counts->total; i++) {
        const struct pids_result *head = table->stacks[i]->head; /* PIDS_VAL differs by version */
        status =
            visit(context, &(struct listed_process){.pid = head[PID].result.s_int,
                                                    .state = (char)head[STATE].result.s_ch,
                                                    .name = head[NAME].result.str,
                                                    .cpu_s = (double)head[TICKS].result.ull_int /
                                                             (double)sysconf(_SC_CLK_TCK),
                                                    .age_s = head[AGE].result.real});
    }
    proc2.procps_pids_unref(&info);
    return status;
}
#else
int process_table_walk(int (*visit)(void *context, const struct listed_process *process),
                       void *context)
{
    (void)visit;
    (void)context;
    return error_set(-ENOSYS, "this build has no libproc2");
}
#endif
