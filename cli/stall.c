#include "cli/stall.h"

#include <errno.h>
#include <unistd.h>

#include "base/error.h"
#include "cli/console.h"
#include "export/stacks.h"

int stall_parse(struct stall *stall, const struct arguments *arguments, const struct config *config)
{
    *stall = (struct stall){.told_since_us = UNKNOWN};
    if (!arguments_get(arguments, "stall"))
        return 0;
    int status = arguments_get_time(arguments, "stall", &stall->after_ns);
    if (status == 0 && stall->after_ns == 0)
        return error_set(-EINVAL, "--stall needs a time above 0, such as 1m");
    if (status == 0 && (config->inspect == INSPECT_OFF || arguments_get(arguments, "system")))
        return error_set(-EINVAL, "--stall needs a job to inspect, so it can't go with %s",
                         config->inspect == INSPECT_OFF ? "--inspect off" : "--system");
    return status;
}

void stall_watch(struct stall *stall, struct live *live)
{
    struct stacks stacks = {0};
    struct buffer text = {0};

    if (!stall->after_ns)
        return;
    const struct store *store = rings_read(live->rings);
    const struct entity *tree = store_find(store, SCOPE_TREE, UNKNOWN);
    int64_t since_us = tree ? entity_column(tree, M_STALLED_SINCE)->last : UNKNOWN;
    bool is_due = since_us != UNKNOWN && since_us != stall->told_since_us &&
                  live->sampled_ns - since_us * NS_PER_US >= stall->after_ns;
    int status = is_due ? stacks_add(&stacks, store, store_newest(store)) : 0;
    status = status || !is_due ? status : stacks_add_ranks(&stacks, store, &store->run);
    rings_unlock(live->rings);
    if (!is_due)
        return;
    stall->told_since_us = since_us;
    if (status || stacks_group(&stacks)) {
        console_warn(error_message());
    } else {
        buffer_add_text(&text, "mssample: the job has stalled, and is left running: ");
        stacks_write_text(&stacks, &text);
        buffer_add_char(&text, '\n');
        console_print(STDERR_FILENO, &text);
    }
    stacks_free(&stacks);
}
