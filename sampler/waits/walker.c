/* Takes a thread's stack: its Python frames, and inside them the native ones.
 *
 * A stack goes by its hash, and its frames are reported only the first time. The native frames of a
 * running thread need a sample from perf, so a look asks for a few, and collects them together. A
 * thread that is not asked keeps the ones that it had, which is as fair a sample as a new one. */
#include <errno.h>
#include <sys/uio.h>

#include "base/text.h"
#include "sampler/waits/picture.h"

#define SAMPLE_PATIENCE_NS (2 * NS_PER_MS)
#define SETTLING_NS (500 * NS_PER_US)
#define FIRST_RETRY_NS (20 * NS_PER_MS)
#define LAST_RETRY_NS (30 * NS_PER_S)
#define NEW_RANKS_NS \
    (10 * NS_PER_S)              /* which get twice the walks, so that a short job can be judged */
#define CHARGED_MAX_NS NS_PER_MS /* the rest of a walk is symbols, which are loaded once */

enum { DEFINED_MAX = 1 << 16, WALKS_PART_OF_CORE = 100, CATCH_UP_MAX = 32, RECALLS_PER_WALK = 8 };

static void add_frame(struct buffer *draft, const struct walk_frame *frame, unsigned flags)
{
    const char *texts[] = {frame->name, frame->file, frame->library};
    struct frame_head head = {frame->line, (int)flags, frame->first_line};

    buffer_add(draft, &head, sizeof head);
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        buffer_add(draft, texts[i] ? texts[i] : "", texts[i] ? strlen(texts[i]) + 1 : 1);
}

static void add_note(struct buffer *draft, const char *name)
{
    add_frame(draft, &(struct walk_frame){name}, FRAME_IS_NOTE);
}

static int64_t hash_of(const struct buffer *draft)
{
    uint64_t hash = draft->len, word;

    for (size_t at = 0; at < draft->len; at += sizeof word) {
        word = 0;
        memcpy(&word, draft->data + at, (size_t)min64(sizeof word, (int64_t)(draft->len - at)));
        hash = (hash ^ word) * UINT64_C(0x9E3779B97F4A7C15);
        hash ^= hash >> 32;
    }
    return draft->failed ? 0 : (int64_t)hash;
}

static int64_t define(struct picture *picture, const struct buffer *draft)
{
    struct intmap *defined = &picture->walker.defined;
    int64_t hash = hash_of(draft);

    if (!hash || intmap_get(defined, hash))
        return hash;
    if (defined->count == DEFINED_MAX) {
        intmap_free(defined);
        report_add(picture, (struct report){REPORT_FORGET}, NULL);
    }
    if (intmap_put(defined, hash, defined))
        report_stack(picture, hash, buffer_span(draft));
    return hash;
}

static void count_walk(struct picture *picture, int status)
{
    picture->reports.walks += status == 0 || status == -EAGAIN;
    picture->reports.dropped_walks += status == -EAGAIN;
}

static struct python *python_of(struct picture *picture, struct seen_process *process)
{
    char version[PYTHON_VERSION_MAX] = "";

    if (process->python || process->python_retry_ns > picture->now_ns)
        return process->python;
    picture->errand->pid = process->pid;
    /* A build's processes are mostly gone before the next sample. Any other is read again then. */
    if (!process->is_known && !python_is_program(picture->files, process->pid))
        return NULL;
    int status = python_open(&picture->walker.pythons, picture->files, process->pid,
                             &process->python, version);
    process->python_gap_ns = clamp64(2 * process->python_gap_ns, FIRST_RETRY_NS, LAST_RETRY_NS);
    process->python_retry_ns =
        status == -ENOTSUP ? INT64_MAX : picture->now_ns + process->python_gap_ns;
    if (status == -ENOTSUP)
        report_add(picture, (struct report){REPORT_UNKNOWN_PYTHON}, version);
    return process->python = status ? NULL : process->python;
}

void walker_forget(struct seen_process *process)
{
    python_close(process->python);
    native_close(process->native);
    process->python = NULL;
    process->native = NULL;
    process->python_retry_ns = process->python_gap_ns = 0;
}

