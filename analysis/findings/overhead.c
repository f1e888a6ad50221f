/* The job runs, but on something other than its work. */
#include "analysis/findings/rule.h"

#define STARTUP_SHARE_MIN 0.6
#define COLLECTING_SHARE_MIN 0.15
#define CHURN_SHARE_MIN 0.2
#define COMPILING_SHARE_MIN 0.4
#define KERNEL_SHARE_MIN 0.25 /* of a process's CPU */
#define CALLS_PER_CPU_S_MIN 50000.0
#define CALL_BYTES_MAX 1024.0

/* A process that only lives for one item loads its modules for that item. */
static bool is_churn(const struct piece *piece)
{
    return piece->manner == MANNER_STARTING || piece->activities & ACTIVITY_SPAWNING ||
           (piece->activities & ACTIVITY_LOADING && piece->restarts);
}

static bool is_work_of_item(const struct piece *piece)
{
    return piece->restarts && piece_is_awake(piece) && !is_churn(piece);
}

/* Of the operators whose tasks are replaced, the one that had the most. Or NULL. */
static const struct entity *find_most_restarted(const struct evidence *evidence)
{
    const struct entity *most = NULL;

    LIST_EACH (struct entity, op, &evidence->store->living, link)
        if (op->is.scope == SCOPE_OPERATOR && operator_restarts(op) &&
            (!most || entity_total(op, M_CPU_TOTAL) > entity_total(most, M_CPU_TOTAL)))
            most = op;
    return most;
}

void find_churn(const struct evidence *evidence)
{
    const struct entity *op = find_most_restarted(evidence);
    const char *name = operator_name_of(op);
    bool is_loader = text_compare(name, "loader") == 0;
    bool is_pool = is_loader || text_compare(name, "workers") == 0;
    struct stake stake = stake_gather(evidence, is_churn, NULL);

    /* A build starts many processes too, but they do more than start. */
    if (!stake_matters(evidence, stake.seconds, CHURN_SHARE_MIN) ||
        (!is_pool && stake.seconds < stake_gather(evidence, is_work_of_item, NULL).seconds))
        return;
    const char *who = name ? name : stake.operator_name;
    struct finding *finding = finding_add(
        evidence, FINDING_PROCESS_CHURN, who, "Starting and ending processes takes %s%s%s.",
        time_phrase(evidence, stake.seconds, M_NONE).text,
        phrase_if(name ? ": " : ", mostly in ", text_compare(name, "main") ? who : "Python").text,
        name ? " is started again and again" : "");
    finding_explain_own(evidence, finding, &stake);
    finding_advise(finding, "%s",
                   is_loader ? "Keep the workers alive between epochs (persistent_workers=True)."
                   : is_pool ? "Keep the workers alive: make one pool, and give it every item."
                             : "Give each process many items, or do the work without one.");
    finding_figure(finding, "processes_seen", op ? (double)entity_total(op, M_TASKS_SEEN) : -1);
}

static bool is_loading(const struct piece *piece)
{
    return piece->activities & ACTIVITY_LOADING;
}

/* A JVM compiles the same code anew in each run, on threads that are named for that. */
static void find_warming_up(const struct evidence *evidence)
{
    const struct entity *busiest = NULL;
    double compiling_s = 0, total_s = seconds_of(entity_total(evidence->tree, M_CPU_TOTAL));

    LIST_EACH (struct entity, op, &evidence->store->living, link) {
        if (op->is.scope != SCOPE_OPERATOR || !operator_restarts(op))
            continue;
        if (strstr(op->is.name, " CompilerThre"))
            compiling_s += seconds_of(entity_total(op, M_CPU_TOTAL));
        else if (!busiest || entity_total(op, M_CPU_TOTAL) > entity_total(busiest, M_CPU_TOTAL))
            busiest = op;
    }
    double share = total_s > 0 ? lesser(1, compiling_s / total_s) : 0;
    if (!busiest || !stake_matters(evidence, share * evidence->wall_s, COMPILING_SHARE_MIN))
        return;
    struct finding *finding = finding_add(
        evidence, FINDING_STARTUP_BOUND, busiest->is.name,
        "%s is started again and again, and warms up each time: %s of the CPU goes to the JVM's "
        "own compilers.",
        busiest->is.name, share_text(share).text);
    finding_set_time(evidence, finding, share * evidence->wall_s);
    finding_advise(finding, "Give one run all the work, or keep a server alive between runs.");
    finding_figure(finding, "compiling_cpu_s", compiling_s);
}

void find_slow_start(const struct evidence *evidence)
{
    struct stake stake = stake_gather(evidence, is_loading, NULL);

    if (!stake_matters(evidence, stake.seconds, 0) ||
        stake.seconds < STARTUP_SHARE_MIN * evidence->wall_s) {
        find_warming_up(evidence);
        return;
    }
    struct finding *finding =
        finding_add(evidence, FINDING_STARTUP_BOUND, stake.operator_name,
                    "%s spends %s starting up: importing modules and loading libraries.",
                    subject_of(&stake), time_phrase(evidence, stake.seconds, M_NONE).text);
    finding_explain(evidence, finding, &stake);
    finding_advise(finding, "Import only what this run needs, or do more work in each run.");
    finding_promise(finding, 1);
}

