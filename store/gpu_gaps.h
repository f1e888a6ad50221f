/* Why some of a GPU's figures are null. Each is a bit of gpu.gaps, so its number is for ever. */
#pragma once

enum gpu_gap {
    GAP_UNSUPPORTED,
    GAP_DENIED,
    GAP_MIG,
    GAP_LOST,
    GAP_FOREIGN_PIDS,
    GAP_CROWDED,
    GAP_SILENT,
    GAP_FAILED,
    GAP_UNLISTED, /* never stored: it follows from the whole run */
    GAP_JUNK,
    GAP_MPS,
    GAP_COUNT
};
