/* `mssample import`: turns another profiler's file into a recording. */
#include "import/import.h"

#include <stdlib.h>
#include <sys/stat.h>

#include "base/files.h"
#include "base/text.h"
#include "cli/commands/commands.h"
#include "config/path_template.h"
#include "config/words.h"

#ifdef MSSAMPLE_HAS_IMPORT

#define READING_SHARE 0.8 /* of the time that an import takes */

static struct {
    size_t done, count;
} files;

static void show_reading(double done)
{
    console_progress("importing",
                     READING_SHARE * ((double)files.done + done) / (double)files.count);
}

static void show_saving(double done)
{
    console_progress("importing", READING_SHARE + (1 - READING_SHARE) * done);
}

static int parse(const struct arguments *arguments, struct profile *profile)
{
    const char *output = arguments_get(arguments, "output");
    const char *rank = arguments_get(arguments, "rank");

    if (arguments->operand_count == 0 || !output || !*output)
        return error_set(-EINVAL, "import needs a file and a recording to write: mssample import "
                                  "trace.json -o run.mss");
    if (strcmp(output, "-") == 0)
        return error_set(-EINVAL, "import writes a file; for a pipe, give -o /dev/stdout");
    profile->has_given_rank = rank;
    if (rank &&
        (!span_to_int(span_from(rank), &profile->run.rank) || profile->run.rank > INT32_MAX))
        return error_set(-EINVAL, "--rank takes a number from 0, not %s",
                         word_quote(span_from(rank)).text);
    return path_template_check(output);
}

/* Whether `path` is the same file as one of the first `count` operands. */
static bool is_input(const struct arguments *arguments, size_t count, const char *path)
{
    struct stat file, input;

    if (stat(path, &file))
        return false;
    for (size_t i = 0; i < count; i++)
        if (stat(arguments->operands[i], &input) == 0 && input.st_dev == file.st_dev &&
            input.st_ino == file.st_ino)
            return true;
    return false;
}

static int read_files(const struct arguments *arguments, struct profile *profile)
{
    int status = 0;

    files.count = arguments->operand_count;
    for (files.done = 0; files.done < files.count && !status; files.done++) {
        const char *path = arguments->operands[files.done];
        if (is_input(arguments, files.done, path))
            return error_set(-EINVAL, "%s is given twice, which would double its spans", path);
        status = import_read(profile, path, show_reading);
        if (!status && !run_add_argument(&profile->run, span_from(path + files_folder_len(path))))
            status = error_no_memory();
    }
    if (!status && profile->count == 0 && *profile->damage.first)
        return error_set(-EINVAL, "%s", profile->damage.first);
    if (!status && profile->count == 0)
        return error_set(-ENODATA, "%s%s has no spans", arguments->operands[0],
                         files.count > 1 ? ", like the other files," : "");
    return status;
}

static void add_count(struct buffer *out, int64_t count, const char *noun)
{
    buffer_printf(out, "%s %s%s", text_fixed(count, 0).text, noun, count == 1 ? "" : "s");
}

static void describe_source(const struct profile *profile, struct buffer *out)
{
    buffer_add_text(out, "Imported ");
    add_count(out, profile->count, "event");
    buffer_printf(out, " from %s", profile->format);
    if (profile->run.rank >= 0)
        buffer_printf(out, ", as rank %s", text_fixed(profile->run.rank, 0).text);
    buffer_add_char(out, '.');
}

static void say_left_out(struct buffer *out, int64_t count, const char *noun, const char *why)
{
    if (count == 0)
        return;
    buffer_add_text(out, " Left out ");
    add_count(out, count, noun);
    buffer_printf(out, " %s.", why);
}

static void describe_damage(const struct damage *damage, struct buffer *out)
{
    say_left_out(out, damage->records, "record", "that could not be read");
    if (damage->files) {
        buffer_add_char(out, ' ');
        add_count(out, damage->files, "file");
        buffer_add_text(out, " could not be read to the end.");
    }
}

