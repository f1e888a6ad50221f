#include "cluster/candidates.h"

#include <dirent.h>
#include <stdlib.h>

#include "base/file_search.h"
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

/* Rotated parts and earlier runs have other extensions. */
static int add_if_recording(void *candidates, char *path, int failure)
{
    return failure || strcmp(files_extension(path), "mss") == 0 ? add(candidates, path, failure)
                                                                : 0;
}

int candidates_find(struct candidates *candidates, const char *path)
{
    size_t before = candidates->count;

    if (!files_is_folder(path))
        return add(candidates, path, false);
    int status = file_search(path, add_if_recording, candidates);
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
