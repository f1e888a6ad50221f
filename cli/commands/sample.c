/* The command with no name: sampling. */
#include <errno.h>
#include <signal.h>
#include <unistd.h>

#include "base/error.h"
#include "cli/budgets.h"
#include "cli/commands/commands.h"
#include "cli/console.h"
#include "cli/follow.h"
#include "cli/hurry.h"
#include "cli/launch/adapters.h"
#include "cli/launch/mimic.h"
#include "cli/launch/mpi.h"
#include "cli/outbox.h"
#include "cli/settings.h"
#include "cli/stall.h"
#include "cli/targets.h"
#include "export/summary/summary.h"

static int check_target(const struct arguments *arguments)
{
    int kinds = (arguments->after_dashes != NULL) + targets_count_kinds(arguments) +
                (arguments_get(arguments, "system") != NULL);

    if (kinds != 1)
        return error_set(-EINVAL, "give %sone of -- COMMAND, --pid, --name, --cgroup and --system",
                         kinds ? "only " : "");
    if (arguments->after_dashes && !*arguments->after_dashes)
        return error_set(-EINVAL, "no command follows the two dashes");
    return targets_validate(arguments);
}

/* The viewer and /metrics, if they are asked for. */
struct serving {
    struct server server;
    struct runs runs;
};

static int open_server(struct serving *serving, const struct live *live)
{
    if (!live->config.listen.host[0])
        return 0;
    int status = runs_open_live(&serving->runs, live->rings);
    return status ? status : server_open(&serving->server, &serving->runs, &live->config);
}

static void announce(const struct server *server)
{
    struct buffer line = {0};

    buffer_add_text(&line, "serving ");
    server_write_url(server, &line);
    console_warn(buffer_text(&line));
    buffer_free(&line);
}

/* The port comes before the outputs, so that one that is taken moves no recording aside. */
static int open_live(struct live **live, struct serving *serving, struct config *config,
                     const struct arguments *arguments)
{
    struct live_options options = {.sampler = settings_for_sampler(arguments),
                                   .on_warning = console_warn,
                                   .is_hurried = hurry_is_asked_now};
    int status = live_open(live, config, &options);

    if (status)
        return status;
    if (arguments->after_dashes && !live_facts(*live).own_pid)
        return error_set(-EINVAL, "%s would not show a command that is run from here",
                         options.sampler.proc_root ? options.sampler.proc_root : "/proc");
    status = targets_add(*live, arguments);
    status = status ? status : open_server(serving, *live);
    return status ? status : live_prepare(*live, arguments->after_dashes);
}

/* The signals with which a launcher ends all its ranks, once one has failed. */
static bool is_asked_to_end(int64_t signal)
{
    return signal == SIGTERM || signal == SIGINT || signal == SIGHUP;
}

/* A rank that prints no summary still says that it was killed. The launcher sees only a code. */
static void tell_of_death(const struct summary *summary)
{
    const struct run *run = &summary->run;
    /* Ranks may share a cgroup. The victim is the one that SIGKILL ended, or whose shell says so.
     */
    const struct finding *cause = run->exit_code == EXIT_SIGNALLED + SIGKILL
                                      ? findings_find(&summary->findings, FINDING_OOM_KILLED)
                                      : NULL;
    struct buffer line = {0};

    if (!cause && (run->signal == UNKNOWN || is_asked_to_end(run->signal)))
        return;
    buffer_printf(
        &line, "rank %d on %s was killed by signal %d after %s, with a peak memory of %s.",
        (int)run->rank, run->host, (int)run->exit_code - EXIT_SIGNALLED,
        summary_text(summary, F_WALL_S).text, summary_text(summary, F_MEMORY_PEAK_BYTES).text);
    if (cause)
        buffer_printf(&line, " %s", cause->headline);
    console_warn(buffer_text(&line));
    buffer_free(&line);
}

/* Prints the summary, and holds the budgets. */
static int conclude(struct live *live, const struct arguments *arguments, bool is_quiet)
{
    struct buffer text = {0};
    struct summary summary;

    if (is_quiet && !arguments_get(arguments, "fail-if"))
        return 0;
    if (rings_summarize(live->rings, &summary)) {
        console_warn(error_message());
        return budgets_enforce(arguments, NULL);
    }
    /* Under a launcher, one summary is enough. */
    bool is_later_rank =
        arguments->after_dashes && summary.run.rank > 0 && outputs_run_has_peers(&summary.run);
    if (!is_quiet && is_later_rank) {
        tell_of_death(&summary);
    } else if (!is_quiet) {
        summary_write_text(&summary, &text);
        console_print(STDERR_FILENO, &text);
    }
    int code = budgets_enforce(arguments, &summary);
    summary_free(&summary);
    return code;
}

