#include <errno.h>
#include <limits.h>

#include "sampler/procfs/parse.h"

int procfs_parse_loadavg(struct span text, int64_t *last_pid)
{
    enum { LAST_PID = 5 };
    int64_t pid;

    for (int field = 1; field < LAST_PID; field++)
        span_next_word(&text);
    if (!span_to_int(span_next_word(&text), &pid) || pid >= INT_MAX || text.len == 0)
        return -EBADMSG;
    *last_pid = pid;
    return 0;
}
