#include "cli/period.h"

#include <errno.h>

#include "base/error.h"
#include "cli/console.h"

int period_parse(const struct arguments *arguments, struct period *period)
{
    int status;

    *period = (struct period){0, INT64_MAX,
                              arguments_get(arguments, "from") || arguments_get(arguments, "to")};
    if ((status = arguments_get_time(arguments, "from", &period->from_ns)) ||
        (status = arguments_get_time(arguments, "to", &period->to_ns)))
        return status;
    if (period->from_ns > period->to_ns)
        return error_set(-EINVAL, "--from %s is after --to %s", arguments_get(arguments, "from"),
                         arguments_get(arguments, "to"));
    return 0;
}

struct query period_query(struct period period, const struct recording *recording)
{
    return (struct query){.start_ns = add_saturating(recording->run.start_ns, period.from_ns),
                          .end_ns = add_saturating(recording->run.start_ns, period.to_ns)};
}

void reading_warn_of_losses(const struct reading *reading, const char *path)
{
    struct buffer text = {0};

    buffer_printf(&text, "%s: ", path);
    size_t start = text.len;
    reading_describe_losses(reading, &text);
    if (text.len > start)
        console_warn(buffer_text(&text));
    buffer_free(&text);
}
