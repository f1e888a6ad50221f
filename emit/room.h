/* Keeps a sampler's queues and tables to a share of what their file system has free. The job needs
 * /dev/shm too, and dies of SIGBUS if it is full.
 *
 * A small file in the folder says how much is taken. Producers add to it, and the sampler takes off
 * what it lets go. Version 1.0.0 does neither, so a missing file counts as nothing taken. */
#pragma once

#include "base/base.h"

enum { ROOM_SHARE = 8 }; /* one part in so many */

/* Each takes a descriptor of the folder. */
void room_make(int folder);
/* Gives the file `fd` its pages, `header + body` bytes, and returns the body's size. While there is
 * too little room, that is halved, down to `least_body`; then it is 0. */
size_t room_claim(int folder, int fd, size_t header, size_t body, size_t least_body);
void room_give_back(int folder, size_t file_bytes);
