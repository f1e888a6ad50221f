/* The looker's thread: when it looks, and how it trades news with the tick.
 *
 * Each interval is cut into equal parts, and each part gets one look at a random moment, so that a
 * job's own rhythm can't hide from us. A young run has more parts, since it may be a short one. So
 * do ranks that have just met, which are compared by differences of a few percent.
 *
 * While no look could find anything new, the looker *dozes*, and the last one's ends hold. The tick
 * then keeps the picture up to date itself, under the mutex, and wakes the looker for any news. */
#include "base/thread.h"
#include "sampler/waits/picture.h"

#define SHORTEST_PART_NS (10 * NS_PER_MS)
#define LONGEST_REST_NS NS_PER_S
#define LONGEST_DOZE_NS NS_PER_S /* for what changes outside the tree */
#define CREDIT_NS (2 * NS_PER_S) /* so that loading symbols doesn't blind the start of a run */
#define BLOCKED_AFTER_NS (200 * NS_PER_MS)

enum {
    PARTS_IN_RUN_SO_FAR = 40,
    PARTS_SINCE_RANKS_MET = 150,
    MOST_OF_CORE = 20,
    PATIENT_INTERVALS = 3
};

struct looker {
    struct errand errand;
    struct picture picture;
    struct letter taken;
    int64_t part_end_ns, paid_off_ns, cpu_ns;

    pthread_mutex_t mutex; /* for the five below */
    pthread_cond_t changed;
    struct letter letter;
    struct reports reports;
    bool is_looping, must_stop, is_dozing;

    _Atomic int64_t began_ns; /* of the look under way, or 0 */
    int64_t suspected_ns;     /* the tick's own: the look that it last saw asleep */
};

static void append(struct buffer *to, struct buffer *from)
{
    buffer_add(to, from->data, from->len);
    buffer_reset(from);
}

static void replace(struct buffer *to, const struct buffer *from)
{
    buffer_reset(to);
    buffer_add(to, from->data, from->len);
}

static void move_letter(struct letter *to, struct letter *from)
{
    struct buffer threads = to->threads, avoided = to->avoided, ranks = to->ranks;

    threads.failed |= from->threads.failed;
    append(&threads, &from->threads);
    replace(&avoided, &from->avoided);
    replace(&ranks, &from->ranks);
    *to = *from;
    to->threads = threads;
    to->avoided = avoided;
    to->ranks = ranks;
}

static void move_reports(struct reports *to, struct reports *from)
{
    struct report *items = (void *)from->items.data;
    size_t shift = to->texts.len;

    /* Offsets need their texts, so it is all or nothing. */
    if (from->items.failed || from->texts.failed || !buffer_reserve(&to->items, from->items.len) ||
        !buffer_reserve(&to->texts, from->texts.len)) {
        from->items.len = from->texts.len = 0;
        to->has_lost = true;
    }
    for (size_t i = 0; i < from->items.len / sizeof *items; i++) {
        items[i].on += items[i].on ? shift : 0;
        items[i].python_name += items[i].python_name ? shift : 0;
        items[i].name += items[i].name ? shift : 0;
    }
    append(&to->items, &from->items);
    append(&to->texts, &from->texts);
    to->walks += from->walks;
    to->dropped_walks += from->dropped_walks;
    from->walks = from->dropped_walks = 0;
}

static void look(struct picture *picture, const struct buffer *ranks, int64_t weight_ns)
{
    size_t at = report_add(picture, (struct report){REPORT_LOOK, .weight_ns = weight_ns}, NULL);

    picture->look++;
    picture->walker.last_running = picture->walker.running;
    picture->walker.running = 0;
    walker_catch_up(picture);
    LIST_EACH (struct seen_thread, thread, &picture->hot, hot_link)
        if (!picture->errand->is_cancelled && !thread_is_resting(picture, thread))
            thread_begin_inspecting(picture, thread);
    walker_collect(picture);
    LIST_EACH (struct seen_thread, thread, &picture->hot, hot_link)
        if (thread == thread->process->main && thread->is_known &&
            thread->news_ns < picture->tick_ns && !thread_is_running(thread))
            thread_check_stopped(picture, thread);
    if (picture->errand->is_cancelled)
        return;
    picture->has_lost_thread = false;
    bool is_stalled = chain_follow(picture);
    deadlock_check(picture);
    chain_follow_ranks(picture, (const void *)ranks->data, ranks->len / sizeof(int));
    report_waits(picture);
    picture_end_look(picture);
    if (!picture->reports.items.failed) {
        struct report *report = (struct report *)(void *)picture->reports.items.data + at;
        report->is_stalled = is_stalled;
        report->since_ns = picture->progress_ns;
    }
    picture->last_look_ns = picture->now_ns;
}

