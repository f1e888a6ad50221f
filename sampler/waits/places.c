/* The frames that we recognise, and which code is the user's own. */
#include "base/files.h"
#include "base/text.h"
#include "sampler/waits/picture.h"

enum { AWAKE = 1, ASLEEP = 2, AT_TOP = 4, FOR_CALLER = 8, ON_TIMER = 16 };

/* The first row that fits any frame of a stack says where its thread is. A text is a prefix, of a
 * function's name or of a library's file name. AT_TOP fits only the innermost frame outside libc.
 * FOR_CALLER leaves out the library's own threads: it needs Python frames, or a main thread.
 * ON_TIMER fits only a thread that is in nanosleep. */
static const struct recognised {
    const char *name, *library;
    unsigned when;
    enum place place;
} native_frames[] = {
    {"MPI_File", NULL, AWAKE | ASLEEP, PLACE_ANYWHERE},
    {"PMPI_File", NULL, AWAKE | ASLEEP, PLACE_ANYWHERE},
    {"MPI_Init", NULL, AWAKE, PLACE_ANYWHERE},
    {"PMPI_Init", NULL, AWAKE, PLACE_ANYWHERE},
    {"MPI_Wtime", NULL, AWAKE, PLACE_ANYWHERE},
    {"PMPI_Wtime", NULL, AWAKE, PLACE_ANYWHERE},
    {"MPI_", NULL, AWAKE | ASLEEP, PLACE_COLLECTIVE},
    {"PMPI_", NULL, AWAKE | ASLEEP, PLACE_COLLECTIVE},
    {NULL, "libmpi", AWAKE | ASLEEP | FOR_CALLER, PLACE_COLLECTIVE},
    {NULL, "libucp.", AWAKE | FOR_CALLER, PLACE_COLLECTIVE},
    {"nccl", NULL, AWAKE | ASLEEP | FOR_CALLER, PLACE_COLLECTIVE},
    {"c10d::ProcessGroupNCCL::WorkNCCL::", NULL, AWAKE | ASLEEP | FOR_CALLER, PLACE_COLLECTIVE},
    {"c10d::Reducer::", NULL, ASLEEP, PLACE_COLLECTIVE},
    {"c10d::", NULL, ASLEEP | FOR_CALLER, PLACE_COLLECTIVE},
    {"gloo::transport::tcp::UnboundBuffer::wait", NULL, AWAKE | ASLEEP, PLACE_COLLECTIVE},
    {"gloo::transport::tcp::Buffer::wait", NULL, AWAKE | ASLEEP, PLACE_COLLECTIVE},
    {"gloo::", NULL, ASLEEP | FOR_CALLER, PLACE_COLLECTIVE},
    /* This thread watches its sockets all the time, whatever the rank waits for. */
    {"gloo::transport::tcp::Loop::run", NULL, ASLEEP, PLACE_IDLE},

    {"cudaDeviceSynchronize", NULL, AWAKE | ASLEEP, PLACE_DEVICE},
    {"cudaStreamSynchronize", NULL, AWAKE | ASLEEP, PLACE_DEVICE},
    {"cudaEventSynchronize", NULL, AWAKE | ASLEEP, PLACE_DEVICE},
    {"cudaMemcpy", NULL, AWAKE | ASLEEP, PLACE_DEVICE},
    {"cuCtxSynchronize", NULL, AWAKE | ASLEEP, PLACE_DEVICE},
    {"cuStreamSynchronize", NULL, AWAKE | ASLEEP, PLACE_DEVICE},
    {"cuEventSynchronize", NULL, AWAKE | ASLEEP, PLACE_DEVICE},
    {"cuMemcpy", NULL, AWAKE | ASLEEP, PLACE_DEVICE},

    {NULL, "libgomp", AWAKE | AT_TOP, PLACE_BARRIER},
    {NULL, "libomp.", AWAKE | AT_TOP, PLACE_BARRIER},
    {NULL, "libiomp", AWAKE | AT_TOP, PLACE_BARRIER},
    {"exec_blas_async_wait", NULL, AWAKE | AT_TOP, PLACE_BARRIER},
    {"blas_thread_server", NULL, AWAKE | AT_TOP, PLACE_BARRIER},

    /* Java waits for `synchronized` with a timeout, which would pass for a sleep. */
    {"ObjectMonitor::enter", NULL, ASLEEP, PLACE_LOCK},
    {"ObjectMonitor::EnterI", NULL, ASLEEP, PLACE_LOCK},
    /* PostgreSQL waits for a row or a table as it does for its client, in epoll. */
    {"ProcSleep", NULL, ASLEEP, PLACE_LOCK},
    {"LWLockAcquire", NULL, ASLEEP, PLACE_LOCK},
    /* SQLite sleeps only to try a locked database again. */
    {NULL, "libsqlite3", ASLEEP | ON_TIMER, PLACE_LOCK},
};

