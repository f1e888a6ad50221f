#include "base/file_search.h"

#include <fts.h>
#include <string.h>

#include "base/error.h"

static int by_name(const FTSENT **a, const FTSENT **b)
{
    return strverscmp((*a)->fts_name, (*b)->fts_name);
}

int file_search(const char *path, file_visitor *visit, void *context)
{
    FTS *walk = fts_open((char *const[]){(char *)path, NULL},
                         FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR, by_name);
    int status = 0;

    if (!walk)
        return error_system(error_from_errno(), "can't read %s", path);
    for (FTSENT *entry; !status && (entry = fts_read(walk));) {
        /* A hidden file is a copy in progress, or another system's note on the file beside it. */
        if (entry->fts_level > 0 && entry->fts_name[0] == '.')
            fts_set(walk, entry, FTS_SKIP);
        else if (entry->fts_info == FTS_DNR)
            status = visit(context, entry->fts_path,
                           error_system(-entry->fts_errno, "can't read %s", entry->fts_path));
        else if (entry->fts_info != FTS_D && entry->fts_info != FTS_DP)
            status = visit(context, entry->fts_path, 0);
    }
    fts_close(walk);
    return status;
}
