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
    status = sampler_add_operator(sampler->live->sampler, op_id, name);
    rings_unlock(sampler->live->rings);
    return status;
}

static int check_operator(cpu_sampler *sampler, int op_id)
{
    rings_read(sampler->live->rings);
    bool exists = sampler_has_operator(sampler->live->sampler, op_id, &(const struct entity *){0});
    rings_unlock(sampler->live->rings);
    return exists ? 0 : error_set(-ENOENT, "no operator has id %d", op_id);
}

static int pin_task(cpu_sampler *sampler, const int *op_id, int id, bool is_thread)
{
    int status = handle_check_live(sampler);

    if (status || (op_id && (status = check_operator(sampler, *op_id))))
        return status;
    return sampler_pin(sampler->live->sampler, op_id ? *op_id : NO_PIN,
                       id          ? id
                       : is_thread ? gettid()
                                   : getpid(),
                       is_thread);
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
        rings_read(sampler->live->rings);
        id = sampler_find_operator(sampler->live->sampler, name);
        rings_unlock(sampler->live->rings);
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
