/* `mssample size`: what to ask a scheduler for. */
#include "cli/commands/commands.h"
#include "cli/sizing.h"

static int print(const struct sizing *sizing, bool is_json)
{
    struct stream out = {.fd = STDOUT_FILENO, .name = "standard output"};

    if (is_json)
        sizing_write_json(sizing, &out);
    else
        sizing_write_text(sizing, &out.buffer);
    return stream_finish(&out, 0);
}

static int run(const struct arguments *arguments)
{
    struct run_files files = {0};
    struct sizing sizing;
    int code = 0;

    if (arguments->operand_count == 0)
        return command_refuse("size needs recordings or their folder: mssample size run.mss");
    if (run_files_add(&files, arguments->operands, arguments->operand_count) ||
        sizing_make(&sizing, &files) || print(&sizing, arguments_get(arguments, "json")))
        code = console_fail(EXIT_FAILED);
    run_files_free(&files);
    return code;
}

const struct command size_command = {
    .name = "size",
    .usage = "  mssample size (FILE | DIR)... [--json]\n",
    .about = "Says what to ask Slurm, Kubernetes or Docker for, so that every one of these runs\n"
             "would fit, and why. It also says where the runs can't tell.",
    .examples = "  mssample -o run.mss -- python3 train.py\n"
                "  mssample size run.mss\n"
                "  mssample size runs/ --json\n",
    .flags =
        (const struct flag[]){
            {"json", .help = "print JSON instead of text"},
            {0},
        },
    .run = run,
};
