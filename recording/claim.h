/* Takes a path for a new recording without losing what was there. */
#pragma once

/* Moves an earlier file and its rotated parts aside, and returns the new file's descriptor, locked.
 * -EBUSY if the earlier one is still being written. A device or pipe is opened as it is. */
int claim_recording(const char *path, int mode);
void claim_lock(int fd);
/* A forked child shares the lock, so closing the descriptor would not release it. */
void claim_unlock(int fd);
