/* Finds a cgroup from its path as people have it: from PID/cgroup, or as a folder. */
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/error.h"
#include "config/words.h"
#include "sampler/cgroup/followed.h"

static const char *const hierarchies[TWIN_COUNT] = {[TWIN_CPUACCT] = "cpuacct",
                                                    [TWIN_CPU] = "cpu",
                                                    [TWIN_MEMORY] = "memory",
                                                    [TWIN_SYSTEMD] = "name=systemd",
                                                    [TWIN_PIDS] = "pids"};

/* The controller's name, or NULL for version 2. */
static const char *address_hierarchy(const struct cgroup_address *address, enum twin twin)
{
    return address->twins[twin].is_v2 ? NULL : hierarchies[twin];
}

bool address_holds(const struct cgroup_address *address, enum twin twin, struct span membership,
                   struct span *below)
{
    if (procfs_parse_cgroup(membership, address_hierarchy(address, twin), below) ||
        !span_skip_prefix(below, address->path))
        return false;
    if (span_equals(*below, "/"))
        below->len = 0;
    return below->len == 0 || below->at[0] == '/';
}

/* Gives it one slash before each name, and none at the end. False if it doesn't fit. */
static bool tidy(struct span path, char *out, size_t size)
{
    size_t len = 0;

    *out = '\0';
    for (struct span name; span_next_field(&path, '/', &name);) {
        if (name.len == 0 || span_equals(name, "."))
            continue;
        if (len + 1 + name.len >= size)
            return false;
        len += (size_t)snprintf(out + len, size - len, "/%.*s", (int)name.len, name.at);
    }
    return true;
}

static void find_twin(struct span mounts, const char *name, const char *path,
                      struct controller *twin)
{
    twin->is_v2 = !name;
    twin->is_found = procfs_parse_cgroup_mount(mounts, name, span_from(path), &twin->folder) == 0 &&
                     !twin->folder.unnamed_levels;
}

/* A whole line of PID/cgroup, such as "4:memory:/job". Leaves the path. */
static bool take_line(struct span *given, char *name, size_t size)
{
    struct span rest = *given, number, names, first = {"", 0};
    int64_t id;

    if (!span_next_field(&rest, ':', &number) || !span_to_int(number, &id) ||
        !span_next_field(&rest, ':', &names) || !span_starts_with(rest, "/"))
        return false;
    span_next_field(&names, ',', &first);
    span_copy(first, name, size);
    *given = rest;
    return true;
}

static bool find_path(struct span mounts, const char *given, struct cgroup_address *address)
{
    struct controller *named = &address->twins[TWIN_NAMED];
    struct span path = span_from(given);
    char folder[PATH_MAX], inner[MOUNT_PATH_MAX], name[64];

    if (take_line(&path, name, sizeof name)) {
        if (!tidy(path, address->path, sizeof address->path))
            return false;
        find_twin(mounts, *name ? name : NULL, address->path, named);
        return named->is_found;
    }
    if (!realpath(given, folder) && !tidy(path, folder, sizeof folder))
        return false;
    if (procfs_find_cgroup_of_folder(mounts, span_from(folder), inner) == 0) {
        span_copy(span_from(folder), named->folder.path, sizeof named->folder.path);
        named->is_found = true;
        return tidy(span_from(inner), address->path, sizeof address->path);
    }
    /* Where version 1 is mounted, this folder holds the hierarchies, and is none itself. */
    if (span_starts_with(path, "/sys/fs/cgroup/") || span_equals(path, "/sys/fs/cgroup"))
        span_take(&path, strlen("/sys/fs/cgroup"));
    return tidy(path, address->path, sizeof address->path);
}

/* Of the twins that may list its processes, 0 if any can, or else the most telling failure. */
static int try_listing(struct tick *tick, const struct cgroup_address *address)
{
    int end = address->twins[TWIN_NAMED].is_found ? TWIN_NAMED + 1 : TWIN_COUNT;
    int worst = -ENOENT;

    for (int twin = 0; twin < end && worst; twin++) {
        const struct controller *each = &address->twins[twin];
        int status = each->is_found ? folder_list_pids(tick, own_folder_of(each), NULL) : -ENOENT;
        worst = status == -ENOENT ? worst : status;
    }
    return worst;
}

static bool has_any_twin(const struct cgroup_address *address)
{
    for (int twin = 0; twin < TWIN_COUNT; twin++)
        if (address->twins[twin].is_found)
            return true;
    return false;
}

int address_find(struct tick *tick, const char *given, struct cgroup_address *out)
{
    struct quoted quoted = word_quote(span_from(given));
    struct span mounts;
    int status = proc_read(&tick->files, (struct proc_path){0, 0, "self/mountinfo", true}, NULL,
                           HOLD_NEVER, &mounts);

    if (status)
        return error_system(status, "can't list the mounts, to find the cgroup %s", quoted.text);
    if (!find_path(mounts, given, out))
        return error_set(-ENOENT, "no such cgroup: %s", quoted.text);
    for (int twin = TWIN_UNIFIED; twin < TWIN_COUNT; twin++) {
        /* Version 2 has each controller that no hierarchy of version 1 has. */
        bool is_unified = (twin == TWIN_CPU || twin == TWIN_MEMORY) &&
                          !procfs_mounts_cgroups(mounts, hierarchies[twin]);
        find_twin(mounts, is_unified ? NULL : hierarchies[twin], out->path, &out->twins[twin]);
    }
    if (!has_any_twin(out))
        return error_set(-ENOENT,
                         "no mount here shows the cgroup %s; run mssample on the host, or give the "
                         "cgroup's folder",
                         quoted.text);
    status = try_listing(tick, out);
    if (status == -ENOENT)
        return error_set(status, "no such cgroup: %s; /proc/PID/cgroup has a process's path",
                         quoted.text);
    if (status == -EOPNOTSUPP)
        return error_set(status,
                         "the cgroup %s holds threads, not processes; give the one above it",
                         quoted.text);
    return status ? error_system(status, "can't read the cgroup %s", quoted.text) : 0;
}
