/* Under srun, torchrun has its node's number as a rank, though it only starts the real ones. */
#pragma once

#include "store/ledger.h"

/* Puts in `ranks` those that start other ranks, and are not known to be one themselves. False if
 * memory ran out. */
bool launchers_find(struct intmap *ranks, const struct page *processes);
