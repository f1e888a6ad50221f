/* `mssample report`: a recording's summary, or two sets of runs compared. */
#include <stdlib.h>

#include "cli/budgets.h"
#include "cli/commands/commands.h"
#include "cli/comparison.h"
#include "cli/run_files.h"

/* A pull request's readers don't see standard error, so Markdown has the budgets too. */
static void add_budgets(const struct arguments *arguments, const struct sides *sides,
                        struct buffer *out)
{
    struct buffer outline = outline_new();

    buffer_add_char(&outline, '\n');
    budgets_write_text(arguments, sides, &outline);
    markup_write(&markdown_markup, &outline, out);
}

static int report(const struct arguments *arguments, struct period period, struct sides *sides,
                  struct stream *out)
{
    const struct run_file file = {.paths = arguments->operands,
                                  .path_count = arguments->operand_count};
    struct summary *summary = calloc(1, sizeof *summary);

    if (!summary)
        return error_no_memory();
    sides->items[BEFORE] = (struct side){arguments->operands[0], summary, 1};
    int status = run_file_summarize(&file, period, arguments_get(arguments, "redact"), summary);
    if (status)
        return status;
    if (arguments_get(arguments, "json")) {
        summary_write_json(summary, out);
    } else if (arguments_get(arguments, "markdown")) {
        summary_write_markup(summary, &markdown_markup, &out->buffer);
    } else {
        summary_write_text(summary, &out->buffer);
        for (size_t i = 0; i < summary->run.note_count; i++)
            if (summary->run.notes[i].is_warning)
                console_warn(summary->run.notes[i].text);
    }
    return 0;
}

static void write_markdown(const struct comparison *comparison, struct span notes,
                           struct buffer *out)
{
    struct buffer outline = outline_new();

    text_add_printable(&outline, comparison->sides[BEFORE].name);
    buffer_add_text(&outline, " → ");
    text_add_printable(&outline, comparison->sides[AFTER].name);
    buffer_add_char(&outline, '\n');
    comparison_write_text(comparison, notes, &outline);
    markup_write(&markdown_markup, &outline, out);
}

static int compare(const struct arguments *arguments, struct period period, struct sides *sides,
                   struct stream *out)
{
    struct comparison comparison = {0};
    int status =
        sides_read(sides, arguments->operands, arguments->operand_count,
                   arguments_get(arguments, "compare"), period, arguments_get(arguments, "redact"));
    struct span notes = buffer_span(&sides->notes);

    if (status == 0 && (status = comparison_make(&comparison, sides->items)) == 0) {
        if (arguments_get(arguments, "json"))
            comparison_write_json(&comparison, notes, out);
        else if (arguments_get(arguments, "markdown"))
            write_markdown(&comparison, notes, &out->buffer);
        else
            comparison_write_text(&comparison, notes, &out->buffer);
    }
    comparison_free(&comparison);
    return status;
}

static int run(const struct arguments *arguments)
{
    struct stream out = {.fd = STDOUT_FILENO, .name = "standard output"};
    struct sides sides = {0};
    struct period period;

    if (arguments->operand_count == 0)
        return command_refuse("report needs a recording: mssample report run.mss");
    if (arguments_get(arguments, "json") && arguments_get(arguments, "markdown"))
        return command_refuse("give only one of --json and --markdown");
    if (period_parse(arguments, &period) || budgets_validate(arguments))
        return console_fail(EXIT_USAGE);
    int status =
        (arguments_get(arguments, "compare") ? compare : report)(arguments, period, &sides, &out);
    if (status == 0 && arguments_get(arguments, "markdown"))
        add_budgets(arguments, &sides, &out.buffer);
    int code = status || stream_flush(&out) ? console_fail(EXIT_FAILED)
                                            : budgets_enforce_sides(arguments, &sides);
    buffer_free(&out.buffer);
    sides_free(&sides);
    return code;
}

const struct command report_command = {
    .name = "report",
    .usage = "  mssample report FILE [--json | --markdown] [--from T] [--to T]\n"
             "  mssample report BEFORE --compare AFTER [--json | --markdown]\n",
    .about =
        "Summarises a recording, also one that is damaged or still being written. Rotated parts\n"
        "beside FILE are read with it. BEFORE and AFTER are each a recording, or a folder of\n"
        "repeated runs, which shows what is a change and what is noise.",
    .examples = "  mssample report run.mss --from 1m --to 2m\n"
                "  mssample report run.mss --fail-if 'cpu.total_s > 5m'\n"
                "  mssample report before.mss --compare after.mss\n"
                "  mssample report before/ --compare after/ --fail-if 'change.cpu.total_s > 10%'\n",
    .flags =
        (const struct flag[]){
            {"json", .help = "print JSON instead of text"},
            {"markdown", .help = "print Markdown, for a pull request or a CI step's summary"},
            {"from", 0, "TIME", .help = "start here, counted from the start of the run"},
            {"to", 0, "TIME", .help = "end here"},
            {"compare", 0, "FILE", .help = "show what changed in this recording or folder of runs"},
            {"fail-if", 0, "EXPR",
             .help = "exit 3 if this holds of FILE, of BEFORE, or of a change"},
            {"redact", .help = "leave out arguments, paths, peers and the host's name"},
            {0},
        },
    .run = run,
};
