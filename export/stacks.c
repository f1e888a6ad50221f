#include "export/stacks.h"

#include "analysis/ranks/hang.h"
#include "analysis/summary.h"
#include "export/code.h"

enum { LISTED_THREADS = 4, INNER_FRAMES = 3, LISTED_FRAMES = 12 };

static struct number_text duration(int64_t us)
{
    return field_text(FIELD_SECONDS, us);
}

static void add_heading(const struct stacks_group *group, struct buffer *out)
{
    const struct stacks_thread *first = group->threads;

    buffer_printf(out, "\n%zu thread%s%s", group->count, group->count == 1 ? "" : "s",
                  first->operator_name ? " of " : "");
    text_add_printable(out, first->operator_name ? first->operator_name : "");
    buffer_printf(out, ": %s", wait_kinds[first->state].name);
    if (first->blocked_in != WAIT_UNKNOWN)
        buffer_printf(out, " (%s)",
                      first->blocked_in == WAIT_RUNNING ? "spinning"
                                                        : wait_kinds[first->blocked_in].name);
    if (first->on) {
        buffer_add_text(out, ", on ");
        text_add_printable(out, first->on);
    }
    if (group->shortest_us != UNKNOWN)
        buffer_printf(out, ", for %s", duration(group->shortest_us).text);
    if (group->longest_us - group->shortest_us > max64(US_PER_S, group->shortest_us / 10))
        buffer_printf(out, " to %s", duration(group->longest_us).text);
    buffer_add_char(out, '\n');
}

static void add_thread(const struct stacks_thread *thread, struct buffer *out)
{
    buffer_add_text(out, "  ");
    if (thread->rank != UNKNOWN)
        buffer_printf(out, "rank %s, ", text_fixed(thread->rank, 0).text);
    buffer_printf(out, "pid %d", thread->pid);
    if (thread->tid != thread->pid)
        buffer_printf(out, ", thread %d", thread->tid);
    if (thread->name && thread->tid != thread->pid) {
        buffer_add_text(out, " (");
        text_add_printable(out, thread->name);
        buffer_add_char(out, ')');
    }
    if (thread->for_tid != UNKNOWN)
        buffer_printf(out, " waits for %s", text_fixed(thread->for_tid, 0).text);
    buffer_add_char(out, '\n');
}

/* Leaves out how every thread starts, and repeats of a stripped library's name. */
static size_t list_frames(const struct call_tree *calls, uint32_t stack,
                          uint32_t out[STACK_DEPTH_MAX])
{
    size_t depth = call_tree_unwind(calls, stack, out), kept = 0;

    for (size_t i = 0; i < depth; i++) {
        struct code code = code_of(calls, out[i]);
        if (span_starts_with(span_from(code.name), "__libc_start") ||
            strcmp(code.name, "start_thread") == 0)
            break;
        if (!kept || !code.is_stripped || out[kept - 1] != out[i])
            out[kept++] = out[i];
    }
    return kept;
}

/* A deep stack keeps its innermost frames, the user's own, and those that the user's call. */
static void add_frames(const struct call_tree *calls, uint32_t stack, struct buffer *out)
{
    uint32_t frames[STACK_DEPTH_MAX];
    size_t depth = list_frames(calls, stack, frames), shown = 0, skipped = 0;
    struct buffer text = {0};
    bool has_users = false;

    for (size_t i = 0; i < depth; i++)
        has_users |= code_of(calls, frames[i]).flags & FRAME_IS_USERS;
    for (size_t i = 0; i <= depth; i++) {
        bool is_telling = i < depth && (code_of(calls, frames[i]).flags |
                                        code_of(calls, i + 1 < depth ? frames[i + 1] : 0).flags) &
                                           FRAME_IS_USERS;
        if (i < depth && (shown == LISTED_FRAMES || (depth > LISTED_FRAMES && has_users &&
                                                     i >= INNER_FRAMES && !is_telling))) {
            skipped++;
            continue;
        }
        if (skipped)
            buffer_printf(out, "    … %zu more\n", skipped);
        if (i == depth)
            break;
        skipped = 0;
        shown++;
        buffer_reset(&text);
        code_add_text(&text, code_of(calls, frames[i]));
        buffer_add_text(out, "    ");
        text_add_printable(out, buffer_text(&text));
        buffer_add_char(out, '\n');
    }
    buffer_free(&text);
}

/* Its headline is empty unless ranks hang. */
static struct finding describe_hang(const struct stacks *stacks)
{
    struct finding finding = {0};

    if (hang_find(&stacks->ranks))
        hang_tell(&finding, &stacks->ranks, &stacks->calls, &(struct rank_list){0});
    return finding;
}

