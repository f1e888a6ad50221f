"""Takes recordings apart, puts them together again, and reads them through mssample."""

import json
import struct
import zlib
from dataclasses import dataclass
from pathlib import Path

import msgpack
import pytest
import zstandard

import doc_reader
from harness import ROOT, run, wait_until
from outputs import Timeline, strict_json

KEPT = ROOT / "tests" / "data" / "version1.mss"
PREAMBLE = KEPT.read_bytes()[:16]
HEADER_BYTES = 48
STATE, SAMPLES = 1, 2


@dataclass
class Frame:
    kind: int
    after_ns: int
    until_ns: int
    payload: object  # bytes are taken as msgpack that is already encoded
    start: int = 0
    end: int = 0

    def encode(self, back=0, raw_bytes=None, packed_bytes=None):
        raw = self.payload if isinstance(self.payload, bytes) else msgpack.packb(self.payload)
        packed = zstandard.compress(raw)
        sizes = (packed_bytes or len(packed), raw_bytes or len(raw), back)
        fields = (self.kind, *sizes, self.after_ns, self.until_ns, zlib.crc32(packed))
        header = doc_reader.SYNC + struct.pack("<4I2qI", *fields)
        return header + struct.pack("<I", zlib.crc32(header)) + packed


def split(path):
    """The frames of a file that is undamaged, but may end in the middle of one."""
    data, frames, at = Path(path).read_bytes(), [], len(PREAMBLE)
    while at + HEADER_BYTES <= len(data):
        kind, size, raw, _, after_ns, until_ns = struct.unpack_from("<4I2q", data, at + 8)
        end = at + HEADER_BYTES + size
        if end > len(data):
            break
        payload = msgpack.unpackb(zstandard.decompress(data[end - size : end], raw))
        frames.append(Frame(kind, after_ns, until_ns, payload, at, end))
        at = end
    return frames


def join(frames):
    data, state_at = PREAMBLE, len(PREAMBLE)
    for frame in frames:
        state_at = len(data) if frame.kind == STATE else state_at
        data += frame.encode(back=len(data) - state_at)
    return data


def saved(data, name="changed.mss"):
    Path(name).write_bytes(data)
    return name


def config(**keys):
    """Writes config.yaml, and returns the flags that name it."""
    Path("config.new").write_text(json.dumps(keys))
    Path("config.new").replace("config.yaml")
    return "--config", "config.yaml"


def succeed(*args, **options):
    result = run(*args, **options)
    assert result.returncode == 0, result.stderr
    return result


def refusal(code, *args):
    """The one line with which mssample refuses."""
    result = run(*args)
    assert (result.returncode, result.stdout) == (code, ""), result.stderr
    (line,) = result.stderr.splitlines()
    return line


def report(*args):
    return strict_json(succeed("report", "--json", *args).stdout)


def export(*args):
    return strict_json(succeed("export", "--format", "json", *args).stdout)


def timeline(*args):
    return Timeline([export(*args)])


def await_frame(path, condition):
    """Waits until a growing recording has a frame that meets `condition`."""
    return wait_until(
        lambda: Path(path).exists() and next(filter(condition, split(path)), None),
        f"a frame in {path}",
    )


def assert_doc_reader_agrees(window, *parts):
    times_ns, series = doc_reader.read(*(Path(part).read_bytes() for part in parts))
    assert window["time_s"] == [time_ns / 1e9 for time_ns in times_ns]
    shown = {key[1] for key in series if key[0] not in ("sampler", "wait", "wall", "peer")}
    assert shown == {each["uid"] for each in window["series"]}
    for each in window["series"]:
        key = (each["scope"], each["uid"], each["name"], each["metric"])
        # A metric that is newer than the file is null throughout.
        expected = series.get(key, [None] * len(each["values"]))
        assert each["values"] == pytest.approx(expected, rel=1e-12, abs=0.00051), key
