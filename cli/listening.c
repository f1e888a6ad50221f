#include "cli/listening.h"

#include "cli/console.h"

int listening_validate(const struct arguments *arguments)
{
    const char *text = arguments_get(arguments, "listen");
    return text ? address_parse(&(struct address){0}, text) : 0;
}

int listening_start(struct listening *listening, struct live *live,
                    const struct arguments *arguments)
{
    const char *text = arguments_get(arguments, "listen");
    struct buffer line = {0};
    struct address address;
    int status;

    if (!text)
        return 0;
    listening->has_runs = true;
    if ((status = runs_open_live(&listening->runs, live->rings)) ||
        (status = address_parse(&address, text)) ||
        (status = server_start(&listening->server, &listening->runs, &address, &live->config)))
        return status;
    buffer_add_text(&line, "serving ");
    server_write_url(&listening->server, &line);
    console_warn(buffer_text(&line));
    buffer_free(&line);
    return 0;
}

void listening_stop(struct listening *listening)
{
    server_stop(&listening->server);
    if (listening->has_runs)
        runs_close(&listening->runs);
}
