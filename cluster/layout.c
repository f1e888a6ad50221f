/* How ranks are spread over data, tensor and pipeline parallelism. */
#include "base/error.h"
#include "cluster/cluster.h"
#include "config/words.h"

static struct dimension *find(struct parallel_layout *layout, size_t from, struct span name)
{
    for (size_t i = from; i < DIMENSIONS; i++)
        if (span_equals(name, layout->dimensions[i].name))
            return &layout->dimensions[i];
    return NULL;
}

static int reorder(struct parallel_layout *layout, struct span order)
{
    struct span rest = order, name;
    size_t placed = 0;

    while (placed < DIMENSIONS && span_next_field(&rest, '-', &name)) {
        struct dimension *found = find(layout, placed, name);
        if (!found)
            break;
        struct dimension displaced = layout->dimensions[placed];
        layout->dimensions[placed++] = *found;
        *found = displaced;
    }
    if (placed == DIMENSIONS && rest.len == 0)
        return 0;
    return error_set(-EINVAL, "--layout: the order is %s; it names each once, as in tp-dp-pp",
                     word_quote(order).text);
}

static int set_size(struct parallel_layout *layout, struct span item)
{
    struct span size = item, name = {0};

    span_next_field(&size, '=', &name);
    struct dimension *dimension = find(layout, 0, name);
    if (!dimension)
        return error_set(-EINVAL, "--layout: %s is none of dp=N, tp=N, pp=N and order=tp-dp-pp",
                         word_quote(item).text);
    if (dimension->size)
        return error_set(-EINVAL, "--layout gives %s twice", dimension->name);
    if (!span_to_int(size, &dimension->size) || dimension->size < 1 || dimension->size > RANKS_MAX)
        return error_set(-EINVAL, "--layout: %s is %s; a size is a whole number from 1 to %d",
                         dimension->name, word_quote(size).text, RANKS_MAX);
    return 0;
}

int layout_parse(struct parallel_layout *layout, const char *text)
{
    struct span rest = span_from(text), item;
    int status = *text ? 0 : error_set(-EINVAL, "--layout is empty; give it as dp=2,tp=4,pp=1");

    *layout = (struct parallel_layout){{{"tp"}, {"dp"}, {"pp"}}};
    while (!status && span_next_field(&rest, ',', &item)) {
        while (span_skip_prefix(&item, " "))
            continue;
        status = span_skip_prefix(&item, "order=") ? reorder(layout, item) : set_size(layout, item);
    }
    for (size_t i = 0; i < DIMENSIONS; i++)
        layout->dimensions[i].size = max64(1, layout->dimensions[i].size);
    return status;
}
