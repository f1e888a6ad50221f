"""A reader of recordings, written from docs/recording.md alone."""

import struct
import zlib
from itertools import accumulate

import msgpack
import zstandard

SYNC = b"\xf5MSSFRM\x9a"


def frames(data):
    """Yields the kind and payload of each intact frame that it knows."""
    assert data[:16] == b"\x89MSSAMPLE\r\n\x1a" + struct.pack("<I", 1)
    at = 16
    while 0 <= (at := data.find(SYNC, at)) <= len(data) - 48:
        kind, size, raw, _, _, _, checksum, own = struct.unpack_from("<4I2q2I", data, at + 8)
        packed = data[at + 48 : at + 48 + size]
        is_intact = (zlib.crc32(data[at : at + 44]), zlib.crc32(packed)) == (own, checksum)
        if is_intact and kind in (1, 2, 3):
            yield kind, msgpack.unpackb(zstandard.decompress(packed, raw))
        at += 48 + size if is_intact else 1


def events(data):
    """Yields each event's kind, domain, name, length in ns and thread."""
    for payload in (payload for kind, payload in frames(data) if kind == 3):
        columns = (
            accumulate(payload[key] + [0] * (payload["count"] - len(payload[key])))
            for key in ("label", "length", "tid")
        )
        for label, length, tid in zip(*columns, strict=True):
            yield *payload["labels"][label], length, tid


def counters(data):
    """The latest totals, as {(pid, domain, name, id): [count, ns, bytes]}."""
    rows = {row[0]: row for _, payload in frames(data) for row in payload.get("counters", [])}
    totals = {}
    for row in rows.values():
        before = totals.get(tuple(row[1:5]), [0, 0, 0])
        totals[tuple(row[1:5])] = [a + b for a, b in zip(before, row[5:8], strict=True)]
    return totals


def read(*parts):
    """A whole run's times in ns, and its series as {(scope, uid, name, metric): values}."""
    times, entities, changes = [], {}, {}
    for kind, payload in (frame for part in parts for frame in frames(part)):
        if kind == 1:
            metrics = payload["metrics"]
        if kind != 2:
            continue
        times += accumulate(payload["times"])
        entities |= {item[0]: item[:7] for item in payload["entities"]}
        for uid, metric, offset, before, *deltas in payload["columns"]:
            start = payload["first"] + offset
            kept = [change for change in changes.get((uid, metric), []) if change[0] < start]
            values = list(accumulate(deltas, initial=before))[1:]
            changes[uid, metric] = kept + list(enumerate(values, start))

    def stored(uid, metric, sample):
        earlier = [value for at, value in changes.get((uid, metric), []) if at <= sample]
        starts_known = metrics[metric]["kind"] == "counter" and not metrics[metric].get("optional")
        return earlier[-1] if earlier else 0 if starts_known else -1

    def growth(uid, metric, sample):
        if metrics[metric]["of"] is not None:
            whole, part = (growth(uid, metrics[metric][key], sample) for key in ("of", "minus"))
            return None if None in (whole, part) else max(0, whole - part)
        before, after = stored(uid, metric, sample - 1), stored(uid, metric, sample)
        return after - before if sample > 0 and 0 <= before <= after else None

    def exported(uid, metric, sample):
        about = metrics[metric]
        if about["kind"] == "gauge":
            value = stored(uid, metric, sample)
            is_milli = about["unit"] in ("millicores", "milliwatts")
            return None if value < 0 else value / 1000 if is_milli else value
        if (grown := growth(uid, metric, sample)) is None:
            return None
        if about["per"] is not None:
            whole = growth(uid, about["per"], sample)
            return 100 * grown / whole if whole else None
        seconds = (times[sample] - times[sample - 1]) / 1e9
        return grown / seconds / {"microseconds": 1e4, "millijoules": 1e3}.get(about["unit"], 1)

    return times, {
        (scope, uid, name, about["name"]): [
            exported(uid, metric, sample)
            for sample in range(first, len(times) if last is None else last + 1)
        ]
        for uid, scope, _, _, name, first, last in entities.values()
        for metric, about in enumerate(metrics)
        if scope in about["scopes"]
        and (scope == "gpu" or not about.get("optional") or (uid, metric) in changes)
    }
