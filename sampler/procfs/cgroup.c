#include <errno.h>
#include <stdio.h>

#include "sampler/procfs/parse.h"

static bool list_has(struct span list, const char *item)
{
    for (struct span field; span_next_field(&list, ',', &field);)
        if (span_equals(field, item))
            return true;
    return false;
}

int procfs_parse_cgroup(struct span text, const char *controller, struct span *path)
{
    for (struct span line, id, controllers; span_next_line(&text, &line);) {
        if (!span_next_field(&line, ':', &id) || !span_next_field(&line, ':', &controllers))
            continue;
        if (controller ? list_has(controllers, controller) : span_equals(id, "0")) {
            *path = line;
            return 0;
        }
    }
    return -EBADMSG;
}

/* mountinfo writes a space as \040. False if it doesn't fit. */
static bool unescape(struct span text, char out[MOUNT_PATH_MAX])
{
    size_t len = 0;

    if (text.len >= MOUNT_PATH_MAX)
        return false;
    for (size_t i = 0; i < text.len; i++) {
        const char *at = text.at + i;
        bool escaped = *at == '\\' && i + 3 < text.len;
        out[len++] = (char)(escaped ? (at[1] & 3) << 6 | (at[2] & 7) << 3 | (at[3] & 7) : *at);
        i += escaped ? 3 : 0;
    }
    out[len] = '\0';
    return true;
}

static struct span take_type(struct span *line)
{
    struct span word;

    do
        word = span_next_word(line);
    while (word.len && !span_equals(word, "-"));
    return span_next_word(line);
}

/* False if either doesn't fit. */
static bool take_folders(struct span *line, char root[MOUNT_PATH_MAX], char mount[MOUNT_PATH_MAX])
{
    for (int skipped = 0; skipped < 3; skipped++)
        span_next_word(line);
    return unescape(span_next_word(line), root) && unescape(span_next_word(line), mount);
}

static bool mounts_hierarchy(struct span line, const char *controller, struct span *options)
{
    struct span type = take_type(&line);

    span_next_word(&line);
    *options = span_next_word(&line);
    return controller ? span_equals(type, "cgroup") && list_has(*options, controller)
                      : span_equals(type, "cgroup2");
}

bool procfs_mounts_cgroups(struct span text, const char *controller)
{
    for (struct span line, options; span_next_line(&text, &line);)
        if (mounts_hierarchy(line, controller, &options))
            return true;
    return false;
}

static bool skip_folders(struct span *path, const char *folders)
{
    struct span rest = *path;

    if (!span_skip_prefix(&rest, folders) || (rest.len && rest.at[0] != '/'))
        return false;
    *path = rest;
    return true;
}

/* Paths are shown from the root of the reader's cgroup namespace, so those outside it go up first.
 */
static int skip_steps_up(struct span *path)
{
    int steps = 0;

    while (skip_folders(path, "/.."))
        steps++;
    if (span_equals(*path, "/"))
        path->len = 0;
    return steps;
}

/* Leaves the part of *path that is below a mount's root. Returns how many folders before that part
 * have no name, or -1 if the mount doesn't hold it. */
static int find_below(const char *mount_root, struct span *path)
{
    struct span root = span_from(mount_root);
    int levels = skip_steps_up(&root) - skip_steps_up(path);

    if (root.len == 0)
        return levels < 0 ? -1 : levels;
    /* A container often has just its own part of the hierarchy mounted. */
    return levels == 0 && skip_folders(path, root.at) ? 0 : -1;
}

int procfs_parse_cgroup_mount(struct span text, const char *controller, struct span path,
                              struct cgroup_folder *out)
{
    char root[MOUNT_PATH_MAX], mount[MOUNT_PATH_MAX];
    struct cgroup_folder best = {0};
    int status = -EBADMSG;

    for (struct span line, options; path.len < MOUNT_PATH_MAX && span_next_line(&text, &line);) {
        if (!mounts_hierarchy(line, controller, &options) || !take_folders(&line, root, mount))
            continue;

        struct span below = path;
        int levels = find_below(root, &below);
        bool covers_choice = status == 0 && strlen(mount) == best.mount_len &&
                             memcmp(mount, best.path, best.mount_len) == 0;
        if (levels < 0 && covers_choice)
            status = -EBADMSG;
        if (levels < 0 || (status == 0 && !covers_choice && levels >= best.unnamed_levels))
            continue;
        snprintf(best.path, sizeof best.path, "%s%.*s", mount, (int)below.len, below.at);
        best.mount_len = strlen(mount);
        best.unnamed_levels = levels;
        best.has_local_events = list_has(options, "memory_localevents");
        status = 0;
    }
    if (status == 0)
        *out = best;
    return status;
}

/* Of the mounts that hold it, the last covers the others. */
int procfs_find_cgroup_of_folder(struct span text, struct span folder, char out[MOUNT_PATH_MAX])
{
    char root[MOUNT_PATH_MAX], mount[MOUNT_PATH_MAX];
    int status = -EBADMSG;

    for (struct span line; span_next_line(&text, &line);) {
        struct span below = folder;
        if (!take_folders(&line, root, mount) || !skip_folders(&below, mount) ||
            !span_starts_with(take_type(&line), "cgroup") ||
            strlen(root) + below.len >= MOUNT_PATH_MAX)
            continue;
        span_copy(span_from(root), out, MOUNT_PATH_MAX);
        span_copy(below, out + strlen(root), MOUNT_PATH_MAX - strlen(root));
        status = 0;
    }
    return status;
}
