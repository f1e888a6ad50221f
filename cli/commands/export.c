/* `mssample export`: writes a window of a recording in another format. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "base/text.h"
#include "cli/commands/commands.h"
#include "cli/period.h"
#include "config/words.h"
#include "export/mindspore.h"
#include "import/merge.h"

#define LIST_SEPARATORS ", \t\n" /* not for names, since a task's may hold these */

struct job {
    const struct format *format;
    struct selection selection;
    struct period period;
    const char *output; /* NULL: standard output */
    struct merge merge; /* its path may be NULL */
    struct mindspore_ops ops;
    bool is_redacted, has_seen_name, wants_companions;
};

/* A source that shows how far through its window it has come, and looks out for the names. */
struct watched {
    struct view_source source;
    int64_t start_ns, end_ns;
    struct job *job;
    bool shows_progress;
    view_consumer *consume;
    void *context;
};

/* Each value is split at any of `separators`. */
static int gather(const struct arguments *arguments, const char *flag, const char *separators,
                  struct strings *list)
{
    size_t capacity = 0;
    size_t at = 0;

    for (const char *value; (value = arguments_next(arguments, flag, &at));) {
        if (!value[strspn(value, separators)])
            return error_set(-EINVAL, "--%s is empty", flag);
        for (size_t len; *(value += strspn(value, separators)); value += len, list->count++) {
            len = strcspn(value, separators);
            if (!array_reserve(&list->items, &capacity, list->count + 1, sizeof(char *)) ||
                !(list->items[list->count] = strndup(value, len)))
                return error_no_memory();
        }
    }
    return 0;
}

static int parse_scopes(const struct arguments *arguments, unsigned *scopes)
{
    struct strings names = {0};
    int status = gather(arguments, "scope", LIST_SEPARATORS, &names);

    for (size_t i = 0; i < names.count && !status; i++) {
        enum scope scope = scope_find(span_from(names.items[i]));
        status = scope < SCOPE_COUNT
                     ? 0
                     : word_error_unknown("scope", names.items[i], scope_names, SCOPE_COUNT);
        *scopes |= 1U << scope;
    }
    strings_free(&names);
    return status;
}

static int parse_states(const struct arguments *arguments, struct job *job)
{
    const char *known[WAIT_STATE_COUNT];
    struct strings names = {0};
    int status = gather(arguments, "state", LIST_SEPARATORS, &names);

    for (enum wait_state state = 0; state < WAIT_STATE_COUNT; state++)
        known[state] = wait_kinds[state].name;
    if (names.count && job->format->write != folded_write)
        status = error_set(-EINVAL, "--state goes with --format folded");
    for (size_t i = 0; i < names.count && !status; i++) {
        enum wait_state state = wait_state_named(names.items[i]);
        if (strcmp(known[state], names.items[i]) != 0)
            status = word_error_unknown("state", names.items[i], known, WAIT_STATE_COUNT);
        job->selection.states |= 1U << state;
    }
    strings_free(&names);
    return status;
}

static int check_metric(const char *glob, unsigned scopes)
{
    const char *names[METRIC_COUNT];
    size_t count = 0;

    for (enum metric_id id = 1; id < METRIC_COUNT; id++) {
        if (scopes && !(scopes & metrics[id].scopes))
            continue;
        if (selection_glob_has_metric(glob, scopes, id))
            return 0;
        names[count++] = metrics[id].name;
    }
    const char *nearest = text_nearest(glob, names, count);
    return error_set(-EINVAL, "no metric%s matches %s; %s%s%s", scopes ? " of that scope" : "",
                     word_quote(span_from(glob)).text,
                     nearest ? "did you mean " : "--metric takes names or globs, such as 'cpu.*'",
                     nearest ? nearest : "", nearest ? "?" : "");
}

static int parse_format(const struct arguments *arguments, struct job *job)
{
    const char *name = arguments_get(arguments, "format");

    if (!name && arguments_get(arguments, "merge"))
        name = "perfetto";
    job->format = format_find(name ? name : job->output ? files_extension(job->output) : "");
    if (!job->format) {
        if (!name)
            error_set(-EINVAL, "export needs a format, such as --format csv");
        return -EINVAL;
    }
    if (job->format->is_binary && !job->output && isatty(STDOUT_FILENO))
        return error_set(-EINVAL, "%s is binary; write it to a file with -o, or to a pipe",
                         job->format->name);
    return 0;
}

static void show_merging(double done)
{
    console_progress("merging", done);
}

static int parse_merge(const struct arguments *arguments, struct job *job)
{
    struct merge *merge = &job->merge;

    *merge = (struct merge){arguments_get(arguments, "merge"), UNKNOWN, .on_progress = show_merging,
                            .on_notice = console_warn};
    if (!merge->path)
        return arguments_get(arguments, "trace-start")
                   ? error_set(-EINVAL, "--trace-start goes with --merge")
                   : 0;
    if (job->format->write != perfetto_write)
        return error_set(-EINVAL, "--merge goes with --format perfetto");
    if (job->is_redacted)
        return error_set(-EINVAL, "--redact can't clean the trace that --merge copies");
    return arguments_get_time(arguments, "trace-start", &merge->zero_ns);
}

