/* An intrusive, doubly linked list. Zeroed memory is an empty list, or a link in none. */
#pragma once

#include "base/base.h"

struct link {
    struct link *previous, *next;
};

struct list {
    struct link *first, *last;
    size_t count;
};

static inline void *list_owner(const struct link *link, size_t offset)
{
    return link ? (char *)link - offset : NULL;
}

#define LIST_ITEM(link, type, member) ((type *)list_owner((link), offsetof(type, member)))

/* NOLINTBEGIN(bugprone-macro-parentheses): a type can't be in parentheses */
#define LIST_EACH(type, item, list, member)                         \
    for (type *item = LIST_ITEM((list)->first, type, member); item; \
         item = LIST_ITEM(item->member.next, type, member))

/* The body may remove or free `item`. */
#define LIST_EACH_SAFE(type, item, list, member)                                   \
    for (type *item = LIST_ITEM((list)->first, type, member), *item##_next = NULL; \
         item && (item##_next = LIST_ITEM(item->member.next, type, member), true); \
         item = item##_next)
/* NOLINTEND(bugprone-macro-parentheses) */

/* At the end, if `next` is NULL. */
static inline void list_insert_before(struct list *list, struct link *next, struct link *link)
{
    *link = (struct link){.previous = next ? next->previous : list->last, .next = next};
    *(link->previous ? &link->previous->next : &list->first) = link;
    *(next ? &next->previous : &list->last) = link;
    list->count++;
}

static inline void list_append(struct list *list, struct link *link)
{
    list_insert_before(list, NULL, link);
}

static inline void list_remove(struct list *list, struct link *link)
{
    *(link->previous ? &link->previous->next : &list->first) = link->next;
    *(link->next ? &link->next->previous : &list->last) = link->previous;
    *link = (struct link){0};
    list->count--;
}

/* For a link that is in this list or in none. */
static inline bool list_holds(const struct list *list, const struct link *link)
{
    return link->previous || list->first == link;
}

/* Likewise. */
static inline void list_discard(struct list *list, struct link *link)
{
    if (list_holds(list, link))
        list_remove(list, link);
}
