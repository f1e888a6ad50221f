"""Parses manifests away from asyncio's loop: default|processes COUNT."""

import asyncio
import sys
import tomllib
from concurrent.futures import ProcessPoolExecutor

PACKAGE = '[[package]]\nname = "lib{0}"\nversion = "1.{0}"\nneeds = ["a", "b", "c"]\n'
MANIFEST = "".join(map(PACKAGE.format, range(1000)))


def check_manifest(text: str) -> int:
    return len(tomllib.loads(text)["package"])


async def main() -> None:
    loop = asyncio.get_running_loop()
    executor = ProcessPoolExecutor(2) if sys.argv[1] == "processes" else None
    count = int(sys.argv[2])
    checks = [loop.run_in_executor(executor, check_manifest, MANIFEST) for _ in range(count)]
    print(sum(await asyncio.gather(*checks)))


if __name__ == "__main__":
    asyncio.run(main())
