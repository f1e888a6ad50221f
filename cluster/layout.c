/* How ranks are spread over tensor, context, expert, data and pipeline parallelism. */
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

/* Those that are not in use may be left out, and go last. */
static int reorder(struct parallel_layout *layout, struct span order)
{
    struct span rest = order, name;
    size_t placed = 0;
    bool is_whole = true;

    while (is_whole && span_next_field(&rest, '-', &name)) {
        struct dimension *found = find(layout, placed, name);
        if ((is_whole = found)) {
            struct dimension displaced = layout->dimensions[placed];
            layout->dimensions[placed++] = *found;
            *found = displaced;
        }
    }
    for (; placed < DIMENSIONS; placed++)
        is_whole &= layout->dimensions[placed].size == 0;
    return is_whole
               ? 0
               : error_set(-EINVAL, "--layout: the order is %s; it names each once, as in tp-dp-pp",
                           word_quote(order).text);
}

static int set_size(struct parallel_layout *layout, struct span item)
{
    struct span size = item, name = {0};

    span_next_field(&size, '=', &name);
    struct dimension *dimension = find(layout, 0, name);
    if (!dimension)
        return error_set(-EINVAL,
                         "--layout: %s is none of dp=N, tp=N, pp=N, cp=N, ep=N and order=tp-dp-pp",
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
    static const char *const always[] = {"tp", "dp", "pp"};
    struct span rest = span_from(text), item, order = {0};
    int status = *text ? 0 : error_set(-EINVAL, "--layout is empty; give it as dp=2,tp=4,pp=1");

    *layout = (struct parallel_layout){{{"tp"}, {"cp"}, {"ep"}, {"dp"}, {"pp"}}};
    while (!status && span_next_field(&rest, ',', &item)) {
        while (span_skip_prefix(&item, " "))
            continue;
        if (span_skip_prefix(&item, "order="))
            order = item;
        else
            status = set_size(layout, item);
    }
    for (size_t i = 0; i < COUNT_OF(always); i++) {
        struct dimension *dimension = find(layout, 0, span_from(always[i]));
        dimension->size = max64(1, dimension->size);
    }
    return status || !order.at ? status : reorder(layout, order);
}

int64_t layout_ranks(const struct parallel_layout *layout)
{
    int64_t product = 1;

    for (size_t i = 0; i < DIMENSIONS; i++)
        if (__builtin_mul_overflow(product, max64(1, layout->dimensions[i].size), &product))
            return INT64_MAX;
    return product;
}

const struct dimension *layout_find_nested(const struct parallel_layout *layout, int64_t ranks)
{
    struct parallel_layout rest = *layout;
    struct dimension *experts = find(&rest, 0, span_from("ep"));
    int64_t size = experts->size;

    experts->size = 0;
    return size > 1 && find(&rest, 0, span_from("dp"))->size % size == 0 &&
                   layout_ranks(&rest) == ranks
               ? &layout->dimensions[experts - rest.dimensions]
               : NULL;
}
