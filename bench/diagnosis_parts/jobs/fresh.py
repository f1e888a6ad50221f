"""Slow jobs of all fields, written without a look at the rules or their findings."""

import json
import random
import sys
from pathlib import Path

from diagnosis_parts import cgroups, inputs, outside
from diagnosis_parts.records import SetUp, Slow, Stage
from harness import processes, servers

SAMPLES, SAMPLE_MB = 48_000, 0.008
ROLL_UP = """\
BEGIN IMMEDIATE;
INSERT INTO days SELECT value % 31, sum(value) FROM generate_series(1, 500000) GROUP BY 1;
COMMIT;
"""


def json_events(_: Stage) -> None:
    lines = (line.split() for line in inputs.corpus().decode().splitlines()[:90_000])
    events = (json.dumps({"time": float(time), "tags": tags}) + "\n" for time, *tags in lines)
    Path("events.jsonl").write_text("".join(events))
    inputs.flush("events.jsonl")


def cold_samples(stage: Stage) -> None:
    """The same bytes as small files in the order of shuffled.list, and as one shard."""
    inputs.texts("clips", [SAMPLE_MB] * SAMPLES)(stage)
    inputs.text("clips.shard", SAMPLE_MB * SAMPLES)(stage)
    names = sorted(map(str, Path("clips").iterdir()))
    random.Random(inputs.SEED).shuffle(names)
    Path("shuffled.list").write_text("\n".join(names))
    for name in (*names, "clips.shard"):
        inputs.uncached(name)(stage)


def roll_ups(_: Stage) -> None:
    start = ".timeout 60000\nPRAGMA temp_store = MEMORY;\n"
    table = "CREATE TABLE IF NOT EXISTS days (day, total);\n"
    Path("roll_up.sql").write_text(start + table + ROLL_UP * 10)


def late_neighbours(stage: Stage) -> None:
    """Only beside the slow job, once it is under way."""
    command = ["sh", "-c", "sleep 1; exec sha1sum /dev/zero"]
    for _ in range(4 if stage.is_slow else 0):
        stage.cleanup.enter_context(processes.running(command))


def upload_server(slow_rate: float, fixed_rate: float) -> SetUp:
    """Takes megabytes a second. Gives {peer}."""

    def set_up(stage: Stage) -> None:
        port, rate = servers.free_port(), slow_rate if stage.is_slow else fixed_rate
        command = [sys.executable, str(inputs.PROGRAMS / "upload_server.py"), str(port), str(rate)]
        stage.cleanup.enter_context(processes.workload(command))
        stage.values["peer"] = f"{servers.HOST}:{port}"

    return set_up


def page_list(stage: Stage) -> None:
    Path("pages.list").write_text("".join(f"{stage.values['url']}/0?{n}\n" for n in range(44)))


GREP = "git grep --no-index -c -i -E '[a-z]+(ing|ed) [a-z]+ [a-z]*q' documents"
JQ = "jq -c '.tags |= (map(select(length > 3)) | sort)' events.jsonl"
WRITERS = """sh -c 'printf "%s\\n" "$@" | xargs -P 2 -I DB sqlite3 DB ".read roll_up.sql"' sh"""
FOLDS = "{python} {programs}/boost_folds.py 2 10"
WORDS = "mawk -f {programs}/daily_words.awk -v every=1900"
STAMP = "perl {programs}/stamp_lines.pl stamps.log"
UPLOAD = (
    "sh -c 'tar -c large.txt | zstd -4 | curl -sS --fail --noproxy 127.0.0.1 -T - "
    "http://{peer}/backup'"
)
MIRROR = "sh -c 'wget -q --no-proxy $0 -i pages.list -O site.txt && xz -T1 -c site.txt'"
NIGHTLY = "flock nightly.lock sh -c 'sha256sum text.txt && flock $0 bzip2 -c access.log'"

LARGE_TEXT = inputs.text("large.txt", 120)