static int parse_companions(const struct arguments *arguments, struct job *job)
{
    if (!(job->wants_companions = arguments_get(arguments, "companions")))
        return 0;
    if (job->format->write != mindspore_write)
        return error_set(-EINVAL, "--companions goes with --format mindspore");
    return mindspore_check_path(job->output);
}

static int parse(const struct arguments *arguments, struct job *job)
{
    struct selection *selection = &job->selection;
    const char *output = arguments_get(arguments, "output");
    int status;

    job->is_redacted = arguments_get(arguments, "redact") != NULL;
    job->output = output && strcmp(output, "-") != 0 ? output : NULL;
    if ((status = parse_format(arguments, job)) || (status = parse_merge(arguments, job)) ||
        (status = parse_companions(arguments, job)) ||
        (status = period_parse(arguments, &job->period)) ||
        (status = arguments_get_time(arguments, "step", &selection->query.step_ns)) ||
        (status = parse_scopes(arguments, &selection->query.scopes)) ||
        (status = parse_states(arguments, job)) ||
        (status = gather(arguments, "name", "", &selection->names)) ||
        (status = gather(arguments, "metric", LIST_SEPARATORS, &selection->metrics)))
        return status;
    if (job->format->write == prometheus_write && selection->query.scopes & DESCRIBED_SCOPES)
        return error_set(-EINVAL, "prometheus has no label for a path or a peer; it has wall time "
                                  "and the network under tree, and waits under operator");
    if (output && !*output)
        return error_set(-EINVAL, "--output is empty");
    if (arguments_get(arguments, "step") && selection->query.step_ns == 0)
        return error_set(-EINVAL, "--step must be more than 0");
    for (size_t i = 0; i < selection->metrics.count && !status; i++)
        status = check_metric(selection->metrics.items[i], selection->query.scopes);
    return status;
}

/* An export is no more public than its recording, and never replaces it. */
static int open_output(struct staged_file *file, const struct job *job, const struct parts *parts)
{
    const char *path = job->output;
    struct stat found, trace;
    bool exists = stat(path, &found) == 0;

    for (size_t i = 0; exists && i < parts->count; i++)
        if (parts->items[i].device == found.st_dev && parts->items[i].inode == found.st_ino)
            return error_set(-EINVAL, "%s is the recording itself", path);
    if (exists && job->merge.path && stat(job->merge.path, &trace) == 0 &&
        trace.st_dev == found.st_dev && trace.st_ino == found.st_ino)
        return error_set(-EINVAL, "%s is the trace itself", path);
    return staged_open(file, path,
                       0600 | (stat(parts->items[0].path, &found) ? 0 : (int)found.st_mode & 0666));
}

static bool holds_name(const struct selection *selection, const struct store *store,
                       struct range slab)
{
    struct event_range events = event_log_find(&store->events, slab.first, slab.last);
    bool holds = false;

    for (const struct entity *entity = NULL; (entity = store_next_entity(store, entity));)
        holds |= !(1U << entity->is.scope & DESCRIBED_SCOPES & ~selection->query.scopes) &&
                 selection_has_name(selection, entity->is.name);
    for (int64_t at = events.first; at < events.end && !holds; at++)
        holds = selection_has_name(selection, event_log_at(&store->events, at)->label->name);
    return holds;
}

static int consume_watched(void *context, const struct store *store, struct range slab)
{
    const struct watched *watched = context;
    struct job *job = watched->job;

    job->has_seen_name = job->has_seen_name || holds_name(&job->selection, store, slab);
    if (watched->shows_progress)
        console_progress("exporting", (double)(store_time(store, slab.last) - watched->start_ns) /
                                          (double)max64(1, watched->end_ns - watched->start_ns));
    return watched->consume ? watched->consume(watched->context, store, slab) : 0;
}

static int scan_watched(void *self, struct view *view)
{
    struct watched *watched = self;

    watched->consume = view->consume;
    watched->context = view->context;
    view->consume = consume_watched;
    view->context = watched;
    int status = watched->source.scan(watched->source.self, view);
    view->consume = watched->consume;
    view->context = watched->context;
    return status;
}

static int write_merged(const struct job *job, const struct recording *recording,
                        struct view_source source, struct stream *stream)
{
#ifdef MSSAMPLE_HAS_IMPORT
    return merge_write(&job->merge, recording, source, &job->selection, stream);
#else
    (void)job, (void)recording, (void)source, (void)stream;
    return error_set(-ENOSYS,
                     "this mssample was built without jansson and zlib, which --merge needs");
#endif
}

