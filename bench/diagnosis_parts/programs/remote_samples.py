"""Computes features of samples that it reads one at a time: URL|FILE COUNT."""

import sys
import urllib.request
from pathlib import Path

import numpy


def fetch_sample(source: str) -> bytes:
    if not source.startswith("http:"):
        return Path(source).read_bytes()
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with direct.open(source) as response:
        return bytes(response.read())


def features(sample: bytes) -> float:
    signal = numpy.frombuffer(sample, numpy.uint8)
    return float(numpy.sort(numpy.abs(numpy.fft.fft(signal))).mean())


if __name__ == "__main__":
    print(sum(features(fetch_sample(sys.argv[1])) for _ in range(int(sys.argv[2]))))
