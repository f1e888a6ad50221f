#include "sampler/procfs/maps.h"

#include <sys/sysmacros.h>

bool procfs_next_mapping(struct span *text, struct mapping *out)
{
    enum { FLAGS_LEN = 5 }; /* "rwxp " */
    uint64_t major, minor;
    struct span line;

    if (!span_next_line(text, &line) || !span_take_hex(&line, &out->start) ||
        !span_take_hex(&line, &out->end) || out->end < out->start || line.len < FLAGS_LEN)
        return false;
    out->is_accessible = memcmp(line.at, "---", 3) != 0;
    out->is_executable = line.at[2] == 'x';
    out->is_shared = line.at[3] == 's';
    line = span_of(line.at + FLAGS_LEN, line.len - FLAGS_LEN);
    if (!span_take_hex(&line, &out->offset) || !span_take_hex(&line, &major) ||
        !span_take_hex(&line, &minor))
        return false;
    out->device = makedev((unsigned)major, (unsigned)minor);
    /* An inode's number can take all 64 bits. */
    struct span inode = span_next_word(&line);
    out->inode = 0;
    for (size_t i = 0; i < inode.len; i++)
        out->inode = out->inode * 10 + (uint64_t)(inode.at[i] - '0');
    while (span_skip_prefix(&line, " "))
        continue;
    out->path = line;
    return true;
}