JOBS = [
    Slow(
        name="java_one_encoder",
        cause="one thread compresses, between stages that wait for it on bounded queues",
        third_party=False,
        needs=("javac",),
        set_up=(inputs.java_class("Shipper"), inputs.text("shipped.log", 145)),
        slow="java Shipper shipped.log 1",
        fixed="java Shipper shipped.log 2",
        kind="operator_bottleneck",
        names=("encoder", "encode", "Deflater", "deflate"),
        also_helps={"serial": "a second encoder uses the idle core"},
    ),
    Slow(
        name="git_grep_meets_cron",
        cause="four other jobs start a second after the search does",
        third_party=True,
        needs=("git",),
        set_up=(inputs.texts("documents", [0.5] * 290), late_neighbours),
        slow=GREP,
        fixed=GREP,
        kind="cpu_starved",
        names=("git", "sha1sum"),
    ),
    Slow(
        name="jq_in_small_pod",
        cause="one thread runs under a quota of 0.4 cores",
        third_party=True,
        needs=("jq",),
        set_up=(json_events, cgroups.cpu_quota(0.4, 2)),
        slow=JQ,
        fixed=JQ,
        fixed_cores=1,
        kind="cpu_throttled",
        names=("jq", "{cgroup}", "quota", "CPU limit"),
    ),
    Slow(
        name="cold_small_files",
        cause="a data set is read from the disk as small files in random order, not as a shard",
        third_party=True,
        set_up=(inputs.real_disk, cold_samples),
        slow="xargs -a shuffled.list sha256sum",
        fixed="sha256sum clips.shard",
        fixed_cores=1,
        kind="io_bound",
        names=("sha256sum", "clips"),
    ),
    Slow(
        name="sort_from_pipe",
        cause="sort takes a small buffer for a pipe, too small to share among its threads",
        third_party=True,
        set_up=(inputs.text("scores.txt", 50),),
        slow="sh -c 'cat scores.txt | sort -g'",
        fixed="sort -g scores.txt",
        kind="serial",
        names=("sort",),
        also_helps={"operator_bottleneck": "more threads in sort is the fix"},
    ),
    Slow(
        name="pool_default_chunks",
        cause="Pool.map's default chunks give all the long reads to one worker",
        third_party=False,
        slow="{python} {programs}/align_reads.py 700",
        fixed="{python} {programs}/align_reads.py 700 1",
        kind="straggler",
        names=("worker", "workers", "align", "align_reads.py"),
        also_helps={"serial": "sharing out the last chunk uses the idle core"},
    ),
    Slow(
        name="asyncio_default_executor",
        cause="asyncio's default executor parses TOML in threads",
        third_party=False,
        slow="{python} {programs}/check_manifests.py default 240",
        fixed="{python} {programs}/check_manifests.py processes 240",
        kind="gil_contention",
        names=("main", "python3", "asyncio", "check_manifests.py", "check_manifest", "tomllib"),
    ),
    Slow(
        name="sqlite_two_writers",
        cause="two writers compute inside transactions on one database",
        third_party=True,
        needs=("sqlite3",),
        set_up=(roll_ups,),
        slow=f"{WRITERS} sales.db sales.db",
        fixed=f"{WRITERS} east.db west.db",
        kind="lock_contention",
        names=("sqlite3", "sales.db"),
    ),
    Slow(
        name="openmp_in_each_worker",
        cause="each of a pool's workers starts an OpenMP thread for every core",
        third_party=True,
        needs=("sklearn",),
        set_up=(inputs.imported("sklearn.ensemble"),),
        slow=f"env -u OMP_NUM_THREADS {FOLDS}",
        fixed=f"env OMP_NUM_THREADS=1 {FOLDS}",
        kind="oversubscribed",
        names=("worker", "workers", "boost_folds.py", "fit_fold", "fit", "libgomp"),
    ),
    Slow(
        name="training_collects_each_step",
        cause="a training loop calls gc.collect after every step",
        third_party=False,
        needs=("numpy",),
        set_up=(inputs.imported("numpy"),),
        slow="{python} {programs}/train_collecting.py 100 1",
        fixed="{python} {programs}/train_collecting.py 100 100",
        fixed_cores=1,
        kind="gc_bound",
        names=("main", "python3", "train_collecting.py", "train"),
    ),
    Slow(
        name="awk_calls_date",
        cause="awk starts a shell and date for each time that it formats",
        third_party=True,
        needs=("mawk",),
        set_up=(LARGE_TEXT,),
        slow=f"{WORDS} -v with=date large.txt",
        fixed=f"{WORDS} -v with=strftime large.txt",
        fixed_cores=1,
        kind="process_churn",
        names=("mawk", "date", "sh"),
    ),
    Slow(
        name="perl_without_tz",
        cause="without TZ, the C library looks at /etc/localtime for each time that it converts",
        third_party=True,
        needs=("perl",),
        set_up=(inputs.text("stamps.log", 30),),
        slow=f"env -u TZ {STAMP}",
        fixed=f"env TZ=:/etc/localtime {STAMP}",
        fixed_cores=1,
        kind="syscall_bound",
        names=("perl", "stamp_lines.pl", "localtime"),
    ),
    Slow(
        name="backup_to_slow_store",
        cause="the receiver of a streamed backup takes only 9 MB a second",
        third_party=True,
        needs=("curl", "zstd"),
        set_up=(LARGE_TEXT, upload_server(9, 1000)),
        slow=UPLOAD,
        fixed=UPLOAD,
        fixed_cores=1,
        kind="network_bound",
        names=("{peer}", "curl"),
    ),
    Slow(
        name="wget_waits_between_pages",
        cause="the first phase of an archiving script pauses after each page of its own server",
        third_party=True,
        needs=("wget", "xz"),
        set_up=(outside.web_server, page_list),
        slow=f"{MIRROR} --wait=0.085",
        fixed=f"{MIRROR} --wait=0",
        fixed_cores=1,
        kind="sleeping",
        names=("wget",),
    ),
    Slow(
        name="flock_inside_flock",
        cause="a script's second step asks for the lock that its wrapper holds",
        third_party=True,
        needs=("bzip2",),
        set_up=(inputs.text("access.log", 36), inputs.text("text.txt", 54)),
        slow=f"{NIGHTLY} nightly.lock",
        fixed=f"{NIGHTLY} archive.lock",
        fixed_cores=1,
        hangs=True,
        kind="deadlock",
        names=("flock", "nightly.lock"),
        also_helps={
            "stalled": "it shows the wait for the lock",
            "lock_contention": "it points at the same lock",
        },
    ),
]
