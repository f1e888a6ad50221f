/* Groups the ranks of a job that hangs by where they are, and names the odd ones. */
#pragma once

#include "analysis/ranks/rank_list.h"
#include "analysis/ranks/whereabouts.h"

/* The rank that has waited longest for the others, if that is long enough to call a hang. Or NULL.
 */
const struct whereabouts *hang_find(const struct whereabouts_list *ranks);
/* Writes a finding of a hang. `unseen` has the ranks of which nothing is known. */
void hang_tell(struct finding *finding, const struct whereabouts_list *ranks,
               const struct call_tree *calls, const struct rank_list *unseen);
