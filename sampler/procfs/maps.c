#include "sampler/procfs/maps.h"

#include <sys/sysmacros.h>

/* Takes hexadecimal digits and the one character after them. */
static bool take_hex(struct span *text, uint64_t *out)
{
    size_t len = 0;

    for (*out = 0; len < text->len && len < 16; len++) {
        char c = text->at[len];
        if (c >= '0' && c <= '9')
            *out = *out << 4 | (uint64_t)(c - '0');
        else if (c >= 'a' && c <= 'f')
            *out = *out << 4 | (uint64_t)(c - 'a' + 10);
        else
            break;
    }
    if (len == 0 || len == text->len)
        return false;
    *text = span_of(text->at + len + 1, text->len - len - 1);
    return true;
}

bool procfs_next_mapping(struct span *text, struct mapping *out)
{
    enum { FLAGS_LEN = 5 }; /* "rwxp " */
    uint64_t major, minor;
    struct span line;

    if (!span_next_line(text, &line) || !take_hex(&line, &out->start) ||
        !take_hex(&line, &out->end) || out->end < out->start || line.len < FLAGS_LEN)
        return false;
    out->is_accessible = memcmp(line.at, "---", 3) != 0;
    out->is_shared = line.at[3] == 's';
    line = span_of(line.at + FLAGS_LEN, line.len - FLAGS_LEN);
    if (!take_hex(&line, &out->offset) || !take_hex(&line, &major) || !take_hex(&line, &minor))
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
