/* `mssample cluster`: compares the ranks of a job, from their recordings. */
#include "cluster/cluster.h"

#include "cli/commands/commands.h"

#ifdef MSSAMPLE_HAS_CLUSTER
static int print(struct cluster *cluster, bool is_json)
{
    struct stream out = {.fd = STDOUT_FILENO, .name = "standard output"};

    return stream_finish(&out, is_json ? cluster_write_json(cluster, true, &out)
                                       : cluster_write_text(cluster, &out.buffer));
}

static int run(const struct arguments *arguments)
{
    const char *database = arguments_get(arguments, "db");
    const char *layout_text = arguments_get(arguments, "layout");
    struct parallel_layout layout;
    struct cluster *cluster;
    int code = 0;

    if (arguments->operand_count == 0 && !database)
        return command_refuse("cluster needs recordings or their folder: mssample cluster run/");
    if (layout_text && layout_parse(&layout, layout_text))
        return console_fail(EXIT_USAGE);
    if (cluster_open(&cluster, arguments->operands, arguments->operand_count, database))
        return console_fail(EXIT_FAILED);
    int status = layout_text ? cluster_set_layout(cluster, &layout) : 0;
    if (status || print(cluster, arguments_get(arguments, "json")))
        code = console_fail(status == -EINVAL ? EXIT_USAGE : EXIT_FAILED);
    cluster_close(cluster);
    return code;
}
#else
static int run(const struct arguments *arguments)
{
    (void)arguments;
    error_set(-ENOSYS, "cluster was left out of this build; it needs SQLite");
    return console_fail(EXIT_FAILED);
}
#endif

const struct command cluster_command = {
    .name = "cluster",
    .usage = "  mssample cluster (DIR | FILE...) [--db FILE] [--json] [--layout dp=2,tp=4,pp=1]\n",
    .about = "Merges the recordings of a job's ranks, and says why the job is slow or stuck: a\n"
             "rank, a link or its messages. It also says how efficient the job is.",
    .examples = "  mpiexec -n 4 mssample --mpi -o 'run/{rank}.mss' -- ./solver\n"
                "  mssample cluster run/\n"
                "  mssample cluster run/ --db job.db --layout dp=2,tp=2\n"
                "  mssample cluster --db job.db --json\n",
    .flags =
        (const struct flag[]){
            {"db", 0, "FILE", .help = "keep the SQLite database; alone, report on what it holds"},
            {"json", .help = "print JSON instead of text"},
            {"layout", 0, "SIZES",
             .help = "compare time along each kind of parallelism: dp, tp, pp, cp and ep"},
            {0},
        },
    .run = run,
};