/* Where Python's standard library waits for work: a function, and the end of its file's path. */
static const struct {
    const char *name, *file;
} idle_frames[] = {
    {"_worker", "/concurrent/futures/thread.py"}, {"get", "/queue.py"},
    {"_feed", "/multiprocessing/queues.py"},      {"_handle_tasks", "/multiprocessing/pool.py"},
    {"worker", "/multiprocessing/pool.py"},
};

/* PyTorch sleeps here only for other ranks, and while they gather it does so on a timer. */
static const char *const meeting_files[] = {"/distributed/distributed_c10d.py",
                                            "/distributed/rendezvous.py", NULL};

/* Its queues, conditions and joins are made of locks too. */
static const char *const coordinating_files[] = {"/threading.py", "/queue.py", "/multiprocessing/",
                                                 "/concurrent/futures/", NULL};

static bool has_any(const char *text, const char *const *parts)
{
    while (text && *parts && !strstr(text, *parts))
        parts++;
    return text && *parts;
}

static bool starts_with(const char *text, const char *prefix)
{
    return text && strncmp(text, prefix, strlen(prefix)) == 0;
}

static bool ends_with(const char *text, const char *end)
{
    return text && strlen(text) >= strlen(end) &&
           strcmp(text + strlen(text) - strlen(end), end) == 0;
}

static const char *library_of(const struct walk_frame *frame)
{
    return frame->library ? frame->library + files_folder_len(frame->library) : NULL;
}

static bool is_in_libc(const struct walk_frame *frame)
{
    return starts_with(library_of(frame), "libc.") || starts_with(library_of(frame), "libc-") ||
           starts_with(library_of(frame), "[vdso") || starts_with(library_of(frame), "libpthread");
}

enum place place_of_native(const struct walk *walk, bool is_awake, bool has_caller, size_t *depth)
{
    bool is_on_timer = walk->count && ends_with(walk->frames->name, "nanosleep");
    size_t top = 0;

    while (top < walk->count && is_in_libc(&walk->frames[top]))
        top++;
    for (const struct recognised *row = native_frames;
         row < native_frames + COUNT_OF(native_frames); row++) {
        if (!(row->when & (is_awake ? AWAKE : ASLEEP)) || (row->when & FOR_CALLER && !has_caller) ||
            (row->when & ON_TIMER && !is_on_timer))
            continue;
        for (*depth = row->when & AT_TOP ? (size_t)min64((int64_t)top + 1, (int64_t)walk->count)
                                         : walk->count;
             (*depth)-- > top;)
            if (row->name ? starts_with(walk->frames[*depth].name, row->name)
                          : starts_with(library_of(&walk->frames[*depth]), row->library))
                return row->place;
    }
    return PLACE_ANYWHERE;
}

/* PLACE_LOCK says only that a wait on a semaphore there would be for the program's own lock. */
enum place place_of_python(const struct walk *walk)
{
    const struct walk_frame *frame = walk->frames;

    if (has_any(frame->file, meeting_files))
        return PLACE_COLLECTIVE;
    if (walk->count > 1 && ends_with(frame->file, "/threading.py"))
        frame++;
    for (size_t i = 0; frame->name && i < COUNT_OF(idle_frames); i++)
        if (strcmp(frame->name, idle_frames[i].name) == 0 &&
            ends_with(frame->file, idle_frames[i].file))
            return PLACE_IDLE;
    frame = walk->frames + (walk->count > 1 && ends_with(walk->frames->file, "/synchronize.py") &&
                            text_compare(walk->frames->name, "__enter__") == 0);
    return has_any(frame->file, coordinating_files) ? PLACE_ANYWHERE : PLACE_LOCK;
}

static void explain_python_lock(struct picture *picture, struct seen_thread *thread)
{
    struct python *python = thread->process->python;
    struct wait *wait = &thread->wait;
    int tid = 0;

    if (python_gil(python, wait->futex, &tid)) {
        wait->state = WAIT_GIL;
        wait->rank = RANK_NONE;
        wait->is_contended = false;
    } else if ((tid = python_joined_tid(python, thread->tid))) {
        wait->state = WAIT_THREAD;
        wait->rank = RANK_NONE;
    } else if (thread->python_place == PLACE_IDLE && !wait->is_timed &&
               (thread != thread->process->main || wait->is_open)) {
        wait->state = WAIT_IDLE;
        wait->rank = RANK_NONE;
    } else if (thread->python_place == PLACE_LOCK) {
        wait->is_contended |= wait->is_semaphore;
    }
    const struct seen_thread *other =
        tid == thread->tid ? NULL : picture_find_thread(picture, thread->process, tid);
    if (other && !other->is_gone) {
        wait->tid = tid;
        wait->reach = 0;
    }
}

