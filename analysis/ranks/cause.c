#include "analysis/ranks/cause.h"

#include "analysis/code_text.h"

/* The other causes are the states of a wait. */
enum { CAUSE_HELPER = WAIT_STATE_COUNT, CAUSE_COLLECTOR, CAUSE_COUNT };

struct contrast {
    const struct call_tree *calls;
    const struct rank_rows *sides[2]; /* its own, and the usual rank's */
    uint32_t main_operator;           /* the one that meets the other ranks, or 0 */
    int cause;
    int64_t excess_us;
    bool lacks_memory;
};

static int cause_of(const struct contrast *contrast, const struct rank_row *row)
{
    if (row->state == WAIT_COLLECTIVE || row->state == WAIT_UNKNOWN)
        return WAIT_UNKNOWN;
    if (row->is_collecting)
        return CAUSE_COLLECTOR;
    return contrast->main_operator && row->operator_name != contrast->main_operator
               ? CAUSE_HELPER
               : (int)row->state;
}

/* Where all ranks queue, more work takes more queueing too. That much is the work's. */
static int64_t queued_by_work_us(const int64_t *excess_us, const int64_t *usual_us)
{
    double rate = (double)usual_us[WAIT_QUEUED] / (double)max64(1, usual_us[WAIT_RUNNING]);

    return min64(round64(rate * (double)max64(0, excess_us[WAIT_RUNNING])),
                 max64(0, excess_us[WAIT_QUEUED]));
}

/* Returns how much of the delay it explains. */
static int64_t choose_cause(struct contrast *contrast)
{
    int64_t excess_us[CAUSE_COUNT] = {0}, usual_us[CAUSE_COUNT] = {0};

    for (int side = 0; side < 2; side++)
        for (size_t i = 0; i < contrast->sides[side]->count; i++) {
            const struct rank_row *row = &contrast->sides[side]->items[i];
            excess_us[cause_of(contrast, row)] += side ? -row->us : row->us;
            usual_us[cause_of(contrast, row)] += side ? row->us : 0;
        }
    int64_t moved_us = queued_by_work_us(excess_us, usual_us);
    excess_us[WAIT_QUEUED] -= moved_us;
    excess_us[WAIT_RUNNING] += moved_us;
    excess_us[WAIT_UNKNOWN] = 0;
    for (int cause = 0; cause < CAUSE_COUNT; cause++)
        contrast->cause = excess_us[cause] > excess_us[contrast->cause] ? cause : contrast->cause;
    contrast->excess_us =
        excess_us[contrast->cause] - (contrast->cause == WAIT_RUNNING ? moved_us : 0);
    return excess_us[contrast->cause];
}

typedef int64_t row_key(const struct call_tree *calls, const struct rank_row *row);

static int64_t line_key(const struct call_tree *calls, const struct rank_row *row)
{
    (void)calls;
    return row->site.frame;
}

/* A script's top level is no function, so each of its lines stands alone. */
static int64_t function_key(const struct call_tree *calls, const struct rank_row *row)
{
    const uint32_t *frame = call_tree_item(calls, CALL_TREE_FRAMES, row->site.frame);

    return text_compare(call_tree_text(calls, frame[FRAME_NAME]), "<module>") == 0
               ? -(int64_t)row->site.frame
               : (int64_t)frame[FRAME_NAME] << 32 |
                     frame[frame[FRAME_LIBRARY] ? FRAME_LIBRARY : FRAME_FILE];
}

static int64_t object_key(const struct call_tree *calls, const struct rank_row *row)
{
    (void)calls;
    return (int64_t)row->operator_name << 32 | row->on;
}

struct excess {
    const struct rank_row *row; /* one of the rank's own that has the key */
    int64_t us;
};

/* The key with the most excess, among the cause's rows. If `within` is not NULL, only among those
 * of its function. */
static struct excess find_excess(struct contrast *contrast, row_key *key_of,
                                 const struct rank_row *within)
{
    const struct call_tree *calls = contrast->calls;
    struct intmap by_key = {0};
    struct excess most = {0};

    for (int side = 0; side < 2; side++) {
        for (size_t i = 0; i < contrast->sides[side]->count; i++) {
            const struct rank_row *row = &contrast->sides[side]->items[i];
            if (cause_of(contrast, row) != contrast->cause ||
                (within && function_key(calls, row) != function_key(calls, within)))
                continue;
            struct excess *excess = intmap_get(&by_key, key_of(calls, row));
            if (!excess && !side &&
                !(excess = intmap_add_new(&by_key, key_of(calls, row), sizeof *excess)))
                contrast->lacks_memory = true;
            if (excess)
                *excess = (struct excess){side ? excess->row : row,
                                          excess->us + (side ? -row->us : row->us)};
        }
    }
    for (size_t i = 0; i < by_key.capacity; i++) {
        const struct excess *excess = by_key.slots[i].value;
        most = excess && excess->us > most.us ? *excess : most;
    }
    intmap_free_all(&by_key);
    return most;
}