/* From Python 3.12 a comprehension has no frame. This makes the earlier versions alike. */
static void inline_comprehensions(struct walk *walk)
{
    size_t kept = 0;

    for (struct walk_frame *frame = walk->frames; frame < walk->frames + walk->count; frame++) {
        if (frame + 1 < walk->frames + walk->count && frame->name && *frame->name == '<' &&
            strstr(frame->name, "comp>"))
            frame[1].line = frame->line;
        else
            walk->frames[kept++] = *frame;
    }
    walk->count = kept;
}

/* Fills the draft, outermost first. False if the walk was dropped. */
static bool draft_python(struct picture *picture, struct seen_thread *thread, struct buffer *draft)
{
    struct python *python = python_of(picture, thread->process);
    struct walk *walk = &picture->walker.walk;
    bool is_collecting = false;
    int status = python ? python_walk(python, thread->tid, walk, &is_collecting) : -ENOENT;

    buffer_reset(draft);
    count_walk(picture, status);
    if (status == -EAGAIN && !thread->process->is_known) /* nobody would tell us of its exec */
        walker_forget(thread->process);
    if (status || walk->count == 0) {
        thread->python_place = status == -EAGAIN ? thread->python_place : PLACE_ANYWHERE;
        return status != -EAGAIN;
    }
    inline_comprehensions(walk);
    thread->python_place = place_of_python(walk);
    if (walk->is_cut)
        add_note(draft, FRAME_CUT);
    /* A program from -c is called <string>. Within a file or an import, that is generated code. */
    bool is_within_file = walk->count > 1 && frame_starts_worker(&walk->frames[walk->count - 2]);
    for (size_t i = walk->count; i-- > 0;) {
        const struct walk_frame *frame = &walk->frames[i];
        bool is_string = text_compare(frame->file, "<string>") == 0;
        bool is_users = frame_is_users(frame) && !(is_string && is_within_file);
        is_within_file |= (is_users && !is_string) || frame_is_import(frame);
        if (!frame_is_import(frame))
            add_frame(draft, frame, FRAME_IS_PYTHON | (is_users ? FRAME_IS_USERS : 0));
        else if (i + 1 == walk->count || !frame_is_import(frame + 1))
            add_note(draft, FRAME_IMPORT);
    }
    if (is_collecting)
        add_note(draft, FRAME_COLLECTOR);
    return true;
}

/* Of a Python thread, only what its innermost Python frame has called, less the interpreter. */
static void finish_with_native(struct picture *picture, struct seen_thread *thread,
                               struct buffer *draft)
{
    struct walk *walk = &picture->walker.walk;
    bool is_python = draft->len;
    const char *interpreter = NULL;
    size_t depth = 0;

    for (size_t i = 0; is_python && !interpreter && i < walk->count; i++) {
        if (frame_runs_python(&walk->frames[i])) {
            interpreter = walk->frames[i].library;
            walk->count = i;
        }
    }
    thread->place = place_of_native(walk, thread_is_running(thread),
                                    is_python || thread == thread->process->main, &depth);
    thread->spin_hash = 0;
    if (walk->is_cut && !is_python)
        add_note(draft, FRAME_CUT);
    /* Where it is within a spin changes from look to look, and would only set alike ranks apart. */
    for (size_t i = walk->count; i-- > 0 && !thread->spin_hash;) {
        const struct walk_frame *frame = &walk->frames[i];
        if (thread->place != PLACE_ANYWHERE && i == depth)
            thread->spin_hash =
                (hash_of(draft) ^ intmap_text_key(frame->name ? frame->name : "")) | 1;
        if (!is_python ||
            !(frame_is_of_interpreter(frame) || text_compare(frame->library, interpreter) == 0))
            add_frame(draft, frame, frame->library && frame_is_users(frame) ? FRAME_IS_USERS : 0);
    }
    thread->stack = define(picture, draft);
}

static void take_again(struct seen_thread *thread, const struct last_run *run)
{
    thread->stack = run->stack;
    thread->place = run->place;
    thread->spin_hash = run->spin_hash;
}

