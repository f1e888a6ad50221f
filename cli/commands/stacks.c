/* `mssample stacks`: what every thread waits for, now or at a moment of a recording. */
#include "export/stacks.h"

#include <errno.h>

#include "analysis/ranks/hang.h"
#include "base/clock.h"
#include "cli/commands/commands.h"
#include "cli/period.h"
#include "cli/settings.h"
#include "cli/targets.h"

#define LIVE_INTERVAL_NS (40 * NS_PER_MS)
#define LIVE_PATIENCE_NS (10 * NS_PER_S)
#define END_OF_RUN_NS NS_PER_S /* in which a job that is killed wakes up and exits */

enum { LIVE_SAMPLES = 9, LIVE_LOOKS = 8 }; /* enough to see who stays asleep */

static int check(const struct arguments *arguments)
{
    int kinds = (arguments->operand_count > 0) + targets_count_kinds(arguments);

    if (arguments->after_dashes)
        return error_set(-EINVAL,
                         "stacks runs no command; for that, use mssample --stall 1m -- COMMAND");
    if (kinds != 1)
        return error_set(-EINVAL,
                         "stacks needs %sone of --pid, --name and a recording, or --cgroup",
                         kinds ? "only " : "");
    if (!arguments->operand_count && arguments_get(arguments, "at"))
        return error_set(-EINVAL, "--at is for a recording");
    if (arguments->operand_count && arguments_get(arguments, "config"))
        return error_set(-EINVAL, "--config is for sampling, and doesn't apply to a recording");
    return targets_validate(arguments);
}

static int take_newest(struct live *live, struct stacks *stacks)
{
    const struct store *store = rings_read(live->rings);
    int64_t sample =
        stacks_choose_sample(store, (struct range){store_newest(store), store_newest(store)});
    int status = !store->run.is_inspected ? error_set(-ENOSYS, "/proc is another pid namespace's")
                 : sample == NO_SAMPLE
                     ? error_set(-ESRCH, live_facts(live).is_open ? "no process is in that cgroup"
                                                                  : "the job has ended")
                     : stacks_add(stacks, store, sample);

    status = status ? status : stacks_add_ranks(stacks, store, &store->run);
    for (size_t i = 0; i < store->run.note_count; i++)
        console_warn(store->run.notes[i].text);
    rings_unlock(live->rings);
    stacks->at_us = stacks->stalled_us = UNKNOWN; /* we have only just come */
    return status;
}

/* Of a config, only what names the operators applies. */
static int load_config(const struct arguments *arguments, struct config *config)
{
    struct config given;
    int status = settings_load(arguments, &given);

    if (status)
        return status;
    config_init(config);
    config->operators = given.operators;
    config->operator_count = given.operator_count;
    config->builtin_operators = given.builtin_operators;
    config->arguments = given.arguments && !arguments_get(arguments, "redact");
    config->inspect = INSPECT_ALL;
    config->interval_ns = LIVE_INTERVAL_NS;
    config->pss = PSS_OFF;
    config->gpus = false;
    config->event_buffer = 0;
    given.operators = NULL;
    given.operator_count = 0;
    config_free(&given);
    return 0;
}

static int take_live(const struct arguments *arguments, struct config *config,
                     struct stacks *stacks)
{
    struct live *live;
    int status = live_open(&live, config, &(struct live_options){settings_for_sampler(arguments)});

    status = status ? status : targets_add(live, arguments);
    status = status ? status : live_prepare(live, NULL);
    status = status ? status : live_attach(live);
    for (int64_t end_ns = clock_now_ns() + LIVE_PATIENCE_NS;
         status == 0 && live->is_sampling && clock_now_ns() < end_ns &&
         (live_facts(live).counts[M_SAMPLES] < LIVE_SAMPLES ||
          live_facts(live).counts[M_LOOKS] < LIVE_LOOKS);)
        live_wait(live, &(struct pollfd){.fd = -1}, 1, end_ns);
    status = status ? status : take_newest(live, stacks);
    live_close(live);
    return status;
}

struct choice {
    struct stacks stacks;
    bool is_exact; /* the last sample is wanted, whatever those before it show */
};

static int take_slab(void *context, const struct store *store, struct range range)
{
    struct choice *choice = context;
    struct stacks stacks = {0};
    int64_t sample = stacks_choose_sample(
        store, choice->is_exact ? (struct range){range.last, range.last} : range);

    if (sample == NO_SAMPLE)
        return 0;
    int status = stacks_add(&stacks, store, sample);
    bool is_better = choice->is_exact || !choice->stacks.runs || stacks.stalled_us != UNKNOWN ||
                     choice->stacks.stalled_us == UNKNOWN;
    stacks_free(is_better ? &choice->stacks : &stacks);
    if (is_better)
        choice->stacks = stacks;
    return status;
}

struct ending {
    struct stacks stacks;
    const struct run *run;
};

static int take_ranks(void *context, const struct store *store, struct range range)
{
    struct ending *ending = context;

    (void)range;
    whereabouts_free(&ending->stacks.ranks);
    return stacks_add_ranks(&ending->stacks, store, ending->run);
}

