#include "cli/settings.h"

#include "base/error.h"
#include "cli/apart.h"

int settings_load(const struct arguments *arguments, struct config *config)
{
    const char *path = arguments_get(arguments, "config");

    config_init(config);
    config->inspect = INSPECT_ALL;
    int status = path ? config_load(config, path) : 0;
    for (size_t i = 0; i < arguments->flag_count && !status; i++) {
        const struct given *given = &arguments->flags[i];
        if (given->flag->config_key &&
            (status = config_set(config, given->flag->config_key,
                                 given->flag->value ? given->value : "true")))
            error_set(status, "--%s: %s", given->flag->name, error_message());
    }
    if (status)
        config_free(config);
    return status;
}

struct sampler_options settings_for_sampler(const struct arguments *arguments)
{
    return (struct sampler_options){.proc_root = arguments_get(arguments, "proc-root"),
                                    .start_process = apart_start};
}