static void add_unlisted(const struct stacks_group *group, struct buffer *out)
{
    struct rank_list ranks = {0};

    for (const struct stacks_thread *each = group->threads + LISTED_THREADS;
         each < group->threads + group->count; each++)
        if (each->rank != UNKNOWN && (!ranks.ranks || each->rank != each[-1].rank))
            rank_list_add(&ranks, each->rank, each->rank);
    buffer_printf(out, "  and %zu more%s%s\n", group->count - LISTED_THREADS,
                  ranks.ranks ? ", of " : "", ranks.ranks ? rank_list_phrase(&ranks).text : "");
}

void stacks_write_text(const struct stacks *stacks, struct buffer *out)
{
    struct finding hang = describe_hang(stacks);

    buffer_printf(out, "%zu thread%s", stacks->count, stacks->count == 1 ? "" : "s");
    if (stacks->at_us != UNKNOWN && stacks->runs == 1)
        buffer_printf(out, " at %s", duration(stacks->at_us).text);
    if (stacks->stalled_us != UNKNOWN)
        buffer_printf(out, ", with no progress for %s", duration(stacks->stalled_us).text);
    buffer_add_char(out, '\n');
    text_add_printable(out, hang.headline);
    buffer_add_text(out, *hang.headline ? "\n" : "");
    for (size_t i = 0; i < stacks->group_count; i++) {
        const struct stacks_group *group = &stacks->groups[i];
        bool lists_all =
            group->threads->state == WAIT_DEADLOCK || group->count <= LISTED_THREADS + 1;
        add_heading(group, out);
        for (size_t at = 0; at < (lists_all ? group->count : LISTED_THREADS); at++)
            add_thread(&group->threads[at], out);
        if (!lists_all)
            add_unlisted(group, out);
        add_frames(&stacks->calls, group->threads->stack, out);
    }
}

static void encode_thread(const struct stacks_thread *thread, struct encoder *json)
{
    encode_begin(json, NULL, true, 0);
    encode_number(json, "pid", thread->pid, 0);
    encode_number(json, "tid", thread->tid, 0);
    encode_text(json, "operator", thread->operator_name);
    encode_text(json, "name", thread->name);
    encode_number(json, "rank", thread->rank, 0);
    encode_number(json, "since_s", thread->since_us, 6);
    encode_number(json, "waits_for", thread->for_tid, 0);
    json->as->end(json, true);
}

static void encode_group(const struct call_tree *calls, const struct stacks_group *group,
                         struct encoder *json)
{
    uint32_t frames[STACK_DEPTH_MAX];
    size_t depth = call_tree_unwind(calls, group->threads->stack, frames);
    const struct stacks_thread *first = group->threads;

    encode_begin(json, NULL, true, 0);
    encode_number(json, "count", (int64_t)group->count, 0);
    encode_text(json, "state", wait_kinds[first->state].name);
    encode_text(json, "blocked_in",
                first->blocked_in != WAIT_UNKNOWN ? wait_kinds[first->blocked_in].name : NULL);
    encode_text(json, "on", first->on);
    encode_number(json, "since_s", group->shortest_us, 6);
    encode_begin(json, "threads", false, 0);
    for (size_t i = 0; i < group->count; i++)
        encode_thread(&group->threads[i], json);
    json->as->end(json, false);
    encode_begin(json, "frames", false, 0);
    for (size_t i = 0; i < depth; i++) {
        encode_begin(json, NULL, true, CODE_KEYS);
        code_encode(code_of(calls, frames[i]), json);
        json->as->end(json, true);
    }
    json->as->end(json, false);
    json->as->end(json, true);
}

void stacks_write_json(const struct stacks *stacks, struct stream *stream)
{
    struct encoder json = {.as = &json_encoding, .stream = stream, .line_depth = 2};
    struct finding hang = describe_hang(stacks);

    encode_begin(&json, NULL, true, 0);
    encode_text(&json, "format", "mssample.stacks");
    encode_number(&json, "version", 1, 0);
    encode_number(&json, "at_s", stacks->runs == 1 ? stacks->at_us : UNKNOWN, 6);
    encode_number(&json, "stalled_s", stacks->stalled_us, 6);
    encode_text(&json, "verdict", *hang.headline ? hang.headline : NULL);
    encode_begin(&json, "groups", false, 0);
    for (size_t i = 0; i < stacks->group_count; i++)
        encode_group(&stacks->calls, &stacks->groups[i], &json);
    json.as->end(&json, false);
    json.as->end(&json, true);
}
