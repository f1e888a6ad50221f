"""Loads many small records, which all stay alive: collect|pause BATCHES."""

import gc
import json
import sys

RECORDS = 300_000
RECORD = '{"tags": [[1], [2], []], "place": {"path": [[], []]}}'


def load_records(document: str) -> int:
    return len(json.loads(document))


if __name__ == "__main__":
    if sys.argv[1] == "pause":
        gc.disable()
    batch = f"[{','.join([RECORD] * RECORDS)}]"
    print(sum(load_records(batch) for _ in range(int(sys.argv[2]))))
