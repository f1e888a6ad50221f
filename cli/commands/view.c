/* `mssample view`: serves recordings to a browser. */
#include <signal.h>

#include "cli/commands/commands.h"
#include "cli/settings.h"
#include "viewer/server/server.h"

/* Afterwards, a second Ctrl-C ends it without waiting for requests in progress. */
static int serve_until_signalled(const struct server *server)
{
    struct buffer line = {0};
    sigset_t endings, before;
    int signal;

    sigemptyset(&endings);
    sigaddset(&endings, SIGINT);
    sigaddset(&endings, SIGTERM);
    pthread_sigmask(SIG_BLOCK, &endings, &before);
    server_write_url(server, &line);
    buffer_add_char(&line, '\n');
    int status = console_print(STDOUT_FILENO, &line);
    if (status == 0 && isatty(STDERR_FILENO))
        console_warn("open that in a browser; Ctrl-C stops the server");
    if (status == 0)
        sigwait(&endings, &signal);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return status;
}

static int run(const struct arguments *arguments)
{
    struct server server = {0};
    struct config config;
    struct runs runs;

    if (arguments->operand_count == 0)
        return command_refuse("view needs a recording: mssample view run.mss");
    if (settings_load(arguments, &config))
        return console_fail(EXIT_USAGE);
    if (!config.listen.host[0])
        config.listen = (struct address){LOOPBACK};
    int status = runs_open_files(&runs, arguments->operands, arguments->operand_count);
    for (size_t i = 0; i < runs.count && !status; i++)
        if (runs.items[i].error)
            console_warn(runs.items[i].error);
    int code = status || server_open(&server, &runs, &config) || server_start(&server) ||
                       serve_until_signalled(&server)
                   ? console_fail(EXIT_FAILED)
                   : 0;
    server_close(&server);
    runs_close(&runs);
    config_free(&config);
    return code;
}

const struct command view_command = {
    .name = "view",
    .usage = "  mssample view FILE... [--listen ADDR]\n",
    .about =
        "Serves a zoomable timeline of recordings, and prints its URL. A folder stands for the\n"
        "recordings in it.",
    .examples = "  mssample view run.mss\n"
                "  mssample view run/ --listen 8080\n",
    .flags =
        (const struct flag[]){
            {"listen", 0, "ADDR", "PORT or HOST:PORT; default: a free port on loopback", "listen"},
            {"config", 'c', "FILE", .help = "YAML, for listen, metrics_token and allowed_hosts"},
            {0},
        },
    .run = run,
};
