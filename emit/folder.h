/* The private folder in which producers make their queues. Its sampler holds a lock on it. */
#pragma once

#include "base/buffer.h"

enum { EVENTS_FOLDER_MAX = 512 };

struct events_folder {
    char path[EVENTS_FOLDER_MAX]; /* "" if there is none */
    int fd;
    bool is_paused;
    int64_t changed_ns; /* its modification time, once a listing is sure to have seen that change */
};

int events_folder_make(struct events_folder *folder, int64_t queue_bytes);
void events_folder_remove(struct events_folder *folder);
/* While nobody takes them, each new process's queue would stay, so a paused folder gets none. */
void events_folder_pause(struct events_folder *folder);
/* True if it was paused. */
bool events_folder_resume(struct events_folder *folder);
/* For a producer: whether `fd` is open on a folder of its user's, which a sampler is draining. */
bool events_folder_wants_queues(int fd);
/* The size that the folder's name asks for; 0 if it is no such name. */
size_t events_folder_queue_bytes(const char *path);

/* Hands over a descriptor for each queue that is new, and takes its name away. */
void events_folder_take_queues(struct events_folder *folder, void (*take)(void *context, int fd),
                               void *context);
/* For a file that was handed over. Closes it, and lets producers have its room again. */
void events_folder_let_go(struct events_folder *folder, int fd);
/* The value of EVENTS_VARIABLE for children: what it is now, and this folder. */
void events_folder_add_to_list(const struct events_folder *folder, struct buffer *list);
