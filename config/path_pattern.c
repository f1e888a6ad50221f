#include "config/path_pattern.h"

#include <dirent.h>
#include <sys/stat.h>

#include "base/ascii.h"
#include "base/buffer.h"

static bool matches(struct span pattern, const char *name)
{
    for (size_t i = 0; i < pattern.len; i++) {
        char wanted = pattern.at[i];
        bool is_wild = wanted == *ANY_DIGIT || wanted == *ANY_NUMBER;
        if (is_wild ? !ascii_is_digit(*name) : *name != wanted)
            return false;
        for (name++; wanted == *ANY_NUMBER && ascii_is_digit(*name);)
            name++;
    }
    return !*name;
}

struct search {
    struct buffer path; /* what has matched so far */
    void (*found)(void *context, const char *path);
    void *context;
};

/* NOLINTNEXTLINE(misc-no-recursion): once for each name that has a placeholder */
static void search_on(struct search *search, const char *pattern)
{
    struct buffer *path = &search->path;
    const char *name = strpbrk(pattern, ANY_DIGIT ANY_NUMBER);
    struct stat file;

    if (!name) {
        buffer_add_text(path, pattern);
        if (lstat(buffer_text(path), &file) == 0 && !path->failed)
            search->found(search->context, buffer_text(path));
        return;
    }
    while (name > pattern && name[-1] != '/')
        name--;
    const char *rest = strchrnul(name, '/');
    buffer_add(path, pattern, (size_t)(name - pattern));
    size_t folder_len = path->len;
    DIR *folder = opendir(folder_len ? buffer_text(path) : ".");

    for (const struct dirent *entry; folder && !path->failed && (entry = readdir(folder));) {
        if (!matches(span_of(name, (size_t)(rest - name)), entry->d_name))
            continue;
        path->len = folder_len;
        buffer_add_text(path, entry->d_name);
        search_on(search, rest);
    }
    if (folder)
        closedir(folder);
}

void path_pattern_each(const char *pattern, void (*found)(void *context, const char *path),
                       void *context)
{
    struct search search = {.found = found, .context = context};

    search_on(&search, pattern);
    buffer_free(&search.path);
}