static bool is_collecting(const struct piece *piece)
{
    return piece_is_work(piece) && piece->activities & ACTIVITY_COLLECTING;
}

static bool is_in_python(const struct evidence *evidence, const struct functions *functions)
{
    for (size_t i = 0; i < functions->count; i++) {
        struct code code = code_of(&evidence->store->calls, functions->items[i].frame);
        if (strcmp(code.name, FRAME_COLLECTOR) == 0 || code.flags & FRAME_IS_PYTHON)
            return true;
    }
    return false;
}

void find_collector(const struct evidence *evidence)
{
    struct stake stake = stake_gather(evidence, is_collecting, NULL);
    bool is_idle = stake_leaves_core_idle(evidence, evidence->wall_s / 2);

    if (!stake_matters(evidence, stake.seconds, is_idle ? COLLECTING_SHARE_MIN : MATTERS_SHARE))
        return;
    struct finding *finding =
        finding_add(evidence, FINDING_GC_BOUND, stake.operator_name,
                    "Garbage collection%s takes %s.", phrase_if(" in ", stake.operator_name).text,
                    time_phrase(evidence, stake.seconds, M_NONE).text);
    finding_explain_own(evidence, finding, &stake);
    finding_advise(finding, "%s",
                   is_in_python(evidence, &finding->functions)
                       ? "Collect less often (gc.freeze, gc.set_threshold), or make fewer objects."
                       : "Give it a larger heap, or keep fewer objects alive.");
    finding_promise(finding, 1);
}

struct small_calls {
    const char *operator_name;
    double wall_s, calls, bytes;
};

/* The processes whose reads and writes are many and small, and which belong to the same operator
 * as the busiest such. */
static struct small_calls sum_small_calls(const struct evidence *evidence)
{
    const struct page *page = &evidence->summary->ledger.pages[BOOK_PROCESSES];
    struct small_calls sum = {0};

    for (size_t i = 0; i < page->count; i++) {
        const struct row *row = page->rows[i];
        const char *operator_name = facts_text(row->facts, A_MEMORY_OPERATOR);
        double cpu_s = seconds_of(*row_total(row, M_CPU_TOTAL));
        double calls = (double)*row_total(row, M_IO_CALLS);
        double bytes =
            (double)*row_total(row, M_IO_READ_ALL) + (double)*row_total(row, M_IO_WRITE_ALL);
        if (!operator_name || cpu_s == 0 || calls < CALLS_PER_CPU_S_MIN * cpu_s ||
            bytes > CALL_BYTES_MAX * calls ||
            seconds_of(*row_total(row, M_CPU_SYSTEM)) < KERNEL_SHARE_MIN * cpu_s ||
            (sum.operator_name && strcmp(sum.operator_name, operator_name) != 0))
            continue;
        sum = (struct small_calls){operator_name,
                                   sum.wall_s + seconds_of(*row_total(row, M_WALL_TIME)),
                                   sum.calls + calls, sum.bytes + bytes};
    }
    return sum;
}

static bool find_small_transfers(const struct evidence *evidence)
{
    struct small_calls sum = sum_small_calls(evidence);
    struct stake stake = stake_gather(evidence, piece_is_work, sum.operator_name);

    stake.seconds = lesser(stake.seconds, sum.wall_s);
    if (!stake_matters(evidence, stake.seconds, MATTERS_SHARE))
        return false;
    struct finding *finding = finding_add(
        evidence, FINDING_SYSCALL_BOUND, sum.operator_name,
        "%s makes tiny system calls for %s: %s reads and writes, of %s on average.",
        sum.operator_name, time_phrase(evidence, stake.seconds, M_NONE).text,
        text_fixed(round64(sum.calls), 0).text, text_bytes(round64(sum.bytes / sum.calls)).text);
    finding_explain(evidence, finding, &stake);
    finding_advise(finding, "Buffer them, or use blocks of 64 KiB or more.");
    finding_promise(finding, 1);
    finding_figure(finding, "calls", sum.calls);
    finding_figure(finding, "bytes_per_call", sum.bytes / sum.calls);
    return true;
}

static bool is_asking(const struct piece *piece)
{
    return piece_is_work(piece) && piece->activities & ACTIVITY_ASKING;
}

void find_small_calls(const struct evidence *evidence)
{
    if (find_small_transfers(evidence))
        return;
    struct stake stake = stake_gather(evidence, is_asking, NULL);
    if (!stake_matters(evidence, stake.seconds, MATTERS_SHARE))
        return;
    struct finding *finding =
        finding_add(evidence, FINDING_SYSCALL_BOUND, stake.operator_name,
                    "%s spends %s in system calls that move no data, such as stat and open.",
                    subject_of(&stake), time_phrase(evidence, stake.seconds, M_NONE).text);
    finding_explain(evidence, finding, &stake);
    finding_advise(finding, "Ask once and keep the answer, or use fewer and larger files.");
    finding_promise(finding, 1);
}