/* A launcher outlives its ranks, so where they hung, *at_ns becomes the last moment of that. */
static int take_ending(struct recording *recording, struct stacks *stacks, int64_t *at_ns)
{
    int64_t end_ns = add_saturating(recording->run.start_ns, recording->last_ns);
    struct ending ending = {.run = &recording->run};
    struct reading reading = {.recording = recording};
    struct view view;

    view_init(&view, &(struct query){end_ns - 1, end_ns, .scopes = ON_TREE, .wants_counters = true},
              NULL, NULL);
    view.peek = take_ranks;
    view.peek_context = &ending;
    int status = view_fill(&view, reading_source(&reading));
    view_free(&view);
    const struct whereabouts *longest = hang_find(&ending.stacks.ranks);
    if (longest && longest->has_ended)
        *at_ns = clamp64(longest->until_us * NS_PER_US - END_OF_RUN_NS / 2, recording->first_ns,
                         recording->last_ns);
    int merged = stacks_merge(stacks, &ending.stacks);
    return status ? status : merged;
}

static int take_moment(struct recording *recording, const char *path, int64_t at_ns,
                       struct stacks *stacks)
{
    const struct run *run = &recording->run;
    struct choice choice = {.is_exact = at_ns != UNKNOWN || !run->ended};
    struct reading reading = {.recording = recording};
    struct view view;

    if (!run->is_inspected || run->mode == RUN_SYSTEM)
        return error_set(-ENODATA, "%s has no waits; record with --inspect waits or all", path);
    if (at_ns > recording->last_ns || (at_ns != UNKNOWN && at_ns < recording->first_ns))
        return error_set(-ERANGE, "%s has samples from %s to %s only", path,
                         text_duration(recording->first_ns).text,
                         text_duration(recording->last_ns).text);
    int64_t end_ns = add_saturating(run->start_ns, at_ns == UNKNOWN ? recording->last_ns : at_ns);
    int64_t length_ns = max64(END_OF_RUN_NS, add_saturating(run->interval_ns, run->interval_ns));
    view_init(&view,
              &(struct query){add_saturating(end_ns, -length_ns), end_ns, .wants_stacks = true},
              take_slab, &choice);
    int status = view_fill(&view, reading_source(&reading));
    view_free(&view);
    if (status == 0 && !choice.stacks.runs)
        status = error_set(-ENODATA, "%s shows no living thread at that time", path);
    if (status) {
        stacks_free(&choice.stacks);
        return status;
    }
    reading_warn_of_losses(&reading, path);
    return stacks_merge(stacks, &choice.stacks);
}

/* A shell's glob may name several rotated parts of one run. */
static bool is_new_run(struct buffer *seen, const struct run *run)
{
    int64_t key =
        intmap_text_key(run->host) ^ run->start_unix_ns ^ (int64_t)((uint64_t)run->pid << 40);

    for (size_t i = 0; i < seen->len / sizeof key; i++)
        if (((const int64_t *)(void *)seen->data)[i] == key)
            return false;
    buffer_add(seen, &key, sizeof key);
    return true;
}

static int take_recordings(const struct arguments *arguments, int64_t at_ns, struct stacks *stacks)
{
    struct buffer seen = {0};
    int status = 0;

    for (size_t i = 0; i < arguments->operand_count && status == 0; i++) {
        struct recording recording;
        status = recording_open(&recording, &arguments->operands[i], 1);
        bool is_new = status == 0 && is_new_run(&seen, &recording.run);
        if (is_new && arguments_get(arguments, "redact"))
            status = recording_redact(&recording);
        int64_t moment_ns = at_ns;
        if (is_new && status == 0 && at_ns == UNKNOWN)
            status = take_ending(&recording, stacks, &moment_ns);
        if (is_new && status == 0)
            status = take_moment(&recording, arguments->operands[i], moment_ns, stacks);
        recording_close(&recording);
    }
    buffer_free(&seen);
    return status;
}

static int print(const struct stacks *stacks, bool is_json)
{
    struct stream out = {.fd = STDOUT_FILENO, .name = "standard output"};

    if (is_json)
        stacks_write_json(stacks, &out);
    else
        stacks_write_text(stacks, &out.buffer);
    return stream_finish(&out, 0);
}

static int run(const struct arguments *arguments)
{
    struct stacks stacks = {0};
    struct config config;
    int64_t at_ns = UNKNOWN;

    if (check(arguments) || arguments_get_time(arguments, "at", &at_ns) ||
        (!arguments->operand_count && load_config(arguments, &config)))
        return console_fail(EXIT_USAGE);
    int status = arguments->operand_count ? take_recordings(arguments, at_ns, &stacks)
                                          : take_live(arguments, &config, &stacks);
    status = status ? status : stacks_group(&stacks);
    status = status ? status : print(&stacks, arguments_get(arguments, "json"));
    stacks_free(&stacks);
    return status ? console_fail(EXIT_FAILED) : 0;
}

const struct command stacks_command = {
    .name = "stacks",
    .usage =
        "  mssample stacks (--pid PID | --name GLOB | --cgroup PATH | FILE... [--at T]) [--json]\n",
    .about = "Shows what each thread of a job waits for, since when and in what code.\n"
             "It stops no thread. Of a recording it shows the end.",
    .examples = "  mssample stacks --pid 1234\n"
                "  mssample stacks run.mss --at 2m\n",
    .flags =
        (const struct flag[]){
            {"pid", 'p', "PID[,PID...]", .help = "look at these processes and their descendants"},
            {"name", 0, "GLOB", .help = "the same, choosing the processes by name"},
            {"cgroup", 0, "PATH", .help = "look at whatever is in this cgroup or below it"},
            {"config", 'c', "FILE", .help = "YAML, for its operators"},
            {"at", 0, "TIME", .help = "this moment of a recording, counted from its start"},
            {"json", .help = "print JSON instead of text"},
            {"redact", .help = "leave out paths and peers"},
            {0},
        },
    .run = run,
};