static void finish_without_native(struct picture *picture, struct seen_thread *thread,
                                  const struct buffer *draft)
{
    const struct last_run *run = thread->last_run.python_hash == thread->python_hash
                                     ? &thread->last_run
                                     : &thread->last_as[true];

    if (thread_is_running(thread) && run->python_hash == thread->python_hash && run->stack)
        take_again(thread, run);
    else
        take_again(thread, &(struct last_run){define(picture, draft)});
}

static struct native *native_of(struct picture *picture, struct seen_process *process)
{
    struct walker *walker = &picture->walker;

    /* Only a seccomp filter refuses to read nothing. */
    if (!walker->has_opened && process_vm_readv(process->pid, NULL, 0, NULL, 0, 0) < 0)
        report_add(picture, (struct report){REPORT_NO_MEMORY_READS}, NULL);
    if (!walker->has_opened && natives_open(&walker->natives))
        report_add(picture, (struct report){REPORT_NO_LIBDW}, NULL);
    if (!walker->has_opened && walker->natives)
        natives_choose_lines(walker->natives, library_is_users);
    walker->has_opened = true;
    if (!process->native && walker->natives)
        process->native = native_open(walker->natives, picture->files, process->pid);
    picture->errand->pid = process->pid;
    return process->native;
}

static void charge(struct picture *picture, int64_t before_ns)
{
    struct allowance *walks = &picture->walker.walks;
    bool are_ranks_new =
        picture->ranks_met_ns && picture->now_ns - picture->ranks_met_ns < NEW_RANKS_NS;

    walks->paid_off_ns = max64(walks->paid_off_ns, picture->now_ns) +
                         min64(own_cpu_ns() - before_ns, CHARGED_MAX_NS) * WALKS_PART_OF_CORE /
                             (are_ranks_new ? 2 : 1);
}

/* A loop goes back to the same few waits. Its registers tell them apart, along with Python's
 * frames, or in a rank's library's own thread. An extension may still have two alike, so outside
 * ranks a random few are walked anyway, and so is one that the thread stays in. */
static bool recall_sleep(struct picture *picture, struct seen_thread *thread)
{
    bool may_stay = !thread->has_run || thread->news_ns < picture->tick_ns;

    if (thread->process->meets_ranks
            ? !thread->python_hash && thread == thread->process->main
            : !thread->python_hash || may_stay || !picture_random(picture, RECALLS_PER_WALK))
        return false;
    for (size_t i = 0; i < COUNT_OF(thread->last_sleeps); i++) {
        if (intmap_get(&picture->walker.defined, thread->last_sleeps[i].walk.stack) &&
            thread->last_sleeps[i].signature == thread->call_signature) {
            take_again(thread, &thread->last_sleeps[i].walk);
            thread->is_owed_walk = !thread->process->meets_ranks;
            return true;
        }
    }
    return false;
}

static struct last_run walk_of(const struct seen_thread *thread)
{
    return (struct last_run){thread->stack, thread->python_hash, thread->spin_hash, thread->place};
}

static void take_asleep(struct picture *picture, struct seen_thread *thread,
                        const struct call *call, bool is_same_wait)
{
    struct walker *walker = &picture->walker;
    /* A thread's first stack is worth its price, since it may keep it for good. */
    bool can_walk =
        allowance_is_left(picture, walker->walks) || (thread->is_known && !thread->stack);
    struct native *native = can_walk ? native_of(picture, thread->process) : NULL;
    int64_t before_ns = native ? own_cpu_ns() : 0;
    int status =
        native ? native_walk_asleep(native, thread->tid, call->stack, call->code, &walker->walk)
               : -ENOSYS;

    status = status == 0 && !thread_has_stayed(picture, thread, call) ? -EAGAIN : status;
    count_walk(picture, status);
    if (status == 0) {
        finish_with_native(picture, thread, &walker->draft);
        thread->last_sleeps[thread->place == PLACE_COLLECTIVE] =
            (struct last_sleep){thread->call_signature, walk_of(thread)};
    } else if (!is_same_wait || !thread->stack) {
        finish_without_native(picture, thread, &walker->draft);
    }
    if (native)
        charge(picture, before_ns);
    list_discard(&walker->unwalked, &thread->unwalked_link);
    if (!can_walk)
        list_append(&walker->unwalked, &thread->unwalked_link);
}

