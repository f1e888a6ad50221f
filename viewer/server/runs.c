/* Sorts the files that were named into runs, and notices when they change. */
#include "viewer/server/runs.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "cluster/candidates.h"

enum { SNAPSHOTS_MAX = 4 };

static void init(struct runs *runs)
{
    *runs = (struct runs){.is_open = true};
    pthread_mutex_init(&runs->lock, NULL);
    pthread_mutex_init(&runs->scans, NULL);
    pthread_mutex_init(&runs->job_lock, NULL);
    farewell_init(&runs->farewell);
}

static uint64_t mix(uint64_t hash, int64_t value)
{
    hash = (hash ^ (uint64_t)value) * UINT64_C(0x9E3779B97F4A7C15);
    return hash ^ hash >> 32;
}

struct number_text version_text(uint64_t version)
{
    return text_fixed((int64_t)(version >> 1), 0);
}

/* A writer that is killed changes nothing but its lock. */
static uint64_t signature_of(const struct strings *paths)
{
    uint64_t hash = 1;

    for (size_t i = 0; i < paths->count; i++) {
        int fd = open(paths->items[i], O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
        struct stat found;
        hash = mix(hash, fd >= 0 ? recording_is_locked(fd) : -1);
        if (fd >= 0 && fstat(fd, &found) == 0)
            hash =
                mix(mix(mix(mix(hash, (int64_t)found.st_ino), found.st_size), found.st_mtim.tv_sec),
                    found.st_mtim.tv_nsec);
        if (fd >= 0)
            close(fd);
    }
    return hash;
}

/* The run of which this is a rotated part. Two files that begin alike are two runs. */
static struct shown_run *find_run(const struct runs *runs, const struct recording *recording)
{
    const struct run *run = &recording->run;

    for (struct shown_run *shown = runs->items; shown && shown < runs->items + runs->count; shown++)
        if (!shown->error && shown->run.start_unix_ns == run->start_unix_ns &&
            shown->run.start_ns == run->start_ns && shown->run.rank == run->rank &&
            (shown->first_ns != recording->first_ns ||
             shown->first_inode == recording->parts.items[0].inode))
            return shown;
    return NULL;
}

int64_t runs_find(struct runs *runs, const struct recording *recording)
{
    pthread_mutex_lock(&runs->lock);
    const struct shown_run *shown = find_run(runs, recording);
    int64_t place = shown ? shown - runs->items : UNKNOWN;
    pthread_mutex_unlock(&runs->lock);
    return place;
}

/* `status` is that of opening the recording. */
static void describe(struct shown_run *shown, const struct recording *recording, int status)
{
    if (status == 0 && !run_copy(&shown->run, &recording->run))
        status = error_no_memory();
    free(shown->error);
    shown->error = status ? text_clean_copy(span_from(error_message())) : NULL;
    shown->state = status ? RUN_UNREADABLE : recording_state(recording);
    if (status) {
        run_free(&shown->run);
        run_init(&shown->run);
        return;
    }
    shown->first_ns = recording->first_ns;
    shown->first_inode = recording->parts.items[0].inode;
}

static void look_again(struct shown_run *shown)
{
    uint64_t signature = signature_of(&shown->paths);
    struct recording recording;

    if (signature == shown->signature)
        return;
    shown->signature = signature;
    describe(shown, &recording, recording_open(&recording, shown->paths.items, shown->paths.count));
    recording_close(&recording);
}

static struct shown_run *add_run(struct runs *runs)
{
    if (!array_reserve(&runs->items, &runs->capacity, runs->count + 1, sizeof *runs->items))
        return NULL;
    runs->items[runs->count] = (struct shown_run){0};
    run_init(&runs->items[runs->count].run);
    return &runs->items[runs->count++];
}

static bool is_same_file(const char *path, const char *other)
{
    struct stat a, b;
    return stat(path, &a) == 0 && stat(other, &b) == 0 && a.st_dev == b.st_dev &&
           a.st_ino == b.st_ino;
}

/* Returns how opening it went, or -ENOMEM. A file that can't be read is listed with the reason. */
static int add_file(struct runs *runs, char *path)
{
    uint64_t signature = signature_of(&(struct strings){.items = &path, .count = 1});
    struct recording recording;
    int status = recording_open(&recording, &path, 1);
    struct shown_run *shown = status ? NULL : find_run(runs, &recording);
    /* Listed twice, a file would no longer bring the parts beside it. */
    bool is_repeated = shown && is_same_file(shown->paths.items[0], path);

    if (!shown && (shown = add_run(runs))) {
        shown->signature = signature;
        describe(shown, &recording, status);
    }
    recording_close(&recording);
    char *copy = shown && !is_repeated ? strdup(path) : NULL;
    if (is_repeated ||
        (copy && ARRAY_APPEND(shown->paths.items, shown->paths.count, shown->path_capacity, copy)))
        return intmap_put(&runs->known_paths, intmap_text_key(path), runs) ? status
                                                                           : error_no_memory();
    free(copy);
    return error_no_memory();
}

/* Those that `mssample cluster` would read, and that are not yet listed. */
static int add_folder(struct runs *runs, const char *folder)
{
    struct candidates found = {0};
    int status = candidates_find(&found, folder);

    if (status == 0 && found.count == 1 && found.items->reason)
        status = error_set(-ENOENT, "%s", found.items->reason);
    for (size_t i = 0; i < found.count && status == 0; i++)
        if (!intmap_get(&runs->known_paths, intmap_text_key(found.items[i].path)) &&
            add_file(runs, found.items[i].path) == -ENOMEM)
            status = -ENOMEM;
    candidates_free(&found);
    return status;
}

/* A file that was named and is no recording is refused, unless others give something to show. The
 * page explains one with nothing left in it. */
int runs_open_files(struct runs *runs, char *const *paths, size_t count)
{
    int refusal = 0;

    init(runs);
    runs->operands = paths;
    runs->operand_count = count;
    for (size_t i = 0; i < count; i++) {
        bool has_many = files_is_folder(paths[i]);
        int status = has_many ? add_folder(runs, paths[i]) : add_file(runs, paths[i]);
        if (status == -ENOMEM || (status && has_many))
            return status;
        runs->has_folder |= has_many;
        refusal = status && status != -ENODATA ? status : refusal;
    }
    for (size_t i = 0; i < runs->count; i++)
        if (!runs->items[i].error)
            return 0;
    return refusal ? error_set(refusal, "%s", runs->items[0].error) : 0;
}

int runs_open_live(struct runs *runs, struct rings *rings)
{
    init(runs);
    runs->rings = rings_hold(rings);
    return add_run(runs) ? 0 : error_no_memory();
}

void runs_close(struct runs *runs)
{
    if (!runs->is_open)
        return;
    for (size_t i = 0; i < runs->count; i++) {
        struct shown_run *shown = &runs->items[i];
        strings_free(&shown->paths);
        free(shown->error);
        run_free(&shown->run);
        snapshot_release(shown->snapshot);
    }
    free(runs->items);
    intmap_free(&runs->known_paths);
    rings_release(runs->rings);
    pthread_mutex_destroy(&runs->lock);
    pthread_mutex_destroy(&runs->scans);
    pthread_mutex_destroy(&runs->job_lock);
    farewell_free(&runs->farewell);
    buffer_free(&runs->job.buffer);
}

static void look_at_all(struct runs *runs)
{
    int64_t began_ns = clock_now_ns();

    if (runs->rings || began_ns < runs->stale_ns)
        return;
    for (size_t i = 0; i < runs->count; i++)
        look_again(&runs->items[i]);
    for (size_t i = 0; runs->has_folder && i < runs->operand_count; i++)
        if (files_is_folder(runs->operands[i]))
            add_folder(runs, runs->operands[i]); /* what fails now is tried again next time */
    /* On a network's file system this takes long, and little CPU. */
    runs->stale_ns = began_ns + REST_FACTOR * (clock_now_ns() - began_ns);
}

static void write_entry(const struct shown_run *shown, struct encoder *json)
{
    enum { NAME_BYTES = 255 };
    const char *path = shown->paths.count ? shown->paths.items[shown->paths.count - 1] : "live";
    char name[NAME_BYTES + 1];

    text_clean(span_from(text_tail(path, NAME_BYTES)), name, sizeof name);
    encode_begin(json, NULL, true, 0);
    encode_text(json, "name", name);
    encode_text(json, "host", shown->run.host[0] ? shown->run.host : NULL);
    encode_number(json, "rank", shown->run.rank, 0);
    encode_text(json, "error", shown->error);
    json->as->end(json, true);
}

struct listing runs_list(struct runs *runs, struct encoder *json, const char *key,
                         const char *known)
{
    pthread_mutex_lock(&runs->lock);
    look_at_all(runs);
    struct listing listing = {.count = runs->count};
    for (const struct shown_run *shown = runs->items; shown < runs->items + runs->count; shown++) {
        listing.version =
            mix(listing.version,
                shown->state == RUN_GROWING ? shown->run.start_unix_ns : (int64_t)shown->signature);
        listing.has_ranks |= shown->run.rank >= 0;
        listing.is_growing |= shown->state == RUN_GROWING;
    }
    if (json && text_compare(known, version_text(listing.version).text) != 0) {
        encode_begin(json, key, false, 0);
        for (size_t i = 0; i < runs->count; i++)
            write_entry(&runs->items[i], json);
        json->as->end(json, false);
    }
    pthread_mutex_unlock(&runs->lock);
    return listing;
}

static void drop_snapshot(struct shown_run *shown)
{
    snapshot_release(shown->snapshot);
    shown->snapshot = NULL;
}

static void make_room(struct runs *runs)
{
    struct shown_run *oldest = NULL;
    size_t count = 0;

    for (struct shown_run *shown = runs->items; shown < runs->items + runs->count; shown++) {
        count += shown->snapshot != NULL;
        if (shown->snapshot && (!oldest || shown->used_ns < oldest->used_ns))
            oldest = shown;
    }
    if (oldest && count >= SNAPSHOTS_MAX)
        drop_snapshot(oldest);
}

/* One that has only grown serves on, until it has been paid for. */
static bool still_serves(const struct shown_run *shown)
{
    const struct snapshot *snapshot = shown->snapshot;

    return snapshot->version == shown->signature ||
           (shown->state == RUN_GROWING && snapshot->state == RUN_GROWING &&
            snapshot->recording.run.start_unix_ns == shown->run.start_unix_ns &&
            (clock_now_ns() - snapshot->taken_ns) / REST_FACTOR <
                add_saturating(snapshot->index_ns, snapshot->flame_ns));
}

int runs_take_snapshot(struct runs *runs, size_t place, bool wants_totals, struct snapshot **out)
{
    int status = 0;

    if (runs->rings) {
        pthread_mutex_lock(&runs->scans);
        status = snapshot_of_rings(out, runs->rings, wants_totals);
        pthread_mutex_unlock(&runs->scans);
        return status;
    }
    pthread_mutex_lock(&runs->lock);
    struct shown_run *shown = &runs->items[place];
    shown->used_ns = clock_now_ns();
    look_again(shown);
    if (!shown->snapshot || !still_serves(shown)) {
        drop_snapshot(shown);
        make_room(runs);
        if ((status = snapshot_of_files(&shown->snapshot, &shown->paths, shown->signature)))
            drop_snapshot(shown);
    }
    *out = snapshot_hold(shown->snapshot);
    pthread_mutex_unlock(&runs->lock);
    return status;
}
