/* A sampler's descriptors that its host's forked children close at once. Otherwise a child would
 * keep the folder locked after the host has died, and ended processes' queues in memory. */
#pragma once

void unforked_add(int fd);
void unforked_close(int fd);
