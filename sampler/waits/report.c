/* Writes what a look found into the reports for the tick. */
#include "sampler/waits/picture.h"

static size_t add_text(struct buffer *texts, struct span text)
{
    if (texts->len == 0)
        buffer_add_char(texts, '\0');
    size_t at = texts->len;
    if (text.len == 0 || at == 0 || !buffer_reserve(texts, text.len + 1))
        return 0;
    buffer_add(texts, text.at, text.len);
    buffer_add_char(texts, '\0');
    return at;
}

size_t report_add(struct picture *picture, struct report report, const char *on)
{
    size_t at = picture->reports.items.len / sizeof report;

    report.on = add_text(&picture->reports.texts, span_from(on ? on : ""));
    buffer_add(&picture->reports.items, &report, sizeof report);
    return at;
}

void report_thread(struct picture *picture, const struct seen_thread *thread, struct report report,
                   const char *on)
{
    const struct seen_process *process = thread->process;

    report.pid = process->pid;
    report.tid = thread->tid;
    report.stack = thread->stack;
    if (!thread->is_known)
        report.name =
            add_text(&picture->reports.texts,
                     picture_read_name(picture, process->pid, process->is_known ? thread->tid : 0));
    report_add(picture, report, on);
}

void report_stack(struct picture *picture, int64_t hash, struct span frames)
{
    struct report report = {REPORT_STACK, .on = add_text(&picture->reports.texts, frames),
                            .stack = hash, .share = (int)frames.len};

    if (report.on)
        buffer_add(&picture->reports.items, &report, sizeof report);
}

const char *lead_on(struct picture *picture, const struct lead *lead)
{
    return lead->on || !lead->key ? lead->on : openers_name_stranger(picture, lead);
}

void report_later(struct picture *picture, struct seen_thread *thread)
{
    if (thread->described_look != picture->look && thread->is_known)
        buffer_add(&picture->described, &thread, sizeof(struct seen_thread *));
    thread->described_look = picture->look;
}

/* So that noise is no change. */
static int round_share(int share)
{
    enum { STEP = WHOLE_SHARE / 64 };
    return (share + STEP / 2) / STEP * STEP;
}

static void report_wait(struct picture *picture, struct seen_thread *thread)
{
    struct outcome outcome = links_follow(picture, thread, NULL, NULL);
    bool is_on_end = !outcome.for_tid && (outcome.own == outcome.end.state ||
                                          (outcome.own == WAIT_IDLE && outcome.end.is_restful));
    const char *on = is_on_end ? lead_on(picture, &outcome.end) : NULL;
    bool follows_chain =
        thread->next_look == picture->look && !thread->is_deadlocked &&
        (outcome.for_tid || outcome.own == WAIT_CHILD || outcome.own == WAIT_THREAD ||
         outcome.own == WAIT_TIMER || (outcome.own == WAIT_LOCK && !on));
    bool is_spinning = thread_is_running(thread) && outcome.own != WAIT_RUNNING;
    char name[PYTHON_NAME_MAX] = "";
    struct report report = {
        REPORT_WAIT,
        .state = thread->is_deadlocked ? WAIT_DEADLOCK : outcome.own,
        .blocked_in = thread->is_deadlocked ? outcome.own
                      : is_spinning         ? WAIT_RUNNING
                                            : WAIT_UNKNOWN,
        .share = thread_is_running(thread) && picture->takes_stacks
                     ? round_share(thread_queued_share(picture, thread))
                     : 0,
        .for_tid = follows_chain ? thread->next_tid : outcome.for_tid,
        .is_inferred = follows_chain && !outcome.for_tid && outcome.own != WAIT_CHILD,
        .since_ns =
            thread->lacks_since || outcome.own == WAIT_RUNNING ? UNKNOWN : thread->since_ns};

    if (thread->python_hash && thread->process->python) {
        if (thread->news_ns < picture->tick_ns)
            python_doubt_name(thread->process->python, thread->tid);
        python_thread_name(thread->process->python, thread->tid, name);
    }
    const int64_t parts[] = {intmap_text_key(on ? on : ""),
                             intmap_text_key(name),
                             report.since_ns,
                             report.for_tid,
                             thread->next_execs,
                             report.state,
                             report.blocked_in,
                             report.share,
                             thread->stack};
    uint64_t hash = 0;
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        hash = hash * 1000003 + (uint64_t)parts[i];
    if (outcome.is_unsure) /* so that it is read again */
        thread->news_ns = picture->tick_ns;
    if ((int64_t)hash != thread->reported) {
        report.python_name = add_text(&picture->reports.texts, span_from(name));
        report_thread(picture, thread, report, on);
    }
    thread->reported = (int64_t)hash;
}

void report_waits(struct picture *picture)
{
    struct seen_thread *const *threads = (const void *)picture->described.data;

    for (size_t i = 0; i < picture->described.len / sizeof(struct seen_thread *); i++)
        if (!threads[i]->is_gone)
            report_wait(picture, threads[i]);
    buffer_reset(&picture->described);
}

void reports_free(struct reports *reports)
{
    buffer_free(&reports->items);
    buffer_free(&reports->texts);
    *reports = (struct reports){0};
}
