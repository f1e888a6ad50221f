/* The library's calls on operators. */
#include <errno.h>
#include <unistd.h>

#include "api/handle.h"
#include "base/error.h"

int cpu_sampler_add_op(cpu_sampler *sampler, int op_id, const char *name)
{
    int status = handle_check_live(sampler);

    if (status)
        return status;
    rings_write(sampler->live->rings);
    status = operators_add(&sampler->live->sampler.operators, op_id, name);
    rings_unlock(sampler->live->rings);
    return status;
}

/* With a reader of its own, since the tick may be using the sampler's. */
static int find_process_of(const cpu_sampler *sampler, int tid, int *pid)
{
    struct proc_files files = {.root = sampler->live->sampler.files.root};
    struct task_status task;
    struct span text;
    int status = tid > 0 ? proc_read(&files, (struct proc_path){.pid = tid, .name = "status"}, NULL,
                                     HOLD_NEVER, &text)
                         : -ESRCH;

    if (status == 0 && (status = procfs_parse_status(text, &task)) == 0)
        *pid = task.tgid > 0 ? (int)task.tgid : tid;
    buffer_free(&files.text);
    if (proc_means_gone(status))
        return error_set(-ESRCH, "no such thread or process: %d", tid);
    return status ? error_system(status, "can't read task %d", tid) : 0;
}

static int check_operator(cpu_sampler *sampler, int op_id)
{
    rings_read(sampler->live->rings);
    bool exists = operators_find(&sampler->live->sampler.operators, op_id) != NULL;
    rings_unlock(sampler->live->rings);
    return exists ? 0 : error_set(-ENOENT, "no operator has id %d", op_id);
}

static int pin_task(cpu_sampler *sampler, const int *op_id, int id, bool is_thread)
{
    struct pin pin = {.op_id = op_id ? *op_id : NO_PIN};
    int status;

    id = id ? id : is_thread ? gettid() : getpid();
    if ((status = handle_check_live(sampler)) ||
        (op_id && (status = check_operator(sampler, *op_id))) ||
        (status = find_process_of(sampler, id, &pin.pid)))
        return status;
    if (!sampler->live->sampler.tree.is_wanted)
        return error_set(-EINVAL, "a sampler of the system alone has no tasks");
    if (!is_thread && pin.pid != id)
        return error_set(-EINVAL, "%d is a thread; its process is %d", id, pin.pid);
    pin.tid = is_thread ? id : 0;
    return operators_pin(&sampler->live->sampler.operators, pin);
}

int cpu_sampler_op_add_thread(cpu_sampler *sampler, int op_id, int tid)
{
    return pin_task(sampler, &op_id, tid, true);
}

int cpu_sampler_op_add_process(cpu_sampler *sampler, int op_id, int pid)
{
    return pin_task(sampler, &op_id, pid, false);
}

int cpu_sampler_op_remove_thread(cpu_sampler *sampler, int tid)
{
    return pin_task(sampler, NULL, tid, true);
}

int cpu_sampler_op_remove_process(cpu_sampler *sampler, int pid)
{
    return pin_task(sampler, NULL, pid, false);
}

static int find_live_op(struct live *live, const char *name)
{
    int id = -1;

    rings_read(live->rings);
    LIST_EACH (struct op, op, &live->sampler.operators.all, link)
        if (strcmp(op->name, name) == 0 && (id < 0 || op->id < id))
            id = op->id;
    rings_unlock(live->rings);
    return id;
}

int cpu_sampler_find_op(cpu_sampler *sampler, const char *name, int *op_id)
{
    struct summary summary;
    int status = handle_check(sampler);
    int id = -1;

    if (status)
        return status;
    if (!name || !op_id)
        return error_set(-EINVAL, "the name, or the place for the id, is NULL");
    if (sampler->live) {
        id = find_live_op(sampler->live, name);
    } else {
        if ((status = handle_summarize(sampler, &summary)))
            return status;
        const struct row *row = summary_find_row(&summary, BOOK_OPERATORS, name);
        id = row ? row->is.id : -1;
        summary_free(&summary);
    }
    if (id < 0)
        return error_set(-ENOENT, "no operator is named '%s'", name);
    *op_id = id;
    return 0;
}
