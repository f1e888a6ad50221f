/* The files that say what a thread waits for. */
#include <errno.h>

#include "sampler/procfs/parse.h"

static bool take_register(struct span *text, uint64_t *out)
{
    return span_skip_prefix(text, "0x") && span_take_hex(text, out);
}

int procfs_parse_syscall(struct span text, struct call *out)
{
    struct call call = {.number = CALL_NONE};

    if (span_starts_with(text, "running")) {
        *out = (struct call){.number = CALL_RUNNING};
        return 0;
    }
    struct span number = span_next_word(&text);
    if (!span_starts_with(number, "-") && !span_to_int(number, &call.number))
        return -EBADMSG;
    span_skip_prefix(&text, " ");
    for (size_t i = 0; call.number != CALL_NONE && i < COUNT_OF(call.arguments); i++)
        if (!take_register(&text, &call.arguments[i]))
            return -EBADMSG;
    if (!take_register(&text, &call.stack) || !take_register(&text, &call.code))
        return -EBADMSG;
    *out = call;
    return 0;
}

bool procfs_next_watched(struct span *text, int64_t *fd, uint64_t *events)
{
    for (struct span line; span_next_line(text, &line);) {
        if (!span_skip_prefix(&line, "tfd:") || !span_to_int(span_next_word(&line), fd) ||
            !span_equals(span_next_word(&line), "events:"))
            continue;
        while (span_skip_prefix(&line, " "))
            continue;
        if (span_take_hex(&line, events))
            return true;
    }
    return false;
}

int procfs_parse_sched(struct span text, int64_t *ran_ns)
{
    struct span line, whole;
    int64_t ms, ns;

    while (span_next_line(&text, &line)) {
        if (!span_equals(span_next_word(&line), "se.exec_start") ||
            !span_equals(span_next_word(&line), ":"))
            continue;
        struct span number = span_next_word(&line);
        if (!span_next_field(&number, '.', &whole) || !span_to_int(whole, &ms) ||
            !span_to_int(number, &ns) || ms >= INT64_MAX / NS_PER_MS || ns >= NS_PER_MS)
            break;
        *ran_ns = ms * NS_PER_MS + ns;
        return 0;
    }
    return -EBADMSG;
}