/* A look that can't afford native frames can't see a collective, so ranks get no more than can. */
static int64_t choose_part(const struct looker *looker, int64_t now_ns)
{
    const struct picture *picture = &looker->picture;

    if (looker->letter.are_ranks_counted)
        return looker->letter.interval_ns;
    if (!picture->ranks_met_ns)
        return max64(SHORTEST_PART_NS, (now_ns - looker->letter.first_ns) / PARTS_IN_RUN_SO_FAR);
    return max64(max64(SHORTEST_PART_NS, (now_ns - picture->ranks_met_ns) / PARTS_SINCE_RANKS_MET),
                 picture->walker.walks.paid_off_ns - now_ns - ALLOWANCE_CREDIT_NS * 3 / 4);
}

/* Gives the moment of the next look, and the time that it stands for. */
static int64_t plan(struct looker *looker, int64_t *weight_ns)
{
    const struct letter *letter = &looker->letter;
    int64_t now_ns = clock_now_ns();
    int64_t wanted_ns = choose_part(looker, now_ns);
    int64_t parts = (letter->interval_ns + wanted_ns - 1) / wanted_ns;
    int64_t part_ns = max64(SHORTEST_PART_NS, letter->interval_ns / parts);
    int64_t from_ns = looker->part_end_ns ? looker->part_end_ns : letter->now_ns;
    int64_t earliest_ns =
        max64(from_ns, max64(looker->paid_off_ns - CREDIT_NS, now_ns) - part_ns / 2);

    /* Parts are laid from the latest sample, which may have come a little late. */
    int64_t start_ns =
        letter->now_ns + max64(0, earliest_ns - letter->now_ns + part_ns / 2) / part_ns * part_ns;
    looker->part_end_ns = start_ns + part_ns;
    *weight_ns = clamp64(looker->part_end_ns - from_ns, part_ns / 2, part_ns + LONGEST_REST_NS);
    return start_ns + picture_random(&looker->picture, part_ns);
}

/* A program that samples by hand may take no sample for hours. */
static bool is_wanted(const struct looker *looker)
{
    const struct letter *letter = &looker->letter;

    return !looker->must_stop && !looker->errand.is_cancelled && !letter->is_last &&
           clock_now_ns() - letter->now_ns < PATIENT_INTERVALS * letter->interval_ns + NS_PER_S;
}

static void take_letter(struct looker *looker, struct letter *letter)
{
    picture_take_letter(&looker->picture, letter);
    looker->picture.reports.has_lost |= letter->threads.failed;
    buffer_reset(&letter->threads);
}

/* Not among ranks, whose comparison is as sure as their looks are many. */
static int64_t may_doze_until_ns(struct looker *looker, int64_t now_ns)
{
    if (looker->letter.ranks.len || looker->letter.is_last)
        return 0;
    looker->picture.now_ns = now_ns;
    take_letter(looker, &looker->letter);
    return min64(picture_still_until_ns(&looker->picture), now_ns + LONGEST_DOZE_NS);
}

static void doze(struct looker *looker)
{
    int64_t now_ns = clock_now_ns();
    int64_t until_ns = may_doze_until_ns(looker, now_ns);

    if (until_ns <= now_ns + looker->letter.interval_ns)
        return;
    looker->is_dozing = true;
    while (looker->is_dozing && !looker->must_stop &&
           condition_wait_until(&looker->changed, &looker->mutex, until_ns))
        continue;
    looker->is_dozing = false;
    if (looker->part_end_ns < clock_now_ns())
        looker->part_end_ns = 0;
}

