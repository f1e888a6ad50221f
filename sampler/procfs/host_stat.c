#include <errno.h>

#include "sampler/procfs/parse.h"

static bool parse_ticks(struct span line, struct cpu_ticks *out)
{
    /* user nice system idle iowait irq softirq steal. Guest time is already in user and nice. */
    static const int state_of[] = {TICKS_USER,   TICKS_USER,   TICKS_SYSTEM, TICKS_IDLE,
                                   TICKS_IOWAIT, TICKS_SYSTEM, TICKS_SYSTEM, TICKS_STEAL};
    enum { ALWAYS_THERE = 4 };

    *out = (struct cpu_ticks){0};
    for (size_t i = 0; i < COUNT_OF(state_of); i++) {
        int64_t ticks;
        if (!span_to_int(span_next_word(&line), &ticks))
            return i >= ALWAYS_THERE;
        out->in[state_of[i]] = add_saturating(out->in[state_of[i]], ticks);
    }
    return true;
}

static bool next_cpu_line(struct span *lines, int64_t *cpu, struct span *line)
{
    struct span rest = *lines;

    if (!span_skip_prefix(&rest, "cpu") || !span_next_line(&rest, line) ||
        !span_to_int(span_next_word(line), cpu))
        return false;
    *lines = rest;
    return true;
}

bool procfs_next_cpu(struct span *cpu_lines, int64_t *cpu, struct cpu_ticks *out)
{
    struct span line;
    return next_cpu_line(cpu_lines, cpu, &line) && parse_ticks(line, out);
}

int procfs_parse_host_stat(struct span text, struct host_stat *out)
{
    struct host_stat parsed = {.switches = UNKNOWN, .forks = UNKNOWN, .running = UNKNOWN};
    struct span line;

    if (!span_skip_prefix(&text, "cpu ") || !span_next_line(&text, &line) ||
        !parse_ticks(line, &parsed.all))
        return -EBADMSG;
    parsed.cpu_lines = text;
    for (int64_t cpu; next_cpu_line(&text, &cpu, &line); parsed.cpus++)
        parsed.cpu_set_hash = parsed.cpu_set_hash * 1000003 + (uint64_t)cpu + 1;
    while (span_next_line(&text, &line)) {
        int64_t *value = span_skip_prefix(&line, "ctxt ")            ? &parsed.switches
                         : span_skip_prefix(&line, "processes ")     ? &parsed.forks
                         : span_skip_prefix(&line, "procs_running ") ? &parsed.running
                                                                     : NULL;
        if (value)
            span_to_int(span_next_word(&line), value);
    }
    *out = parsed;
    return 0;
}
