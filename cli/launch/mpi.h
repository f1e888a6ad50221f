/* What --mpi does once the command has ended. */
#pragma once

#include "runtime/rings.h"

/* For --mpi, once the command has ended: warns if none of its processes was measured. */
void mpi_check_measured(struct rings *rings);