void walker_catch_up(struct picture *picture)
{
    struct walker *walker = &picture->walker;

    for (int i = 0;
         i < CATCH_UP_MAX && walker->unwalked.first && allowance_is_left(picture, walker->walks);
         i++) {
        struct seen_thread *thread =
            LIST_ITEM(walker->unwalked.first, struct seen_thread, unwalked_link);
        list_remove(&walker->unwalked, &thread->unwalked_link);
        thread->is_owed_walk = true;
        thread->rest_until_ns = 0;
        picture_heat(picture, thread);
    }
}

/* A look or a sample holds up one thread, and its peers spin until that has caught up. So they are
 * sampled later, and apart. Not in Python, whose own frames were read just now: see check_ranks. */
static int64_t choose_delay(struct walker *walker, const struct seen_thread *thread)
{
    if (!thread->process->has_spun || thread->process->python)
        return 0;
    return walker->last_delay_ns += SETTLING_NS;
}

/* Where more run than a look can ask for, they take turns. */
static bool arm(struct picture *picture, struct seen_thread *thread)
{
    struct walker *walker = &picture->walker;
    int64_t turn_looks = (walker->last_running + NATIVE_ARMED_MAX - 1) / NATIVE_ARMED_MAX;

    walker->running++;
    if (walker->is_perf_refused || walker->armed_count == NATIVE_ARMED_MAX ||
        !allowance_is_left(picture, walker->walks) ||
        (thread->armed_look && picture->look - thread->armed_look < max64(1, turn_looks)))
        return false;
    struct native *native = native_of(picture, thread->process);
    int64_t before_ns = own_cpu_ns();
    int status = native ? native_arm(native, thread->tid, choose_delay(walker, thread)) : -ENOMEM;
    charge(picture, before_ns);
    /* One that is exiting is refused too. */
    walker->refusals =
        status == -EACCES || status == -EPERM || status == -ENOSYS ? walker->refusals + 1 : 0;
    if (walker->refusals == 3) {
        walker->is_perf_refused = true;
        report_add(picture, (struct report){REPORT_NO_PERF}, NULL);
    }
    if (status)
        return false;
    struct armed *armed = &walker->armed[walker->armed_count++];
    struct buffer spare = armed->draft;
    *armed = (struct armed){thread, walker->draft};
    walker->draft = spare;
    thread->armed_look = picture->look;
    thread->is_armed = true;
    return true;
}

void walker_take(struct picture *picture, struct seen_thread *thread, const struct call *call)
{
    struct walker *walker = &picture->walker;
    bool is_whole = draft_python(picture, thread, &walker->draft);
    bool is_owed = thread->is_owed_walk;

    thread->is_owed_walk = false;
    /* Python's own stack is not the machine's, so the registers don't tell its calls apart. */
    thread->python_hash = is_whole ? hash_of(&walker->draft) : thread->python_hash;
    thread->wait.signature ^= thread->python_hash;
    bool is_same_wait = thread->wait.signature == thread->call_signature;
    thread->call_signature = thread->wait.signature;
    if (!is_whole) {
        if (!is_same_wait) {
            thread->stack = thread->spin_hash = 0;
            thread->place = PLACE_ANYWHERE;
        }
    } else if (thread_is_running(thread)) {
        if (!arm(picture, thread))
            finish_without_native(picture, thread, &walker->draft);
    } else if ((thread->has_run || !is_same_wait || !thread->stack || is_owed) &&
               !recall_sleep(picture, thread)) {
        take_asleep(picture, thread, call, is_same_wait);
    }
}

/* Gives the time by which the samples should have come. To wake for the first would take a core
 * again, before the others have. */
static int64_t await_delayed(struct walker *walker)
{
    if (walker->last_delay_ns) {
        struct timespec pause = clock_timespec(walker->last_delay_ns + SETTLING_NS / 2);
        nanosleep(&pause, NULL);
        walker->last_delay_ns = 0;
    }
    return clock_now_ns() + SAMPLE_PATIENCE_NS;
}

