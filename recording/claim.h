/* Takes a path for a new recording without losing what was there. */
#pragma once

#include "base/file_lock.h"

/* Moves an earlier file and its rotated parts aside, and returns the new file's descriptor, locked.
 * -EBUSY if the earlier one is still being written. A device or pipe is opened as it is. */
int claim_recording(const char *path, int mode, struct file_lock *lock);
