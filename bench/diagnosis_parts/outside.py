"""Set-ups that run something outside the sampled tree: neighbours, and servers on loopback."""

import shutil
import sys
import tempfile
from pathlib import Path

from diagnosis_parts import inputs
from diagnosis_parts.needs import find_program
from diagnosis_parts.records import SetUp, Stage
from harness import processes, servers
from harness.peers import wait_until

NGINX_CONFIG = """\
daemon off;
worker_processes {workers};
pid nginx.pid;
events {{}}
http {{
    access_log off;
    client_body_temp_path temp;
    fastcgi_temp_path temp;
    proxy_temp_path temp;
    scgi_temp_path temp;
    uwsgi_temp_path temp;
    gzip on;
    gzip_types *;
    gzip_comp_level 6;
    server {{
        listen {host}:{port} reuseport;
        root .;
    }}
}}
"""


def busy_neighbours(stage: Stage) -> None:
    """Only beside the slow job."""
    for _ in range(3 if stage.is_slow else 0):
        stage.cleanup.enter_context(processes.running(["md5sum", "/dev/zero"]))


def writing_neighbour(stage: Stage) -> None:
    """Keeps the disk busy, with little CPU."""
    write = "dd if=/dev/zero of=neighbour.bin bs=4M count=64 oflag=direct conv=notrunc status=none"
    stage.cleanup.enter_context(processes.running(["sh", "-c", f"while {write}; do :; done"]))


def web_server(stage: Stage) -> None:
    """Gives {url} and {peer}. See programs/web_server.py for its paths."""
    inputs.text("page.txt", 0.25)(stage)
    port = servers.free_port()
    command = [sys.executable, str(inputs.PROGRAMS / "web_server.py"), str(port), "page.txt"]
    stage.cleanup.enter_context(processes.workload(command))
    stage.values |= {"peer": f"{servers.HOST}:{port}", "url": f"http://{servers.HOST}:{port}"}


def nginx(slow_workers: int, fixed_workers: int) -> SetUp:
    """A server to attach to, which compresses {url}."""

    def set_up(stage: Stage) -> None:
        root = Path(tempfile.mkdtemp(prefix="mssample-bench-"))
        stage.cleanup.callback(shutil.rmtree, root)
        inputs.write_text(root / "page.txt", inputs.MB // 4)
        for path in (root, root / "page.txt"):
            path.chmod(0o755)  # root's workers run as nobody
        port, workers = servers.free_port(), slow_workers if stage.is_slow else fixed_workers
        config = NGINX_CONFIG.format(workers=workers, host=servers.HOST, port=port)
        (root / "nginx.conf").write_text(config)
        command = [str(find_program("nginx")), "-e", "stderr", "-p", str(root), "-c", "nginx.conf"]
        master = stage.cleanup.enter_context(processes.running(command))
        wait_until(lambda: len(processes.descendants(master.pid)) == workers, "nginx")
        stage.server_pid = master.pid
        stage.values["url"] = f"http://{servers.HOST}:{port}/page.txt"

    return set_up


def postgres(*, attach: bool) -> SetUp:
    """A cluster with programs/accounts.sql in it. Gives {database}, {peer}, {psql}, {pgbench}."""

    def set_up(stage: Stage) -> None:
        programs = Path(str(find_program("initdb"))).resolve().parent
        psql = stage.cleanup.enter_context(servers.postgres(programs))["TCP"]
        processes.output_of([*psql, "-q", "-f", str(inputs.PROGRAMS / "accounts.sql")])
        login = dict(pair.split("=", 1) for pair in psql[-1].split())
        stage.values |= {"database": psql[-1], "peer": f"{login['host']}:{login['port']}"}
        stage.values |= {name: str(programs / name) for name in ("psql", "pgbench")}
        if attach:
            query = "SELECT split_part(pg_read_file('postmaster.pid'), E'\\n', 1)"
            stage.server_pid = int(processes.output_of([*psql, "-Atc", query]))

    return set_up