static void keep_looking(struct errand *errand)
{
    struct looker *looker = (struct looker *)errand;
    struct picture *picture = &looker->picture;
    int64_t weight_ns;

    pthread_mutex_lock(&looker->mutex);
    looker->part_end_ns = 0;
    while (is_wanted(looker)) {
        int64_t due_ns = plan(looker, &weight_ns);
        while (!looker->must_stop && condition_wait_until(&looker->changed, &looker->mutex, due_ns))
            continue;
        if (!is_wanted(looker))
            break;
        move_letter(&looker->taken, &looker->letter);
        pthread_mutex_unlock(&looker->mutex);

        looker->began_ns = picture->now_ns = clock_now_ns();
        take_letter(looker, &looker->taken);
        look(picture, &looker->taken.ranks, weight_ns);
        looker->began_ns = 0;
        int64_t cost_ns = own_cpu_ns() - looker->cpu_ns;
        looker->cpu_ns += cost_ns;
        looker->paid_off_ns = max64(looker->paid_off_ns, picture->now_ns) +
                              min64(cost_ns * MOST_OF_CORE, LONGEST_REST_NS);

        pthread_mutex_lock(&looker->mutex);
        move_reports(&looker->reports, &picture->reports);
        looker->reports.cost_ns += cost_ns;
        looker->reports.has_lost |= picture->reports.has_lost;
        doze(looker);
    }
    looker->is_looping = false;
    pthread_mutex_unlock(&looker->mutex);
}

static void release(struct errand *errand)
{
    struct looker *looker = (struct looker *)errand;

    picture_free(&looker->picture);
    letter_free(&looker->letter);
    letter_free(&looker->taken);
    reports_free(&looker->reports);
    pthread_mutex_destroy(&looker->mutex);
    pthread_cond_destroy(&looker->changed);
}

struct looker *looker_open(struct tick *tick, int descriptors)
{
    struct looker *looker = errand_open(tick, sizeof *looker, keep_looking, release);

    if (!looker)
        return NULL;
    proc_files_lend(&tick->files, &looker->errand.files, descriptors);
    looker->picture.errand = &looker->errand;
    looker->picture.files = &looker->errand.files;
    looker->picture.takes_stacks = tick->store->run.has_stacks;
    looker->picture.own_pid = tick->files.own_pid;
    looker->picture.random = (uint64_t)clock_now_ns();
    pthread_mutex_init(&looker->mutex, NULL);
    condition_init(&looker->changed);
    return looker;
}

bool looker_exchange(struct looker *looker, const struct tick *tick, struct letter *letter,
                     struct reports *reports)
{
    struct reports spent = *reports;

    buffer_reset(&spent.items);
    buffer_reset(&spent.texts);
    spent = (struct reports){spent.items, spent.texts};
    pthread_mutex_lock(&looker->mutex);
    move_letter(&looker->letter, letter);
    if (looker->is_dozing && may_doze_until_ns(looker, letter->now_ns) <= letter->now_ns) {
        looker->is_dozing = false;
        pthread_cond_broadcast(&looker->changed);
    } else if (looker->is_dozing) {
        looker->picture.last_look_ns = letter->now_ns; /* which dates the waits that follow */
    }
    *reports = looker->reports;
    looker->reports = spent;
    bool must_start = !looker->is_looping && !letter->is_last;
    looker->is_looping |= must_start;
    pthread_mutex_unlock(&looker->mutex);
    return !must_start || errand_run(tick, &looker->errand, false);
}

bool looker_abandon_if_blocked(struct looker *looker, struct tick *tick)
{
    int64_t began_ns = looker->began_ns;
    bool is_asleep = began_ns && clock_now_ns() - began_ns > BLOCKED_AFTER_NS &&
                     errand_is_blocked(&looker->errand);
    bool is_blocked = is_asleep && looker->suspected_ns == began_ns;

    looker->suspected_ns = is_asleep ? began_ns : 0;
    if (is_blocked)
        reader_adopt(tick, &looker->errand);
    return is_blocked;
}

void looker_close(struct looker *looker, struct tick *tick)
{
    if (!looker)
        return;
    pthread_mutex_lock(&looker->mutex);
    looker->must_stop = true;
    pthread_cond_broadcast(&looker->changed);
    pthread_mutex_unlock(&looker->mutex);
    errand_close(tick, &looker->errand);
}

void letter_free(struct letter *letter)
{
    buffer_free(&letter->threads);
    buffer_free(&letter->avoided);
    buffer_free(&letter->ranks);
}
