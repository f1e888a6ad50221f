#include "cluster/candidates.h"

#include <dirent.h>
#include <fts.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "base/files.h"
#include "recording/frame.h"

void candidate_leave_out(struct candidate *candidate, const char *kind)
{
    candidate->kind = kind;
    free(candidate->reason);
    candidate->reason = strdup(error_message());
}

static bool holds_parts(const char *folder)
{
    DIR *listing = folder ? opendir(folder) : NULL;
    const struct dirent *entry = NULL;

    if (!listing)
        return true;
    while ((entry = readdir(listing)) && !strstr(entry->d_name, PART_INFIX))
        continue;
    closedir(listing);
    return entry != NULL;
}

/* A folder is listed once for all its files, since once for each would take quadratic time. */
static bool may_have_parts(const char *path, const struct candidate *previous)
{
    int len = files_folder_len(path);

    if (previous && files_folder_len(previous->path) == len &&
        strncmp(path, previous->path, (size_t)len) == 0)
        return previous->may_have_parts;
    char *folder = files_path("%.*s.", len, path);
    bool has_parts = holds_parts(folder);
    free(folder);
    return has_parts;
}

static int add(struct candidates *candidates, const char *path, bool is_unreadable)
{
    if (!array_reserve(&candidates->items, &candidates->capacity, candidates->count + 1,
                       sizeof *candidates->items))
        return error_no_memory();
    struct candidate *candidate = &candidates->items[candidates->count++];
    char *absolute = realpath(path, NULL);

    *candidate =
        (struct candidate){.path = strdup(path), .absolute = absolute ? absolute : strdup(path)};
    candidate->may_have_parts = may_have_parts(path, candidates->count > 1 ? candidate - 1 : NULL);
    if (is_unreadable)
        candidate_leave_out(candidate, "unreadable");
    return candidate->path && candidate->absolute ? 0 : error_no_memory();
}

static int by_name(const FTSENT **a, const FTSENT **b)
{
    return strverscmp((*a)->fts_name, (*b)->fts_name);
}

/* Rotated parts and earlier runs have other extensions. A hidden file is a copy in progress, or
 * another system's note on the file beside it. */
static int add_entry(struct candidates *candidates, FTS *walk, FTSENT *entry)
{
    if (entry->fts_level > 0 && entry->fts_name[0] == '.') {
        fts_set(walk, entry, FTS_SKIP);
        return 0;
    }
    if (entry->fts_info == FTS_DNR) {
        error_system(-entry->fts_errno, "can't read %s", entry->fts_path);
        return add(candidates, entry->fts_path, true);
    }
    if (entry->fts_info == FTS_D || entry->fts_info == FTS_DP ||
        strcmp(files_extension(entry->fts_name), "mss") != 0)
        return 0;
    return add(candidates, entry->fts_path, false);
}

int candidates_find(struct candidates *candidates, const char *path)
{
    size_t before = candidates->count;
    struct stat found;
    int status = 0;

    if (stat(path, &found) || !S_ISDIR(found.st_mode))
        return add(candidates, path, false);
    FTS *walk = fts_open((char *const[]){(char *)path, NULL},
                         FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR, by_name);
    if (!walk)
        return error_system(error_from_errno(), "can't read %s", path);
    for (FTSENT *entry; !status && (entry = fts_read(walk));)
        status = add_entry(candidates, walk, entry);
    fts_close(walk);
    if (status || candidates->count > before)
        return status;
    error_set(-ENOENT, "%s holds no .mss file; another profiler's files go through mssample import",
              path);
    return add(candidates, path, true);
}

void candidates_free(struct candidates *candidates)
{
    for (size_t i = 0; i < candidates->count; i++) {
        struct candidate *candidate = &candidates->items[i];
        free(candidate->path);
        free(candidate->absolute);
        free(candidate->reason);
        free(candidate->host);
        free(candidate->members);
        intmap_free(&candidate->member_by_pid);
    }
    free(candidates->items);
    *candidates = (struct candidates){0};
}
