"""Steers the stand-in for NVML; tests/nvml/stand_in.c lists what a scene may say."""

import os
from pathlib import Path

from harness import WORKLOADS

PROCESS_BYTES = 1_616_904_192
RESERVED_BYTES = 503_316_480
TOTAL_BYTES = 85_520_809_984
WATTS = 112.518


class Driver:
    """Give `env` to mssample."""

    def __init__(self, *lines, kind="nvml"):
        self._scene, self._log = Path("scene").resolve(), Path("calls").resolve()
        self.env = os.environ | {
            "LD_LIBRARY_PATH": f"/nowhere::{WORKLOADS / kind}",
            "NVML_SCENE": str(self._scene),
            "NVML_LOG": str(self._log),
        }
        self.show(*lines)

    def show(self, *lines):
        Path("next-scene").write_text("".join(f"{line}\n" for line in lines))
        Path("next-scene").replace(self._scene)

    def calls(self):
        """(name, device, thread) of each so far."""
        lines = self._log.read_text().split("\n")[:-1] if self._log.exists() else []
        return [(name, int(device), int(tid)) for name, device, tid in map(str.split, lines)]
