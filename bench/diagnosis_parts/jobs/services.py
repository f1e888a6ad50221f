"""Slow servers, and their clients."""

from diagnosis_parts import inputs, outside
from diagnosis_parts.records import Slow

CURL = "curl --no-progress-meter --fail --noproxy 127.0.0.1"
# New connections are spread evenly over the workers.
LOAD = f"{CURL} -Z --parallel-immediate -H Accept-Encoding:gzip -H Connection:close"
PGBENCH = "{pgbench} --no-vacuum {database} -f {programs}/"
STATEMENTS = (
    "SELECT (SELECT sum(amount) FROM {} WHERE account = accounts.id) FROM accounts LIMIT 300"
)
EXPORT = """sh -c '"$0" -XAt -d "$1" -c "$2" -c "TABLE payments" | xz -T1' {psql} {database}"""
POSTGRES = ("postgres", "backend", "client backend")

JOBS = [
    Slow(
        name="nginx_one_worker",
        cause="nginx compresses every reply in its one worker",
        third_party=True,
        needs=("nginx", "curl"),
        set_up=(outside.nginx(1, 2),),
        slow=f"{LOAD} {{url}}?[1-600]",
        fixed=f"{LOAD} {{url}}?[1-600]",
        kind="serial",
        names=("nginx", "worker"),
        also_helps={"operator_bottleneck": "more workers is the fix"},
    ),
    Slow(
        name="postgres_hot_row",
        cause="every transaction holds the lock of the same row",
        third_party=True,
        needs=("initdb",),
        set_up=(outside.postgres(attach=True),),
        slow=f"{PGBENCH}transfer.pgbench -c 2 -t 40 -D accounts=1",
        fixed=f"{PGBENCH}transfer.pgbench -c 2 -t 40 -D accounts=2",
        kind="lock_contention",
        names=(*POSTGRES, "UPDATE"),
    ),
    Slow(
        name="postgres_commit_each_row",
        cause="each row is committed, and waits for the log to reach the disk",
        third_party=True,
        needs=("initdb",),
        set_up=(outside.postgres(attach=True),),
        slow=f"{PGBENCH}events.pgbench -c 2 -t 1 -D events=5000 -D per_commit=1",
        fixed=f"{PGBENCH}events.pgbench -c 2 -t 1 -D events=5000 -D per_commit=1000",
        kind="io_bound",
        names=(*POSTGRES, "pg_wal", "CALL"),
    ),
    Slow(
        name="psql_waits_for_scans",
        cause="an export waits for a server that has no index for its query",
        third_party=True,
        needs=("initdb", "xz"),
        set_up=(outside.postgres(attach=False),),
        slow=f"{EXPORT} '{STATEMENTS.format('payments')}'",
        fixed=f"{EXPORT} '{STATEMENTS.format('indexed_payments')}'",
        fixed_cores=1,
        kind="network_bound",
        names=("{peer}", "postgres"),
    ),
    Slow(
        name="java_small_heap",
        cause="the live objects nearly fill the JVM's heap",
        third_party=True,
        needs=("javac",),
        set_up=(inputs.java_class("Cache"),),
        slow="java -Xmx250m Cache 1000000 10000000",
        fixed="java -Xmx2g -Xms2g Cache 1000000 10000000",
        kind="gc_bound",
        names=("java", "GC Thread", "G1"),
    ),
    Slow(
        name="java_synchronized",
        cause="a pool's threads share one object with a synchronized method",
        third_party=True,
        needs=("javac",),
        set_up=(inputs.java_class("Signer"),),
        slow="java Signer shared 1000",
        fixed="java Signer own 1000",
        kind="lock_contention",
        names=("java", "Signer", "sign", "pool-1-thread"),
    ),
    Slow(
        name="node_small_nursery",
        cause="Node's space for young objects is smaller than one page's garbage",
        third_party=True,
        needs=("node",),
        slow="node --max-semi-space-size=1 {programs}/render.js 200000 250",
        fixed="node --min-semi-space-size=64 --max-semi-space-size=64 "
        "{programs}/render.js 200000 250",
        fixed_cores=1,
        kind="gc_bound",
        names=("node", "render.js", "renderPage"),
    ),
    Slow(
        name="curl_unanswered",
        cause="the server accepts a request and never answers",
        third_party=True,
        needs=("curl", "xz"),
        set_up=(outside.web_server,),
        slow=f"sh -c '{CURL} {{url}}/3600000?[1-20] | xz -T1'",
        fixed=f"sh -c '{CURL} {{url}}/0?[1-20] | xz -T1'",
        fixed_cores=1,
        hangs=True,
        kind="stalled",
        names=("{peer}", "curl"),
        also_helps={"network_bound": "it points at the same server"},
    ),
    Slow(
        name="curl_slow_server",
        cause="a mirror takes 50 ms to answer each request",
        third_party=True,
        needs=("curl",),
        set_up=(outside.web_server,),
        slow=f"sh -c '{CURL} {{url}}/50?[1-100] | gzip -9'",
        fixed=f"sh -c '{CURL} {{url}}/0?[1-100] | gzip -9'",
        fixed_cores=1,
        kind="network_bound",
        names=("{peer}",),
    ),
]
