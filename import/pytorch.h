/* What PyTorch's profiler means by its Chrome trace events. */
#pragma once

#include "import/json_walk.h"
#include "import/profile.h"

/* Gives a region the kind, device, id and bytes that its category and arguments call for. */
void pytorch_classify(const json_t *event, struct foreign_span *span);