static int walk_running(struct picture *picture, const struct seen_thread *thread,
                        int64_t deadline_ns)
{
    struct native *native = native_of(picture, thread->process);
    int status = native
                     ? native_walk_running(native, thread->tid, deadline_ns, &picture->walker.walk)
                     : -ESRCH;

    count_walk(picture, status);
    return status;
}

/* Python's frames were read before the sample, and the thread may have entered a collective since.
 */
static bool has_moved_on(struct picture *picture, struct seen_thread *thread)
{
    struct buffer *draft = &picture->walker.draft;

    return thread->place == PLACE_COLLECTIVE && thread->python_hash &&
           thread->python_hash != thread->last_as[true].python_hash &&
           !(draft_python(picture, thread, draft) && hash_of(draft) == thread->python_hash);
}

static void take_sample(struct picture *picture, struct armed *armed, int64_t deadline_ns)
{
    struct seen_thread *thread = armed->thread;
    int64_t before_ns = own_cpu_ns();
    int status = walk_running(picture, thread, deadline_ns);

    /* No sample comes while it is queued, or in the kernel. Only the first leaves it where it was;
     * a spin also goes in and out of the kernel. */
    if (status && thread->last_run.place == PLACE_ANYWHERE &&
        thread_queued_share(picture, thread) < WHOLE_SHARE / 4)
        thread->last_run.stack = 0;
    size_t python_len = armed->draft.len;
    if (status == 0)
        finish_with_native(picture, thread, &armed->draft);
    if (status || has_moved_on(picture, thread)) {
        armed->draft.len = python_len;
        finish_without_native(picture, thread, &armed->draft);
    }
    thread->last_run = walk_of(thread);
    thread->last_as[thread->place == PLACE_COLLECTIVE] = thread->last_run;
    charge(picture, before_ns);
}

/* Python's ranks, too, may have spun only because we held one up. A later sample says whether each
 * is in a collective. It has no Python frames to match, so the last stack of that sort stands in.
 */
static void check_ranks(struct picture *picture)
{
    struct walker *walker = &picture->walker;
    struct seen_thread *ranks[NATIVE_ARMED_MAX];
    size_t count = 0, armed = 0;

    for (size_t i = 0; i < walker->armed_count; i++)
        if (walker->armed[i].thread->python_hash && walker->armed[i].thread->last_as[true].stack)
            ranks[count++] = walker->armed[i].thread;
    if (count == 0 || walker->armed_count == 1)
        return;
    int64_t before_ns = own_cpu_ns();
    for (size_t i = 0; i < count; i++) {
        struct native *native = native_of(picture, ranks[i]->process);
        if (native && native_arm(native, ranks[i]->tid, walker->last_delay_ns += SETTLING_NS) == 0)
            ranks[armed++] = ranks[i];
    }
    int64_t deadline_ns = await_delayed(walker);
    for (size_t i = 0, depth; i < armed; i++) {
        if (walk_running(picture, ranks[i], deadline_ns))
            continue;
        const struct last_run *run =
            &ranks[i]
                 ->last_as[place_of_native(&walker->walk, true, true, &depth) == PLACE_COLLECTIVE];
        if (intmap_get(&walker->defined, run->stack))
            take_again(ranks[i], run);
    }
    charge(picture, before_ns);
}

void walker_collect(struct picture *picture)
{
    struct walker *walker = &picture->walker;
    int64_t deadline_ns = await_delayed(walker);

    for (size_t i = 0; i < walker->armed_count; i++)
        take_sample(picture, &walker->armed[i], deadline_ns);
    check_ranks(picture);
    for (size_t i = 0; i < walker->armed_count; i++) {
        walker->armed[i].thread->is_armed = false;
        thread_finish_inspecting(picture, walker->armed[i].thread);
    }
    walker->armed_count = 0;
}

void walker_free(struct walker *walker)
{
    pythons_free(&walker->pythons);
    natives_close(walker->natives);
    intmap_free(&walker->defined);
    buffer_free(&walker->draft);
    for (size_t i = 0; i < NATIVE_ARMED_MAX; i++)
        buffer_free(&walker->armed[i].draft);
}
