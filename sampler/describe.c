/* Which run this is: its host, command and rank. */
#include <limits.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/text.h"
#include "config/match.h"
#include "sampler/sampler.h"

/* SLURM_PROCID is last, since the workers of a nested launcher all inherit the same one. */
static const char *const rank_variables[] = {"RANK", "OMPI_COMM_WORLD_RANK", "PMI_RANK",
                                             "PMIX_RANK", "SLURM_PROCID"};

static int64_t find_rank(struct span env)
{
    struct span value;
    int64_t rank;

    for (size_t i = 0; i < COUNT_OF(rank_variables); i++)
        if (env_find(env, span_from(rank_variables[i]), &value) && span_to_int(value, &rank) &&
            rank <= INT_MAX)
            return rank;
    return UNKNOWN;
}

static int64_t find_own_rank(void)
{
    struct buffer env = {0};

    for (char **entry = environ; entry && *entry; entry++)
        buffer_add(&env, *entry, strlen(*entry) + 1);
    int64_t rank = find_rank(buffer_span(&env));
    buffer_free(&env);
    return rank;
}

static bool read_target(struct sampler *sampler, int pid, const char *name, struct span *text)
{
    struct proc_path path = {.pid = pid, .name = name, .is_paged = true};
    return pid && proc_read(&sampler->files, path, NULL, HOLD_NEVER, text) == 0;
}

void sampler_describe_run(struct sampler *sampler, struct run *run, int target_pid)
{
    struct utsname machine;
    struct span text, argument;

    if (uname(&machine) == 0)
        text_clean(span_from(machine.nodename), run->host, sizeof run->host);
    run->pid = target_pid ? target_pid : getpid();
    if (target_pid != sampler->tree.own_pid && read_target(sampler, target_pid, "environ", &text))
        run->rank = find_rank(text);
    if (run->rank == UNKNOWN)
        run->rank = find_own_rank();
    if (!read_target(sampler, target_pid, "cmdline", &text))
        return;
    /* A process that sets its title pads it with NULs. */
    while (text.len && text.at[text.len - 1] == '\0')
        text.len--;
    while (span_next_field(&text, '\0', &argument))
        sampler->counts[M_FAILED_ALLOCATIONS] += !run_add_argument(run, argument);
}
