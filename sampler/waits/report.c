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
    if (!thread->is_known)
        report.name =
            add_text(&picture->reports.texts,
                     picture_read_name(picture, process->pid, process->is_known ? thread->tid : 0));
    report_add(picture, report, on);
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

static void report_wait(struct picture *picture, struct seen_thread *thread)
{
    struct outcome outcome = links_follow(picture, thread, NULL, NULL);
    bool is_on_end = !outcome.for_tid && (outcome.own == outcome.end.state ||
                                          (outcome.own == WAIT_IDLE && outcome.end.is_restful));
    const char *on = is_on_end ? lead_on(picture, &outcome.end) : NULL;
    bool follows_chain = thread->next_look == picture->look && !thread->is_deadlocked &&
                         (outcome.for_tid || outcome.own == WAIT_CHILD ||
                          outcome.own == WAIT_THREAD || (outcome.own == WAIT_LOCK && !on));
    struct report report = {
        REPORT_WAIT,
        .state = thread->is_deadlocked ? WAIT_DEADLOCK : outcome.own,
        .blocked_in = outcome.own,
        .for_tid = follows_chain ? thread->next_tid : outcome.for_tid,
        .is_inferred = follows_chain && !outcome.for_tid && outcome.own != WAIT_CHILD,
        .since_ns = thread->lacks_since || thread_is_running(thread) ? UNKNOWN : thread->since_ns};
    uint64_t hash = (uint64_t)intmap_text_key(on ? on : "") + (uint64_t)report.since_ns * 1000003 +
                    ((uint64_t)report.for_tid << 8 | report.state);

    if (outcome.is_unsure) /* so that it is read again */
        thread->news_ns = picture->tick_ns;
    if ((int64_t)hash != thread->reported)
        report_thread(picture, thread, report, on);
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
}
