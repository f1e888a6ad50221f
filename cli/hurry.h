/* Whether the user wants mssample gone, which shortens the waits at the end of a run. */
#pragma once

#include <stdbool.h>

/* For each signal that a loop takes. */
void hurry_note_signal(int signal);
/* A signal that asks to end has come since the loop took its last. */
bool hurry_is_asked_now(void);
bool hurry_was_ever_asked(void);
