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

static bool mounts_hierarchy(struct span line, const char *controller)
{
    struct span word;

    do
        word = span_next_word(&line);
    while (word.len && !span_equals(word, "-"));
    struct span type = span_next_word(&line);
    span_next_word(&line);
    return controller ? span_equals(type, "cgroup") && list_has(span_next_word(&line), controller)
                      : span_equals(type, "cgroup2");
}

int procfs_parse_cgroup_mount(struct span text, const char *controller, struct span path,
                              struct cgroup_folder *out)
{
    char root[MOUNT_PATH_MAX], mount[MOUNT_PATH_MAX];

    for (struct span line; path.len < MOUNT_PATH_MAX && span_next_line(&text, &line);) {
        for (int skipped = 0; skipped < 3; skipped++)
            span_next_word(&line);
        struct span escaped_root = span_next_word(&line);
        struct span escaped_mount = span_next_word(&line);
        if (!mounts_hierarchy(line, controller) || !unescape(escaped_root, root) ||
            !unescape(escaped_mount, mount))
            continue;

        /* A container often has just its own part of the hierarchy mounted. */
        struct span below = path;
        if (strcmp(root, "/") != 0 &&
            (!span_skip_prefix(&below, root) || (below.len && below.at[0] != '/')))
            continue;
        if (span_equals(below, "/"))
            below.len = 0;
        snprintf(out->path, sizeof out->path, "%s%.*s", mount, (int)below.len, below.at);
        out->mount_len = strlen(mount);
        return 0;
    }
    return -EBADMSG;
}