void place_explain(struct picture *picture, struct seen_thread *thread)
{
    static const struct wait waits[] = {
        [PLACE_COLLECTIVE] = {WAIT_COLLECTIVE, RANK_PEERS},
        [PLACE_DEVICE] = {WAIT_DEVICE, RANK_PEERS},
        [PLACE_BARRIER] = {WAIT_THREAD, RANK_IDLE, REACH_SIBLINGS},
        [PLACE_LOCK] = {WAIT_LOCK, RANK_BLOCKED, REACH_SIBLINGS, .is_contended = true},
        [PLACE_IDLE] = {WAIT_IDLE, RANK_NONE},
    };
    struct wait *wait = &thread->wait;
    bool is_awake = wait->is_awake, retries = is_awake || wait->is_timed;

    if (wait->futex && thread->python_hash && thread->process->python)
        explain_python_lock(picture, thread);
    if (thread->place == PLACE_ANYWHERE && !is_awake && thread->python_place == PLACE_COLLECTIVE) {
        thread->place = PLACE_COLLECTIVE;
        thread->spin_hash = thread->python_hash;
    }
    if (thread->place == PLACE_ANYWHERE || wait->state == WAIT_GIL ||
        (!is_awake && wait->rank >= RANK_STOPPED))
        return;
    thread->process->has_spun |= is_awake;
    thread->process->meets_ranks |= thread->place == PLACE_COLLECTIVE;
    wait_clear(wait);
    *wait = waits[thread->place];
    wait->signature = thread->spin_hash;
    wait->is_awake = is_awake;
    wait->is_open = true;
    thread->has_run &= !retries; /* a spin is no progress */
}

bool frame_is_import(const struct walk_frame *frame)
{
    return starts_with(frame->file, "<frozen importlib._bootstrap") ||
           starts_with(frame->file, "<frozen zipimport");
}

bool frame_runs_python(const struct walk_frame *frame)
{
    return starts_with(frame->name, "_PyEval_EvalFrame");
}

bool frame_is_of_interpreter(const struct walk_frame *frame)
{
    return starts_with(library_of(frame), "libpython3") ||
           starts_with(library_of(frame), "python3");
}

bool frame_starts_worker(const struct walk_frame *frame)
{
    static const char *const starters[] = {"/multiprocessing/spawn.py",
                                           "/multiprocessing/forkserver.py",
                                           "/multiprocessing/resource_tracker.py", NULL};

    return has_any(frame->file, starters);
}

bool library_is_users(const char *path)
{
    static const char *const installed[] = {"/lib/", "/lib64/", "/libexec/", "/site-packages/",
                                            NULL};

    return starts_with(path, "/") && !has_any(path, installed) && !starts_with(path, "/usr/bin/") &&
           !starts_with(path, "/usr/sbin/") &&
           !starts_with(path + files_folder_len(path), "libmssample") &&
           !frame_is_of_interpreter(&(struct walk_frame){.library = path});
}

/* Libraries make code at run time, and call it <something>. So do -c, a pipe and a notebook. */
static bool python_file_is_users(const char *file)
{
    static const char *const libraries[] = {"/site-packages/", "/dist-packages/", "/lib/python3",
                                            "/lib64/python3", NULL};
    static const char *const typed[] = {"<string>", "<stdin>", "<ipython-input", "<python-input",
                                        NULL};

    return file && (*file == '<' ? has_any(file, typed) : !has_any(file, libraries));
}

bool frame_is_users(const struct walk_frame *frame)
{
    static const char *const foreign_sources[] = {
        "/usr/include/",     "/include/c++/", "/rustc/", "/rust/deps/",
        "/.cargo/registry/", "/library/std/", NULL};
    static const char *const foreign_names[] = {
        "std::", "core::", "alloc::", "hashbrown::", "__", "_start"};

    if (!frame->library)
        return frame->name && python_file_is_users(frame->file);
    for (size_t i = 0; i < COUNT_OF(foreign_names); i++)
        if (starts_with(frame->name, foreign_names[i]))
            return false;
    return frame->name && library_is_users(frame->library) &&
           !has_any(frame->file, foreign_sources);
}
