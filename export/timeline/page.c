#include "export/timeline/page.h"

#include "export/stacks.h"
#include "export/summary/sections.h"

const char *const run_state_names[] = {"live",   "growing",    "stopped",   "ended",
                                       "killed", "unfinished", "unreadable"};

enum run_state run_state_of(const struct run *run, enum run_state unended)
{
    return !run->ended ? unended : run->signal == UNKNOWN ? RUN_ENDED : RUN_KILLED;
}

void page_begin_value(struct encoder *json, const char *key)
{
    json->as->key(json, key);
    json->follows_key = false;
}

void page_write_run(const struct run *run, enum run_state state, struct encoder *json)
{
    encode_begin(json, "run", true, 0);
    encode_text(json, "id", text_fixed(run->start_unix_ns, 0).text);
    encode_text(json, "state", run_state_names[state]);
    encode_text(json, "mode", run_mode_names[run->mode]);
    encode_begin(json, "command", false, 0);
    for (size_t i = 0; i < run->command_count; i++)
        json->as->text(json, run->command[i]);
    json->as->end(json, false);
    encode_text(json, "host", *run->host ? run->host : NULL);
    encode_number(json, "rank", run->rank, 0);
    encode_number(json, "start_unix_s", run->start_unix_ns / NS_PER_S, 0);
    encode_number(json, "exit_code", run->exit_code, 0);
    encode_number(json, "signal", run->signal, 0);
    encode_flag(json, "has_stacks", run->has_stacks);
    json->as->end(json, true);
}

/* The text of `report`, whole and by section, so that the page says whatever it comes to say. */
static void write_text(const struct summary *summary, struct encoder *json)
{
    static const struct {
        const char *name;
        void (*write)(const struct summary *summary, struct buffer *out);
    } sections[] = {
#define SECTION(write_json, write_text) {#write_text, write_text},
#include "export/summary/section_table.h"
#undef SECTION
    };
    struct buffer text = {0};

    summary_write_text(summary, &text);
    encode_text(json, "text", buffer_text(&text));
    encode_begin(json, "sections", false, 0);
    for (size_t i = 0; i < COUNT_OF(sections); i++) {
        json->stream->buffer.failed |= text.failed;
        buffer_reset(&text);
        sections[i].write(summary, &text);
        encode_begin(json, NULL, true, 0);
        encode_text(json, "name", sections[i].name);
        encode_text(json, "text", buffer_text(&text));
        json->as->end(json, true);
    }
    json->as->end(json, false);
    buffer_free(&text);
}

/* A summary's rows have neither their operators nor short titles. */
static void write_tasks(const struct summary *summary, const struct timeline *timeline,
                        enum book book, struct encoder *json)
{
    const struct page *page = &summary->ledger.pages[book];

    encode_begin(json, book_names[book], false, 0);
    for (size_t i = 0; i < page->count; i++) {
        const struct subject *task = intmap_get(&timeline->by_uid, page->rows[i]->is.uid);
        const char *operator_name = task ? task->operator_name : NULL;
        if (!operator_name && task && task->process)
            operator_name = task->process->operator_name;
        encode_begin(json, NULL, true, 0);
        encode_text(json, "title", task ? task->title : NULL);
        encode_text(json, "operator", operator_name);
        json->as->end(json, true);
    }
    json->as->end(json, false);
}

void page_write_answer(const struct summary *summary, const struct stacks *hang,
                       const struct timeline *timeline, struct encoder *json)
{
    if (!summary) {
        encode_text(json, "summary", NULL);
        encode_text(json, "report", NULL);
        return;
    }
    page_begin_value(json, "summary");
    summary_write_json(summary, json->stream);
    encode_begin(json, "report", true, 0);
    write_text(summary, json);
    write_tasks(summary, timeline, BOOK_PROCESSES, json);
    write_tasks(summary, timeline, BOOK_THREADS, json);
    if (hang->runs) {
        page_begin_value(json, "hang");
        stacks_write_json(hang, json->stream);
    } else {
        encode_text(json, "hang", NULL);
    }
    json->as->end(json, true);
}
