/* Standard error while sampling. It may be a full pipe or a paused terminal, which must hold up
 * neither the ticks nor the signals, so a thread writes it. */
#pragma once

#include "base/buffer.h"

/* Text is taken from now on. There is no thread yet, so this process may still fork. */
void outbox_open(void);
void outbox_allow_thread(void);
/* From any thread. False if the outbox is not open. */
bool outbox_take(struct span text);
/* Waits for the reader, unless a signal has asked mssample to end. */
void outbox_drain(void);
