/* The private folder in which producers make their rings. Its sampler holds a lock on it. */
#pragma once

#include "base/buffer.h"

enum { EVENTS_FOLDER_MAX = 512 };

struct events_folder {
    char path[EVENTS_FOLDER_MAX]; /* "" if there is none */
    int fd;
    int64_t changed_ns; /* its modification time, once a listing is sure to have seen that change */
};

int events_folder_make(struct events_folder *folder, int64_t ring_bytes);
void events_folder_remove(struct events_folder *folder);
/* Whether a sampler still holds the folder that `fd` is open on. */
bool events_folder_is_held(int fd);

/* Hands over a descriptor for each ring that is new, and takes its name away. */
void events_folder_take_rings(struct events_folder *folder, void (*take)(void *context, int fd),
                              void *context);
/* The value of EVENTS_VARIABLE for children: what it is now, and this folder. */
void events_folder_add_to_list(const struct events_folder *folder, struct buffer *list);
