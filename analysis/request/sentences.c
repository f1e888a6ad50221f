/* A request's reasons and doubts, in words. */
#include "analysis/request/internal.h"

const struct doubt_kind doubt_kinds[DOUBT_COUNT] = {
#define DOUBT(id, ...) {__VA_ARGS__},
#include "analysis/request/doubt_table.h"
#undef DOUBT
};

void request_say_memory(const struct resource_request *request, struct buffer *out)
{
    const struct memory_need *need = &request->memory;

    buffer_printf(out, "The peak was %s. A cgroup also charges kernel memory (%s)",
                  text_bytes(need->peak).text, text_bytes(need->kernel).text);
    if (need->left)
        buffer_printf(out, ", files left in tmpfs (%s)", text_bytes(need->left).text);
    if (need->swap >= MIB)
        buffer_printf(out, ", what was in swap (%s)", text_bytes(need->swap).text);
    if (need->dirty)
        buffer_printf(out, ", pages on their way to storage (%s)", text_bytes(need->dirty).text);
    buffer_printf(out, ": up to %s at once.", text_bytes(need->charged + need->dirty).text);
    if (need->guess > need->charged + need->dirty)
        buffer_printf(out, " It ran short, so the guess is twice the room that it had: %s.",
                      text_bytes(need->guess).text);
}

void request_say_cpus(const struct resource_request *request, struct buffer *out)
{
    bool has_ranks = request->ranks.count > 0;
    int64_t cpus = has_ranks ? request->ranks.cpus : request->cpus;

    buffer_printf(out, "%s kept %s cores busy on average. ", has_ranks ? "The ranks" : "It",
                  text_decimal((double)request->mean_millicores / 1000, 2).text);
    buffer_printf(out, "Going by how many threads ran or queued at once, %s can use %s.",
                  has_ranks ? "each" : "it", text_fixed(cpus, 0).text);
}

static void say_all_cores(const struct resource_request *request, struct buffer *out)
{
    const struct doubt_figures *figures = &request->figures;

    buffer_printf(out, "It used every core that it had (%s), so it may be able to use more",
                  field_text(FIELD_CORES, figures->given_millicores).text);
    if (figures->ready_threads > request->cpus)
        buffer_printf(out, ": about %s threads were ready to run",
                      text_fixed(figures->ready_threads, 0).text);
    buffer_add_text(out, ". Measure it with more to find out.");
}

void request_say_doubt(const struct resource_request *request, enum doubt doubt, struct buffer *out)
{
    const struct doubt_figures *figures = &request->figures;

    switch (doubt) {
    case DOUBT_ELSEWHERE:
        buffer_printf(out,
                      "It ran %s, whose work is done outside the job's processes and is not "
                      "counted. Run mssample inside %s, not around it.",
                      figures->remote_program, figures->remote_program);
        break;
    case DOUBT_OOM_KILLED:
        buffer_add_text(out, "A process was killed for want of memory, so the true peak is "
                             "unknown. Measure it again with more.");
        break;
    case DOUBT_KILLED:
        buffer_printf(out, "It was killed by signal %s, and the rest of it may need more.",
                      text_fixed(figures->signal, 0).text);
        break;
    case DOUBT_FAILED:
        buffer_printf(out, "It failed with exit code %s, and a run that succeeds may need more.",
                      text_fixed(figures->exit_code, 0).text);
        break;
    case DOUBT_UNFINISHED:
        buffer_add_text(out, "The recording ends before the job did, and the rest may need more.");
        break;
    case DOUBT_ATTACHED:
        buffer_add_text(out, "mssample was attached to it, and it may need more at other times.");
        break;
    case DOUBT_WINDOW:
        buffer_add_text(out, "This is only a part of the run, and the rest may need more.");
        break;
    case DOUBT_THRASHING:
        buffer_add_text(out, "It was thrashing: its memory had no room for the files that it "
                             "kept reading. Measure it again with more.");
        break;
    case DOUBT_HEAP:
        buffer_printf(out,
                      "Unless it is told a size, %s takes only a part of a memory limit for its "
                      "heap, and may then fail. Set %s, and measure it with that.",
                      figures->runtime, figures->heap_flag);
        break;
    case DOUBT_GROWING:
        buffer_printf(out,
                      "Memory was still growing, from %s halfway through to %s. A longer run may "
                      "need more.",
                      text_bytes(figures->halfway_bytes).text,
                      text_bytes(figures->last_bytes).text);
        break;
    case DOUBT_UNSEEN:
        buffer_printf(out,
                      "%s of its CPU went to processes too brief to sample, so their memory was "
                      "not added up. Measure it with a shorter --interval.",
                      field_text(FIELD_PERCENT, figures->unattributed_share).text);
        break;
    case DOUBT_STRAY:
        buffer_printf(out,
                      "Shared memory and tmpfs grew by %s more than the job held or wrote. If "
                      "that was the job's, add it.",
                      text_bytes(figures->stray_bytes).text);
        break;
    case DOUBT_CACHED:
        buffer_printf(out,
                      "It read %s that did not come from storage. If it reads the same files "
                      "again and again, add their size, or they won't stay cached.",
                      text_bytes(figures->cached_bytes).text);
        break;
    case DOUBT_THROTTLED:
        buffer_add_text(out, "It was throttled by a CPU quota, so its CPUs are estimated from "
                             "the time that it queued. Measure it without the quota.");
        break;
    case DOUBT_STARVED:
        buffer_add_text(out, "It was starved of CPU, so its CPUs are estimated from the time "
                             "that it queued. Measure it on cores of its own.");
        break;
    default:
        say_all_cores(request, out);
    }
}
