/* The files whose lines are a key and a value. */
#include <errno.h>

#include "sampler/procfs/parse.h"

static bool find_line(struct span text, const char *key, struct span *rest)
{
    size_t len = strlen(key);

    for (struct span left = text; left.len > len;) {
        const char *found = memmem(left.at, left.len, key, len);
        if (!found)
            break;
        left = span_of(found + len, left.len - (size_t)(found + len - left.at));
        if (found == text.at || found[-1] == '\n')
            return span_next_line(&left, rest);
    }
    return false;
}

int64_t procfs_find_value(struct span text, const char *key)
{
    struct span line;
    int64_t value;

    if (!find_line(text, key, &line) || !span_to_int(span_next_word(&line), &value))
        return UNKNOWN;
    if (!span_equals(span_next_word(&line), "kB"))
        return value;
    return value < INT64_C(1) << 47 ? value * KIB : UNKNOWN;
}

int64_t procfs_find_refaults(struct span text)
{
    /* Version 1's sums over the cgroups below; the plain ones; and the one before Linux 5.9. */
    static const char *const keys[][2] = {
        {"total_workingset_refault_file ", "total_workingset_refault_anon "},
        {"workingset_refault_file ", "workingset_refault_anon "},
        {"workingset_refault ", "pswpin "}};
    int64_t pages = UNKNOWN;

    for (size_t i = 0; i < COUNT_OF(keys) && pages == UNKNOWN; i++)
        pages = add_known(procfs_find_value(text, keys[i][0]), procfs_find_value(text, keys[i][1]));
    return min64(pages, PAGES_MAX);
}

static uint64_t find_mask(struct span text, const char *key)
{
    const char *found = text.len ? memmem(text.at, text.len, key, strlen(key)) : NULL;
    uint64_t mask = 0;

    if (found)
        span_take(&text, (size_t)(found - text.at) + strlen(key));
    return found && span_take_hex(&text, &mask) ? mask : 0;
}

int procfs_parse_status(struct span text, struct task_status *out)
{
    struct task_status parsed = {
        .tgid = procfs_find_value(text, "Tgid:"),
        .high_water_bytes = procfs_find_value(text, "VmHWM:"),
        .swap_bytes = procfs_find_value(text, "VmSwap:"),
    };
    struct span line;

    if (parsed.tgid == UNKNOWN && parsed.high_water_bytes == UNKNOWN)
        return -EBADMSG;
    parsed.ignored_signals = find_mask(text, "\nSigIgn:\t");
    parsed.caught_signals = find_mask(text, "\nSigCgt:\t");
    if (find_line(text, "State:\t", &line) && line.len)
        parsed.state = line.at[0];
    if (find_line(text, "Cpus_allowed_list:", &line))
        parsed.cpus_allowed = span_next_word(&line);
    *out = parsed;
    return 0;
}

int procfs_parse_io(struct span text, struct task_io *out)
{
    static const char *const keys[IO_CALLS] = {
        "read_bytes:", "write_bytes:", "rchar:", "wchar:", "cancelled_write_bytes:"};
    struct task_io parsed;

    for (int i = 0; i < IO_CALLS; i++)
        if ((parsed.bytes[i] = procfs_find_value(text, keys[i])) == UNKNOWN)
            return -EBADMSG;
    parsed.bytes[IO_CALLS] =
        max64(0, add_known(procfs_find_value(text, "syscr:"), procfs_find_value(text, "syscw:")));
    *out = parsed;
    return 0;
}

int procfs_parse_smaps_rollup(struct span text, struct smaps_rollup *out)
{
    struct smaps_rollup parsed = {
        .rss = procfs_find_value(text, "Rss:"),
        .pss = procfs_find_value(text, "Pss:"),
        .private_bytes = add_known(procfs_find_value(text, "Private_Clean:"),
                                   procfs_find_value(text, "Private_Dirty:")),
        .anonymous = procfs_find_value(text, "Anonymous:"),
        .anonymous_pss = procfs_find_value(text, "Pss_Anon:"),
    };

    if (parsed.rss == UNKNOWN || parsed.pss == UNKNOWN)
        return -EBADMSG;
    parsed.anonymous =
        parsed.anonymous == UNKNOWN ? parsed.rss : min64(parsed.anonymous, parsed.rss);
    if (parsed.anonymous_pss == UNKNOWN) /* before Linux 5.3 */
        parsed.anonymous_pss =
            round64((double)parsed.pss * (double)parsed.anonymous / (double)max64(1, parsed.rss));
    parsed.anonymous_pss = min64(parsed.anonymous_pss, parsed.pss);
    *out = parsed;
    return 0;
}

int procfs_parse_meminfo(struct span text, struct meminfo *out)
{
    static const char *const reclaimable[] = {"Buffers:", "Cached:", "SReclaimable:"};
    struct meminfo parsed = {
        .total = procfs_find_value(text, "MemTotal:"),
        .available = procfs_find_value(text, "MemAvailable:"),
        .shared = procfs_find_value(text, "Shmem:"),
    };

    if (parsed.total <= 0)
        return -EBADMSG;
    if (parsed.available == UNKNOWN) {
        parsed.available = procfs_find_value(text, "MemFree:");
        parsed.is_estimate = parsed.available != UNKNOWN;
        for (size_t i = 0; parsed.is_estimate && i < COUNT_OF(reclaimable); i++)
            parsed.available = add_known(parsed.available, procfs_find_value(text, reclaimable[i]));
    }
    parsed.available = min64(parsed.available, parsed.total);
    *out = parsed;
    return 0;
}

int procfs_parse_pressure(struct span text, int64_t *stalled_us)
{
    struct span line;

    if (!find_line(text, "some ", &line))
        return -EBADMSG;
    for (struct span word; (word = span_next_word(&line)).len;)
        if (span_skip_prefix(&word, "total=") && span_to_int(word, stalled_us))
            return 0;
    return -EBADMSG;
}
