#include "api/walk.h"

#include <errno.h>

#include "base/error.h"

static void visit(struct walk *walk, const struct store *store, const struct entity *entity,
                  struct range range)
{
    walk->is_found = true;
    range = series_range(entity, range);
    if (range.first <= range.last)
        walk->visit(walk, store, entity, range);
}

static void visit_list(struct walk *walk, const struct store *store, const struct list *entities,
                       struct range range)
{
    LIST_EACH (struct entity, entity, entities, link)
        if (entity->is.scope == walk->scope && entity->is.id == walk->id)
            visit(walk, store, entity, range);
}

static void cover(struct walk *walk, const struct store *store, struct range range)
{
    walk->covered_ns += series_covered_ns(store, range);
    walk->samples += max64(0, range.last - range.first + 1);
}

static int take_slab(void *context, const struct store *store, struct range range)
{
    cover(context, store, range);
    visit_list(context, store, &store->ended, range);
    visit_list(context, store, &store->living, range);
    return 0;
}

/* Also tells whether the rings know the id at all. */
static void walk_rings(struct live *live, struct walk *walk)
{
    const struct store *store = rings_read(live->rings);
    struct range range =
        walk->is_quick ? store_window(store, walk->start_ns, walk->end_ns) : (struct range){0, -1};
    const struct entity *op = NULL;

    walk->is_found =
        walk->scope == SCOPE_OPERATOR && sampler_has_operator(live->sampler, walk->id, &op);
    if (walk->is_found)
        cover(walk, store, range);
    else
        take_slab(walk, store, range);
    if (op)
        visit(walk, store, op, range);
    rings_unlock(live->rings);
}

static int walk_view(cpu_sampler *sampler, struct walk *walk)
{
    struct query query = {walk->start_ns, walk->end_ns, .scopes = 1U << walk->scope, .has_id = true,
                          .id = walk->id};
    struct handle_reading reading;
    struct view view;

    view_init(&view, &query, take_slab, walk);
    int status = view_fill(&view, handle_source(sampler, &reading));
    view_free(&view);
    return status;
}

/* It may have lived outside the window. */
static int look_in_totals(cpu_sampler *sampler, struct walk *walk)
{
    struct summary summary;
    int status = handle_summarize(sampler, &summary);

    if (status)
        return status;
    for (enum book book = 0; book < BOOK_COUNT; book++) {
        const struct page *page = &summary.ledger.pages[book];
        for (size_t i = 0; i < page->count && book_scopes[book] == walk->scope; i++)
            walk->is_found |= page->rows[i]->is.id == walk->id;
    }
    summary_free(&summary);
    return 0;
}

int walk_window(cpu_sampler *sampler, struct walk *walk)
{
    int status = handle_check(sampler);

    if (status)
        return status;
    if (walk->start_ns > walk->end_ns)
        return error_set(-EINVAL, "the window starts after it ends");
    if (sampler->live)
        walk_rings(sampler->live, walk);
    if (!(sampler->live && walk->is_quick) && (status = walk_view(sampler, walk)))
        return status;
    if (!walk->is_found && !sampler->live && (status = look_in_totals(sampler, walk)))
        return status;

    bool is_single = walk->id == 0 && (walk->scope == SCOPE_SYSTEM || walk->scope == SCOPE_TREE);
    if (!walk->is_found && !(is_single && walk->samples == 0))
        return error_set(-ENOENT, "no %s has id %d", scope_names[walk->scope], walk->id);
    return walk->samples ? 0 : error_set(-ENODATA, "no sample lies in that window");
}
