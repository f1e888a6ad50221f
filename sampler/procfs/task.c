/* The files of a task that hold numbers by position. */
#include <errno.h>

#include "sampler/procfs/parse.h"

int procfs_parse_task_stat(struct span text, struct task_stat *out)
{
    enum {
        STATE = 3,
        START = 22,
        SIZE = 23,
        RESIDENT = 24,
        STACK = 28,
        CPU = 39
    }; /* as in proc(5) */
    struct task_stat parsed = {.cpu = UNKNOWN};
    int64_t *const wanted[START + 1] = {
        [4] = &parsed.ppid,
        [9] = &parsed.flags,
        [10] = &parsed.minor_faults,
        [11] = &parsed.children_minor_faults,
        [12] = &parsed.major_faults,
        [13] = &parsed.children_major_faults,
        [14] = &parsed.user_ticks,
        [15] = &parsed.system_ticks,
        [16] = &parsed.children_user_ticks,
        [17] = &parsed.children_system_ticks,
        [20] = &parsed.threads,
        [START] = &parsed.start_ticks,
    };

    /* A task's name may contain ')', so only the last one ends it. */
    const char *open = text.len ? memchr(text.at, '(', text.len) : NULL;
    const char *close = text.len ? memrchr(text.at, ')', text.len) : NULL;
    if (!open || !close || close < open)
        return -EBADMSG;
    span_copy(span_of(open + 1, (size_t)(close - open - 1)), parsed.name, sizeof parsed.name);
    text = span_of(close + 1, text.len - (size_t)(close + 1 - text.at));

    struct span state = span_next_word(&text);
    if (state.len != 1)
        return -EBADMSG;
    parsed.state = state.at[0];
    for (int field = STATE + 1; field <= START; field++) {
        struct span word = span_next_word(&text);
        if (wanted[field] && !span_to_int(word, wanted[field]))
            return -EBADMSG;
    }
    if (text.len == 0) /* cut, perhaps inside a number */
        return -EBADMSG;
    int64_t *const optional[CPU + 1] = {[SIZE] = &parsed.size_bytes,
                                        [RESIDENT] = &parsed.resident_pages,
                                        [STACK] = &parsed.stack_start,
                                        [CPU] = &parsed.cpu};
    for (int field = START + 1; field <= CPU; field++) {
        struct span word = span_next_word(&text);
        if (optional[field] && text.len)
            span_to_int(word, optional[field]);
    }
    *out = parsed;
    return 0;
}

int procfs_parse_schedstat(struct span text, struct schedstat *out)
{
    struct schedstat parsed;

    if (!span_to_int(span_next_word(&text), &parsed.run_ns) ||
        !span_to_int(span_next_word(&text), &parsed.wait_ns) || text.len == 0)
        return -EBADMSG;
    *out = parsed;
    return 0;
}

int procfs_parse_statm(struct span text, struct statm *out)
{
    struct statm parsed;
    int64_t data_pages;

    if (!span_to_int(span_next_word(&text), &parsed.size_pages) ||
        !span_to_int(span_next_word(&text), &parsed.resident_pages) ||
        !span_to_int(span_next_word(&text), &parsed.mapped_pages) || text.len == 0 ||
        parsed.size_pages > PAGES_MAX || parsed.resident_pages > PAGES_MAX)
        return -EBADMSG;
    bool has_no_code = span_equals(span_next_word(&text), "0");
    span_next_word(&text);
    parsed.is_in_exec = has_no_code && span_to_int(span_next_word(&text), &data_pages) &&
                        text.len && data_pages == parsed.size_pages;
    parsed.mapped_pages = min64(parsed.mapped_pages, parsed.resident_pages);
    *out = parsed;
    return 0;
}
