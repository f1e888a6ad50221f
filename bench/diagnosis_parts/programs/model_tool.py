"""A tool whose checksum command needs none of its libraries: eager|lazy FILE."""

import hashlib
import importlib
import sys

LIBRARIES = ["torch", "pandas", "sklearn.ensemble", "sklearn.manifold", "scipy.signal"]


def checksum(path: str) -> str:
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha3_512").hexdigest()


if __name__ == "__main__":
    for library in LIBRARIES if sys.argv[1] == "eager" else []:
        importlib.import_module(library)
    print(checksum(sys.argv[2]))
