/* What --mpi does once the command has ended. */
#pragma once

#include "runtime/rings.h"

/* Warns if none of its processes was measured. */
void mpi_check_measured(struct rings *rings);
