/* `mssample report`: a recording's summary, or two compared. */
#include "cli/budgets.h"
#include "cli/commands/commands.h"
#include "cli/comparison.h"
#include "cli/run_files.h"

static int summarize(char *const *paths, size_t count, struct period period, bool is_redacted,
                     struct summary *summary)
{
    const struct run_file file = {.paths = (char **)paths, .path_count = count};

    return run_file_summarize(&file, period, is_redacted, summary);
}

static int print(const struct compared runs[2], bool is_json)
{
    struct stream out = {.fd = STDOUT_FILENO, .name = "standard output"};
    const struct run *run = &runs[0].summary->run;

    if (runs[1].file && is_json)
        comparison_write_json(runs, &out);
    else if (runs[1].file)
        comparison_write_text(runs, &out.buffer);
    else if (is_json)
        summary_write_json(runs[0].summary, &out);
    else
        summary_write_text(runs[0].summary, &out.buffer);
    for (size_t i = 0; i < run->note_count && !is_json && !runs[1].file; i++)
        if (run->notes[i].is_warning)
            console_warn(run->notes[i].text);
    int status = stream_flush(&out);
    buffer_free(&out.buffer);
    return status;
}

static int run(const struct arguments *arguments)
{
    struct summary summaries[2] = {0};
    const struct compared runs[2] = {{arguments->operands[0], &summaries[0]},
                                     {arguments_get(arguments, "compare"), &summaries[1]}};
    bool is_redacted = arguments_get(arguments, "redact") != NULL;
    struct period period;
    int code;

    if (arguments->operand_count == 0)
        return command_refuse("report needs a recording: mssample report run.mss");
    if (period_parse(arguments, &period) || budgets_validate(arguments))
        return console_fail(EXIT_USAGE);
    if (summarize(arguments->operands, arguments->operand_count, period, is_redacted,
                  &summaries[0]) ||
        (runs[1].file &&
         summarize(&(char *){(char *)runs[1].file}, 1, period, is_redacted, &summaries[1])) ||
        print(runs, arguments_get(arguments, "json")))
        code = console_fail(EXIT_FAILED);
    else
        code = budgets_enforce(arguments, &summaries[0]);
    summary_free(&summaries[0]);
    summary_free(&summaries[1]);
    return code;
}

const struct command report_command = {
    .name = "report",
    .usage = "  mssample report FILE [--json] [--from T] [--to T] [--compare FILE]\n",
    .about =
        "Summarises a recording, also one that is damaged or still being written. Rotated parts\n"
        "beside FILE are read with it.",
    .examples = "  mssample report run.mss --from 1m --to 2m\n"
                "  mssample report before.mss --compare after.mss\n"
                "  mssample report run.mss --fail-if 'cpu.total_s > 5m'\n",
    .flags =
        (const struct flag[]){
            {"json", .help = "print JSON instead of text"},
            {"from", 0, "TIME", .help = "start here, counted from the start of the run"},
            {"to", 0, "TIME", .help = "end here"},
            {"compare", 0, "FILE", .help = "show what changed in this other recording"},
            {"fail-if", 0, "EXPR", .help = "exit 3 if this holds of the first recording"},
            {"redact", .help = "leave out arguments, paths, peers and the host's name"},
            {0},
        },
    .run = run,
};
