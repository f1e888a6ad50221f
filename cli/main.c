#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "base/error.h"
#include "base/text.h"
#include "cli/commands/commands.h"
#include "cli/console.h"
#include "cli/stack.h"
#include "config/words.h"

const struct command *const commands[] = {
    &report_command, &stacks_command,  &size_command,    &view_command,        &top_command,
    &export_command, &import_command,  &cluster_command, &mpi_adapter_command, &check_command,
    &rules_command,  &metrics_command, &manual_command,  &completion_command,  NULL};

enum { COMMAND_COUNT = COUNT_OF(commands) - 1 };

/* Otherwise a file of ours could become standard error. A launched command finds them closed. */
static void fill_standard_descriptors(void)
{
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0)
            open("/dev/null", O_RDONLY | O_CLOEXEC);
}

static int print_help(const struct command *command, int fd)
{
    struct buffer text = {0};

    arguments_write_help(command, &text);
    if (!command->name)
        buffer_add_text(&text, "\nOther commands, each with its own --help:\n");
    for (size_t i = 0; i < COMMAND_COUNT && !command->name; i++)
        buffer_add_text(&text, commands[i]->usage);
    return console_print(fd, &text) ? console_fail(EXIT_FAILED) : 0;
}

static int print_version(void)
{
    struct buffer text = {0};

    buffer_add_text(&text, "mssample " MSSAMPLE_VERSION "\n");
    return command_print(&text);
}

static int refuse_stray_word(const char *word)
{
    const char *names[COMMAND_COUNT];

    for (size_t i = 0; i < COMMAND_COUNT; i++)
        names[i] = commands[i]->name;
    const char *nearest = text_nearest(word, names, COUNT_OF(names));
    if (nearest)
        return error_set(-EINVAL, "unexpected %s; did you mean mssample %s?",
                         word_quote(span_from(word)).text, nearest);
    return error_set(-EINVAL,
                     "unexpected %s; a command to run goes after two dashes: mssample -- %s",
                     word_quote(span_from(word)).text, word);
}

static int dispatch(int argc, char **argv)
{
    const struct command *command = &sample_command;
    struct arguments arguments;
    int code;

    fill_standard_descriptors();
    if (argc < 2) {
        print_help(command, STDERR_FILENO);
        return EXIT_USAGE;
    }
    for (size_t i = 0; i < COMMAND_COUNT; i++)
        command = strcmp(argv[1], commands[i]->name) == 0 ? commands[i] : command;
    int skipped = command->name != NULL;
    int status = arguments_parse(&arguments, command, argc - skipped, argv + skipped);
    bool launches = !command->name && arguments.after_dashes && *arguments.after_dashes;

    arguments.all = argv;
    /* The flags that follow a stray word are probably its own. */
    if (!command->name && arguments.operand_count)
        status = refuse_stray_word(arguments.operands[0]);
    if (status)
        code = console_fail(launches ? EXIT_NOT_STARTED : EXIT_USAGE);
    else if (arguments_get(&arguments, "help"))
        code = print_help(command, STDOUT_FILENO);
    else if (arguments_get(&arguments, "version"))
        code = print_version();
    else
        code = command->run(&arguments);
    arguments_free(&arguments);
    return code;
}

int main(int argc, char **argv)
{
    return stack_run(dispatch, argc, argv);
}