static void find_function(struct contrast *contrast, struct functions *out)
{
    struct excess function = find_excess(contrast, function_key, NULL);

    if (!function.row || !function.row->site.frame || function.us < contrast->excess_us / 2)
        return;
    struct excess line = find_excess(contrast, line_key, function.row);
    int64_t share = round64(1e4 * lesser(1, (double)function.us / (double)contrast->excess_us));
    if (line.row)
        out->items[out->count++] = (struct function){
            line.row->site.frame, share, share,
            round64((double)share * lesser(1, (double)line.us / (double)function.us))};
}

static void describe(struct rank_cause *out, const struct contrast *contrast, bool is_throttled,
                     struct buffer *text)
{
    const char *helper = call_tree_text(contrast->calls, out->operator_name);

    if (contrast->cause == WAIT_RUNNING) {
        out->name = "more_work";
        out->advice = "Share the work more evenly. If it is even, try other cores.";
        buffer_add_text(text, "it has more work or a slower core");
    } else if (contrast->cause == WAIT_QUEUED) {
        out->name = is_throttled ? "cpu_throttled" : "cpu_starved";
        out->advice = is_throttled ? "Raise its CPU quota."
                                   : "Give it a core of its own, or move what shares it.";
        buffer_printf(text, "%s %s longer than a usual rank",
                      is_throttled ? "its CPU quota holds it back"
                                   : "something else uses its core, so it queues",
                      seconds_text(seconds_of(contrast->excess_us)).text);
    } else if (contrast->cause == CAUSE_COLLECTOR) {
        out->name = "collector";
        out->advice = "Collect on all ranks at the same step, or keep fewer objects.";
        buffer_add_text(text, "it spends longer in the garbage collector");
    } else if (contrast->cause == CAUSE_HELPER) {
        out->name = text_compare(helper, "loader") == 0 ? "loader" : "blocked";
        out->advice =
            "Check that it has as many workers as the others, and input that is no harder.";
        buffer_printf(text, "it waits longer for %s",
                      helper ? phrase_if("its ", helper).text : "its workers");
    } else {
        out->name = "blocked";
        out->advice = "Look at why it waits there longer than the others.";
        buffer_printf(text, "it spends longer %s", wait_kinds[contrast->cause].meaning);
    }
}

bool rank_cause_find(struct rank_cause *out, const struct call_tree *calls,
                     const struct rank_rows *own, const struct rank_rows *usual, int64_t delay_us,
                     bool is_throttled)
{
    const struct rank_row *meeting = rank_rows_find_collective(usual);
    struct contrast contrast = {calls, {own, usual}, meeting ? meeting->operator_name : 0};
    struct buffer text = {0};

    *out = (struct rank_cause){.text = {"no one part of its time explains why"}};
    if (choose_cause(&contrast) <= delay_us / 3)
        return true;
    struct excess object = find_excess(&contrast, object_key, NULL);
    if (object.row && object.us >= contrast.excess_us / 2) {
        out->operator_name = object.row->operator_name;
        out->on = object.row->on;
    }
    if (contrast.cause != WAIT_QUEUED &&
        contrast.cause != CAUSE_COLLECTOR) /* they strike anywhere */
        find_function(&contrast, &out->functions);
    describe(out, &contrast, is_throttled, &text);
    if (out->on)
        buffer_printf(&text, "%s)", phrase_if(" (", call_tree_text(calls, out->on)).text);
    if (out->functions.count) {
        buffer_add_text(&text, ", in ");
        function_add_text(&text, out->functions.items, calls);
    }
    text_clean(buffer_span(&text), out->text.text, sizeof out->text.text);
    contrast.lacks_memory |= text.failed;
    buffer_free(&text);
    return !contrast.lacks_memory;
}

static void copy_text(const struct call_tree *calls, uint32_t id, char *out, size_t size)
{
    const char *text = call_tree_text(calls, id);

    text_clean(span_or_empty(text), out, size);
}

void rank_cause_apply(const struct rank_cause *cause, const struct call_tree *calls,
                      struct finding *finding)
{
    finding->functions = cause->functions;
    copy_text(calls, cause->operator_name, finding->operator_name, sizeof finding->operator_name);
    copy_text(calls, cause->on, finding->on, sizeof finding->on);
    if (cause->advice)
        finding_advise(finding, "%s", cause->advice);
    finding_promise(finding, 1);
}