static int follow(struct live *live, struct server *server, const struct arguments *arguments,
                  const struct inheritance *inheritance, struct ending *ending)
{
    bool is_quiet = arguments_get(arguments, "quiet");

    if (server->is_open)
        announce(server);
    if (arguments->after_dashes ? follow_command(live, server, arguments, inheritance, ending)
                                : follow_targets(live, server, arguments, inheritance))
        return console_fail(arguments->after_dashes ? EXIT_NOT_STARTED : EXIT_FAILED);
    bool is_whole = live_finish(live, ending->exit_code, ending->signal);
    if (arguments_get(arguments, "mpi") && !ending->never_ran)
        mpi_check_measured(live->rings);
    int budget_code = ending->never_ran ? 0 : conclude(live, arguments, is_quiet);
    if (ending->exit_code > 0)
        return (int)ending->exit_code;
    return budget_code || is_whole || arguments->after_dashes ? budget_code : EXIT_FAILED;
}

static int run(const struct arguments *arguments)
{
    bool launches = arguments->after_dashes && *arguments->after_dashes;
    struct inheritance inheritance;
    struct ending ending = {.exit_code = UNKNOWN, .signal = UNKNOWN};
    struct serving serving = {0};
    struct live *live = NULL;
    struct config config;

    if (check_target(arguments) || budgets_validate(arguments) || adapters_prepare(arguments) ||
        settings_load(arguments, &config))
        return console_fail(launches ? EXIT_NOT_STARTED : EXIT_USAGE);
    if (stall_parse(&(struct stall){0}, arguments, &config)) {
        config_free(&config);
        return console_fail(launches ? EXIT_NOT_STARTED : EXIT_USAGE);
    }
    inheritance_take_over(&inheritance);
    if (launches)
        inheritance_take_the_rest(&inheritance);
    outbox_open();
    int code = open_live(&live, &serving, &config, arguments)
                   ? console_fail(launches ? EXIT_NOT_STARTED : EXIT_FAILED)
                   : follow(live, &serving.server, arguments, &inheritance, &ending);
    server_close(&serving.server);
    runs_close(&serving.runs);
    live_close(live);
    outbox_drain();
    /* A shell goes on with its script unless its child died of the Ctrl-C. */
    if (ending.is_by_ctrl_c)
        mimic_death(SIGINT);
    return code;
}

const struct command sample_command = {
    .usage =
        "  mssample [OPTIONS] -- COMMAND [ARG...]   run a command and follow its process tree\n"
        "  mssample [OPTIONS] --pid PID[,PID...]    follow running processes and their "
        "descendants\n"
        "  mssample [OPTIONS] --name GLOB           the same, choosing the processes by name\n"
        "  mssample [OPTIONS] --cgroup PATH         a container, a pod or a service, through "
        "restarts\n"
        "  mssample [OPTIONS] --system              the machine alone\n",
    .about =
        "Samples CPU, waits, memory and I/O, and prints where the time went on standard error.",
    .examples = "  mssample -- make -j8\n"
                "  mssample --pid 1234 --config sampler.yaml\n"
                "  mssample --cgroup /system.slice/nginx.service -d 1m\n"
                "  mssample --listen 8080 -- python3 train.py\n"
                "  mssample -o run.mss --fail-if 'memory.peak_bytes > 2GiB' -- python3 train.py\n",
    .flags =
        (const struct flag[]){
            TARGET_FLAGS,
            {"system", .help = "sample the machine alone"},
            {"config", 'c', "FILE", .help = "YAML; flags override it"},
            {"interval", 'i', "TIME", "from 1ms to 1h; default 100ms", "interval"},
            {"duration", 'd', "TIME", "stop sampling after this; default: when the target ends",
             "duration"},
            {"output", 'o', "FILE", "write a recording; {host} {pid} {rank} {task} {time} expand",
             "output"},
            {"summary", 0, "FILE", "write the summary as JSON; the same placeholders", "summary"},
            {"inspect", 0, "LEVEL", "off, waits or all; default all", "inspect"},
            {"stall", 0, "TIME",
             .help = "print the stacks once the job makes no progress for this long"},
            {"programs", 0, NULL, "also name processes too short-lived to be sampled", "programs"},
            {"mpi", .help = "also record the command's MPI calls; see mssample mpi-adapter --help"},
            {"cuda", .help = "also record the command's CUDA calls and kernels"},
            {"listen", 0, "ADDR", "serve the viewer and /metrics on PORT or HOST:PORT", "listen"},
            {"per-cpu", 0, NULL, "also sample each CPU", "per_cpu"},
            {"pss", 0, "WHEN", "auto, off or a period such as 5s", "pss"},
            {"capacity", 0, "COUNT", "samples to keep in memory; default 36000", "capacity"},
            {"memory-limit", 0, "SIZE", "the most memory for those samples; default 64MiB",
             "memory_limit"},
            {"fail-if", 0, "EXPR", .help = "exit 3 if this holds, as 'memory.peak_bytes > 2GiB'"},
            {"proc-root", 0, "DIR", .help = "read this tree instead of /proc"},
            {"quiet", 'q', .help = "no text summary"},
            {"version", .help = "show the version"},
            {0},
        },
    .run = run,
};
