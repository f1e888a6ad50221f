#include "cli/targets.h"

#include <errno.h>
#include <limits.h>
#include <unistd.h>

#include "base/error.h"
#include "cli/process_table.h"
#include "config/match.h"
#include "config/words.h"

/* Takes commas, and the spaces and newlines that pidof and pgrep print. */
static int add_pids(struct live *live, const char *list)
{
    struct span rest = span_from(list);
    struct span field;
    size_t count = 0;
    int status = 0;

    while (!status && span_next_field(&rest, ',', &field)) {
        for (struct span word; !status && (word = span_next_word(&field)).len; count++) {
            int64_t pid;
            if (!span_to_int(word, &pid) || pid == 0 || pid > INT_MAX)
                return error_set(-EINVAL, "--pid: %s is not a process id", word_quote(word).text);
            status = live ? live_add_target(live, (int)pid) : 0;
        }
    }
    return count ? status : error_set(-EINVAL, "--pid: no process id was given");
}

static int add_all_pids(struct live *live, const struct arguments *arguments)
{
    size_t at = 0;
    int status = 0;

    for (const char *list; !status && (list = arguments_next(arguments, "pid", &at));)
        status = add_pids(live, list);
    return status;
}

int targets_count_kinds(const struct arguments *arguments)
{
    return (arguments_get(arguments, "pid") != NULL) + (arguments_get(arguments, "name") != NULL) +
           (arguments_get(arguments, "cgroup") != NULL);
}

int targets_validate(const struct arguments *arguments)
{
    size_t at = 0;
    const char *cgroup = arguments_next(arguments, "cgroup", &at);

    if (cgroup && !*cgroup)
        return error_set(-EINVAL, "--cgroup: no path was given");
    if (cgroup && arguments_next(arguments, "cgroup", &at))
        return error_set(-EINVAL,
                         "--cgroup takes one path; for several, give the cgroup above them");
    if (arguments_get(arguments, "follow") && !arguments_get(arguments, "name") && !cgroup)
        return error_set(-EINVAL, "--follow goes with --name");
    return add_all_pids(NULL, arguments);
}

struct search {
    struct live *live;
    const struct arguments *arguments;
    bool has_found;
};

static int add_if_named(void *context, int pid, char state, const char *name)
{
    struct search *search = context;
    size_t at = 0;

    if (pid == live_facts(search->live).own_pid || state == 'Z')
        return 0;
    for (const char *glob; (glob = arguments_next(search->arguments, "name", &at));) {
        if (glob_matches_task_name(glob, name)) {
            int status = live_add_target(search->live, pid);
            search->has_found |= status == 0;
            return status == -ESRCH ? 0 : status;
        }
    }
    return 0;
}

static int add_listed(void *search, const struct listed_process *process)
{
    return add_if_named(search, process->pid, process->state, process->name);
}

static int follow_names(struct live *live, const struct arguments *arguments)
{
    size_t at = 0;
    int status = 0;

    for (const char *glob; !status && (glob = arguments_next(arguments, "name", &at));)
        status = live_follow_name(live, glob);
    return status;
}

int targets_add(struct live *live, const struct arguments *arguments)
{
    const char *name = arguments_get(arguments, "name");

    if (arguments_get(arguments, "cgroup"))
        return live_follow_cgroup(live, arguments_get(arguments, "cgroup"));
    if (!name)
        return add_all_pids(live, arguments);
    struct search search = {live, arguments};
    int status =
        arguments_get(arguments, "proc-root") ? -ENOSYS : process_table_walk(add_listed, &search);
    /* libproc2 reads only /proc, and a build may lack it. */
    status = status == -ENOSYS ? live_list_processes(live, add_if_named, &search) : status;
    if (status == 0 && arguments_get(arguments, "follow"))
        return follow_names(live, arguments);
    if (status == 0 && !search.has_found)
        return error_set(-ESRCH, "no process is named %s", word_quote(span_from(name)).text);
    return status;
}