static int write_format(struct job *job, struct reading *reading, struct stream *stream)
{
    const struct recording *recording = reading->recording;
    struct query window = period_query(job->period, recording);
    int64_t last_ns = recording->run.start_ns + recording->last_ns;
    struct watched watched = {reading_source(reading),
                              max64(window.start_ns, recording->run.start_ns + recording->first_ns),
                              min64(window.end_ns, last_ns), job,
                              .shows_progress = !isatty(stream->fd)};
    struct view_source source = {scan_watched, &watched};

    if (job->format->dump_kind == DUMP_NEWEST && window.end_ns >= last_ns)
        window.start_ns = max64(window.start_ns, last_ns - 1);
    job->selection.query.start_ns = window.start_ns;
    job->selection.query.end_ns = window.end_ns;
    if (!watched.shows_progress) /* a bar would be drawn over the output */
        job->merge.on_progress = NULL;
    if (job->format->write == mindspore_write)
        return mindspore_write_telling(source, &job->selection, stream, &job->ops);
    return job->merge.path ? write_merged(job, recording, source, stream)
                           : job->format->write(source, &job->selection, stream);
}

/* A trace with holes in it looks like a job that was idle. */
static void warn_of_lost_events(int64_t count, const char *path)
{
    char text[ERROR_MAX];

    snprintf(text, sizeof text, "%s: the run lost %s event%s, so spans may be missing here", path,
             text_fixed(count, 0).text, count == 1 ? "" : "s");
    console_warn(text);
}

static void warn_of_renumbering(struct mindspore_ops *ops)
{
    char text[ERROR_MAX];

    snprintf(text, sizeof text,
             "MindInsight needs operator ids from 0, so %s; --companions writes a pipeline file to "
             "match",
             buffer_text(&ops->renumbered));
    console_warn(text);
}

static int write_export(struct job *job, const struct recording *recording, const char *path)
{
    struct reading reading = {.recording = recording};
    struct staged_file file = {.stream = {.fd = STDOUT_FILENO, .name = "standard output"}};
    int status = job->output ? open_output(&file, job, &recording->parts) : 0;

    if (status || (status = staged_close(&file, write_format(job, &reading, &file.stream))))
        return status;
    console_end_progress();
    if (job->wants_companions && (status = mindspore_write_companions(&job->ops, job->output)))
        return status;
    if (job->ops.renumbered_count && !job->wants_companions)
        warn_of_renumbering(&job->ops);
    reading_warn_of_losses(&reading, path);
    if (job->format->has_events && reading.lost_events > 0)
        warn_of_lost_events(reading.lost_events, path);
    if (job->format->write == folded_write && !recording->run.has_stacks)
        console_warn("this recording has no stacks; record with --inspect all");
    else if (job->period.is_given && reading_check_samples(&reading))
        console_warn(error_message());
    else if (job->selection.names.count && !job->has_seen_name)
        console_warn("--name matches nothing in this window; mssample report lists the names");
    return 0;
}

static int run(const struct arguments *arguments)
{
    struct recording recording = {0};
    struct job job = {0};
    int code = 0;

    if (arguments->operand_count == 0)
        return command_refuse("export needs a recording: mssample export run.mss --format csv");
    if (parse(arguments, &job))
        code = console_fail(EXIT_USAGE);
    else if (recording_open(&recording, arguments->operands, arguments->operand_count) ||
             (job.is_redacted && recording_redact(&recording)) ||
             write_export(&job, &recording, arguments->operands[0]))
        code = console_fail(EXIT_FAILED);
    recording_close(&recording);
    mindspore_ops_free(&job.ops);
    strings_free(&job.selection.names);
    strings_free(&job.selection.metrics);
    return code;
}

static const char format_help[] = "default: OUT's extension; one of"
#define FORMAT(name, ...) " " name
#include "config/format_table.h"
#undef FORMAT
    ;

const struct command export_command = {
    .name = "export",
    .usage = "  mssample export FILE --format F [--from T] [--to T] [--step T] [-o OUT]\n",
    .about = "Writes a recording in another format. Rotated parts beside FILE are read "
             "with it.",
    .examples =
        "  mssample export run.mss --format json --from 1m --to 2m\n"
        "  mssample export run.mss --step 10s --scope operator --metric 'cpu.*' -o run.csv\n"
        "  mssample export run.mss --format perfetto --merge torch.json -o both.json\n",
    .flags =
        (const struct flag[]){
            {"format", 'f', "F", .help = format_help},
            {"output", 'o', "OUT", .help = "default: standard output"},
            {"from", 0, "TIME", .help = "start here, counted from the start of the run"},
            {"to", 0, "TIME", .help = "end here"},
            {"step", 0, "TIME", .help = "merge samples; totals and peaks are kept"},
            {"scope", 0, "LIST",
             .help =
                 "system, cpu, gpu, tree, operator, process, thread, wait, wall, peer or sampler"},
            {"name", 0, "GLOB", .help = "only entities of this name; may be repeated"},
            {"metric", 0, "LIST", .help = "only these metrics; names or globs"},
            {"state", 0, "LIST", .help = "with folded: only these states, such as running"},
            {"merge", 0, "TRACE",
             .help = "with perfetto: lay it over this Chrome or PyTorch trace"},
            {"trace-start", 0, "TIME", .help = "how far into the run the trace's time 0 was"},
            {"companions",
             .help = "with mindspore: also write the files that MindInsight reads with it"},
            {"redact", .help = "leave out arguments, paths, peers and the host's name"},
            {0},
        },
    .run = run,
};