static void describe_losses(const struct profile *profile, struct buffer *out)
{
    describe_damage(&profile->damage, out);
    say_left_out(out, profile->timeless, "span", "at time 0, far from all the others");
    say_left_out(out, profile->derived, "span", "of the profiler's own overlap analysis");
    if (profile->left_out) {
        buffer_add_text(out, " Left out ");
        add_count(out, profile->left_out, "record");
        buffer_printf(out, " that %s no span, the first of the kind %s.",
                      profile->left_out == 1 ? "is" : "are",
                      word_quote(span_from(profile->left_out_kind)).text);
    }
    say_left_out(out, profile->unpaired, "end", "with no begin");
    if (profile->dropped) {
        buffer_add_text(out, " The profiler had lost ");
        add_count(out, profile->dropped, "event");
        buffer_add_char(out, '.');
    }
    if (profile->was_left_open)
        buffer_add_text(out, " The list of events has no end, so it may be cut short.");
    if (profile->has_rounded_times)
        buffer_add_text(out, " Its times are floats, which round them to about 256 ns.");
    if (*profile->damage.first)
        buffer_printf(out, " The first fault: %s", profile->damage.first);
}

static int save(const struct arguments *arguments, struct profile *profile)
{
    const struct run *run = &profile->run;
    struct path_values values = {run->host, max64(0, run->pid), run->rank,
                                 max64(0, max64(0, profile->base_ns) + profile->earliest_ns),
                                 path_template_own_task()};
    struct buffer text = {0};
    char *path = NULL;
    int status = path_template_expand(arguments_get(arguments, "output"), &values, &path);

    describe_source(profile, &text);
    size_t lossless_len = text.len;
    describe_losses(profile, &text);
    bool is_quiet = text.len == lossless_len && arguments_get(arguments, "quiet");
    /* The recording keeps the text, for its summary. */
    if (!status && (text.failed || !run_add_note(&profile->run, false, buffer_span(&text))))
        status = error_no_memory();
    if (!status && is_input(arguments, arguments->operand_count, path))
        status = error_set(-EINVAL, "%s is the file to import; give -o another name", path);
    if (!status && !(status = import_save(profile, path, show_saving)) && !is_quiet)
        console_warn(buffer_text(&text));
    buffer_free(&text);
    free(path);
    return status;
}

static int run(const struct arguments *arguments)
{
    struct profile profile;
    int code = 0;

    profile_init(&profile);
    if (parse(arguments, &profile))
        code = console_fail(EXIT_USAGE);
    else if (read_files(arguments, &profile) || save(arguments, &profile))
        code = console_fail(EXIT_FAILED);
    console_end_progress();
    profile_free(&profile);
    return code;
}

#else

static int run(const struct arguments *arguments)
{
    (void)arguments;
    error_set(-ENOSYS, "this mssample was built without jansson and zlib, which import needs");
    return console_fail(EXIT_FAILED);
}

#endif

const struct command import_command = {
    .name = "import",
    .usage = "  mssample import FILE... -o OUT.mss\n",
    .about =
        "Turns a Chrome, PyTorch or Ascend trace, a Taskflow profile or msmonitor's JSON Lines "
        "into\n"
        "a recording of spans. The format is detected, and gzip is undone. '-' is standard input.",
    .examples = "  mssample import trace.json.gz -o run.mss\n"
                "  mssample import msmonitor_4711_*.jsonl -o 'ranks/{rank}.mss'\n",
    .flags =
        (const struct flag[]){
            {"output", 'o', "OUT", .help = "the recording to write; {rank} and {host} expand"},
            {"rank", 0, "N", .help = "the rank, where the file has none or a wrong one"},
            {"quiet", 'q', .help = "say nothing, unless something was left out"},
            {0},
        },
    .run = run,
};
