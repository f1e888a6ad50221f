#include "analysis/findings/activities.h"

#include <fnmatch.h>

#include "analysis/code_text.h"

enum { ENDS_SEARCH = 1 << 14, IS_LOOKED_UP = 1 << 15 };

/* Globs of a function, and of its file or library less the folder. */
static const struct {
    const char *name, *file;
    unsigned activity;
} known_frames[] = {
    {FRAME_COLLECTOR, "*", ACTIVITY_COLLECTING},
    {"v8::internal::Heap::*Garbage*", "*", ACTIVITY_COLLECTING},
    {"v8::internal::Scavenger*", "*", ACTIVITY_COLLECTING},
    {"v8::internal::*Mark*Collector*", "*", ACTIVITY_COLLECTING},
    {"v8::internal::IncrementalMarking*", "*", ACTIVITY_COLLECTING},
    {"v8::internal::ConcurrentMarking*", "*", ACTIVITY_COLLECTING},
    {"runtime.gcBgMarkWorker*", "*", ACTIVITY_COLLECTING},
    {"runtime.gcAssistAlloc*", "*", ACTIVITY_COLLECTING},

    {FRAME_IMPORT, "*", ACTIVITY_LOADING},
    {"Py_InitializeFromConfig", "*", ACTIVITY_LOADING},
    {"JNI_CreateJavaVM", "*", ACTIVITY_LOADING},
    {"node::InitializeOncePerProcess*", "*", ACTIVITY_LOADING},
    {"node::NodeMainInstance::NodeMainInstance", "*", ACTIVITY_LOADING},
    {"node::NodeMainInstance::CreateMainEnvironment", "*", ACTIVITY_LOADING},
    {"_dl_init", "*", ACTIVITY_LOADING},
    {"dl_main", "*", ACTIVITY_LOADING},

    {"*MPI_Init*", "*", ACTIVITY_JOINING},
    {"init_process_group", "distributed_c10d.py", ACTIVITY_JOINING},
    {"new_group", "distributed_c10d.py", ACTIVITY_JOINING},
    {"*__init__", "distributed.py", ACTIVITY_JOINING},

    /* A forked worker's stack goes on into the call that started it. */
    {"*_bootstrap", "process.py", ENDS_SEARCH},
    {"*start", "process.py", ACTIVITY_SPAWNING},
    {"*_execute_child", "subprocess.py", ACTIVITY_SPAWNING},
    {"*_terminate_pool", "pool.py", ACTIVITY_SPAWNING},
    {"*_shutdown_workers", "dataloader.py", ACTIVITY_SPAWNING},
    {"*[Ff]ork", "libc[.-]*", ACTIVITY_SPAWNING},
    {"*execve", "libc[.-]*", ACTIVITY_SPAWNING},
    {"*posix_spawn*", "libc[.-]*", ACTIVITY_SPAWNING},

    {"*pthread_mutex_*lock*", "*", ACTIVITY_LOCKING},
    {"*pthread_rwlock_*lock*", "*", ACTIVITY_LOCKING},
    {"*pthread_spin_lock*", "*", ACTIVITY_LOCKING},
    {"*lll_lock_w*", "*", ACTIVITY_LOCKING},

    {"*fsync", "libc[.-]*", ACTIVITY_SYNCING},
    {"*fdatasync", "libc[.-]*", ACTIVITY_SYNCING},

    {"*stat", "libc[.-]*", ACTIVITY_ASKING},
    {"*stat64", "libc[.-]*", ACTIVITY_ASKING},
    {"*statat*", "libc[.-]*", ACTIVITY_ASKING},
    {"statx", "libc[.-]*", ACTIVITY_ASKING},
    {"*access", "libc[.-]*", ACTIVITY_ASKING},
    {"*accessat", "libc[.-]*", ACTIVITY_ASKING},
    {"*readlink*", "libc[.-]*", ACTIVITY_ASKING},
    {"*lseek*", "libc[.-]*", ACTIVITY_ASKING},
    {"*getdents*", "libc[.-]*", ACTIVITY_ASKING},
    {"*_open64", "libc[.-]*", ACTIVITY_ASKING},
    {"open64", "libc[.-]*", ACTIVITY_ASKING},
    {"*openat*", "libc[.-]*", ACTIVITY_ASKING},
};

/* A JVM's library is stripped, but its threads have names. */
static const char *const collector_threads[] = {"GC Thread", "G1 Conc", "VM Thread"};

static unsigned look_up(struct code code)
{
    const char *file = code_file_name(code.library ? code.library : code.path);
    unsigned found = code.flags & FRAME_IS_USERS ? ENDS_SEARCH : 0;

    for (size_t i = 0; i < COUNT_OF(known_frames) && !found; i++)
        if (fnmatch(known_frames[i].file, file ? file : "", 0) == 0 &&
            fnmatch(known_frames[i].name, code.name, 0) == 0)
            found = known_frames[i].activity;
    return found;
}

static unsigned of_frame(struct activities *activities, uint32_t frame)
{
    struct buffer *known = &activities->by_frame;

    while (known->len <= frame * sizeof(uint16_t) && !known->failed &&
           frame < call_tree_count(activities->calls, CALL_TREE_FRAMES))
        buffer_add(known, &(uint16_t){0}, sizeof(uint16_t));
    if (known->len <= frame * sizeof(uint16_t))
        return 0;
    uint16_t *found = (uint16_t *)(void *)known->data + frame;
    if (!*found)
        *found = (uint16_t)(look_up(code_of(activities->calls, frame)) | IS_LOOKED_UP);
    return *found;
}

/* From the innermost frame out to the user's: their code is their own work, whoever called it. */
unsigned activities_of(struct activities *activities, uint32_t stack, const char *operator_name)
{
    uint32_t frames[STACK_DEPTH_MAX];
    size_t depth = call_tree_unwind(activities->calls, stack, frames);
    unsigned found = 0;

    for (size_t i = 0; i < depth && !(found & ENDS_SEARCH); i++)
        found |= of_frame(activities, frames[i]);
    for (size_t i = 0; operator_name && i < COUNT_OF(collector_threads); i++)
        found |= strcmp(operator_name, collector_threads[i]) == 0 ? ACTIVITY_COLLECTING : 0;
    return found & (ENDS_SEARCH - 1);
}

void activities_free(struct activities *activities)
{
    buffer_free(&activities->by_frame);
}
