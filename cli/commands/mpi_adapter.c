/* `mssample mpi-adapter`: builds what --mpi needs for the site's MPI, from the installed source. */
#include <limits.h>
#include <stdlib.h>

#include "base/files.h"
#include "base/mpi_folder.h"
#include "cli/commands/commands.h"
#include "cli/launch/adapters.h"

#define SCRIPT "mpi-source/adapters/mpi/build.sh"
#define LIBRARY "libmssample.so.1"

/* Returns only if it fails. */
static void become_script(const char *script, const char *mpicc, const char *library)
{
    char folder[PATH_MAX], inside[PATH_MAX + 1];

    if (!mpi_user_folder(folder, sizeof folder)) {
        error_set(-ENOENT, "the adapter needs a folder: set HOME or XDG_DATA_HOME to a full path");
        return;
    }
    snprintf(inside, sizeof inside, "%s/", folder);
    if (files_make_folders_for(inside))
        return;
    execl("/bin/sh", "sh", script, mpicc, library, folder, (char *)NULL);
    error_system(error_from_errno(), "can't run /bin/sh");
}

static int run(const struct arguments *arguments)
{
    if (arguments->operand_count > 1)
        return command_refuse("mpi-adapter takes one compiler wrapper, such as mpicc");
    char *script = adapter_find(SCRIPT), *library = adapter_find(LIBRARY);

    library = library ? library : adapter_find("../" LIBRARY);
    if (script && library)
        become_script(script, arguments->operand_count ? arguments->operands[0] : "mpicc", library);
    else
        error_set(-ENOENT, "mpi-adapter needs %s, which this installation lacks",
                  script ? LIBRARY : SCRIPT);
    free(script);
    free(library);
    return console_fail(EXIT_FAILED);
}

const struct command mpi_adapter_command = {
    .name = "mpi-adapter",
    .usage = "  mssample mpi-adapter [MPICC]\n",
    .about =
        "Builds the adapter that --mpi needs for your MPI, unless one came with mssample. MPICC "
        "is\n"
        "that MPI's C compiler wrapper; the default is mpicc. Run it once for each MPI, and again\n"
        "after you upgrade mssample. The adapter goes under ~/.local/share/mssample, or under\n"
        "$XDG_DATA_HOME/mssample if that variable is set.",
    .examples = "  mssample mpi-adapter\n"
                "  mssample mpi-adapter /opt/openmpi/bin/mpicc\n",
    .flags = (const struct flag[]){{0}},
    .run = run,
};
