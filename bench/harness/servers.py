"""Private servers on loopback. They run outside the sampled tree, and end with their block."""

import contextlib
import os
import pwd
import secrets
import signal
import socket
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

from harness import processes
from harness.attached import STOP_TIMEOUT_S
from harness.peers import wait_until
from harness.settings import python_job

HOST = "127.0.0.1"
GIT_FILE_BYTES = 32 * 1024


def free_port() -> int:
    with socket.create_server((HOST, 0)) as listener:
        return int(listener.getsockname()[1])


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((HOST, port)) == 0


@contextlib.contextmanager
def slow_server() -> Iterator[int]:
    """Gives its port."""
    port = free_port()
    with processes.workload([*python_job("slow_server.py"), str(port)]):
        yield port


@contextlib.contextmanager
def git_daemon(folder: Path, files: int) -> Iterator[str]:
    """Gives the URL of a new repository. Its objects are loose, so the server has work to do."""
    folder.mkdir()
    for number in range(files):
        (folder / f"{number}.txt").write_text(secrets.token_hex(GIT_FILE_BYTES // 2))
    git = ["git", "-C", str(folder), "-c", "user.name=bench", "-c", "user.email=bench@localhost"]
    for words in ("init -q", "add .", "commit -q --no-gpg-sign -m files"):
        processes.output_of([*git, *words.split()])
    port = free_port()
    flags = [f"--listen={HOST}", f"--port={port}", f"--base-path={folder}", "--export-all"]
    with processes.running(["git", "daemon", "--log-destination=none", *flags]):
        wait_until(lambda: is_listening(port), "git daemon")
        yield f"git://{HOST}:{port}/.git"


def postgres_programs() -> Path | None:
    """Debian keeps the server's programs off the PATH."""
    found = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
    return found[-1].parent if found else None


def as_owner_of(folder: str) -> list[str]:
    """PostgreSQL refuses to run as root, so root hands the folder to nobody."""
    if os.geteuid() != 0:
        return []
    user = pwd.getpwnam("nobody")
    os.chown(folder, user.pw_uid, user.pw_gid)
    ids = [f"--reuid={user.pw_uid}", f"--regid={user.pw_gid}", "--clear-groups"]
    return ["setpriv", *ids, "--pdeathsig=keep", "env", "-C", folder]


@contextlib.contextmanager
def postgres(programs: Path) -> Iterator[dict[str, list[str]]]:
    """Gives the psql command that reaches a new cluster, for each kind of socket."""
    port, password = free_port(), secrets.token_hex()
    with tempfile.TemporaryDirectory(prefix="mssample-bench-") as folder:
        owner = as_owner_of(folder)
        initdb = [str(programs / "initdb"), "-D", f"{folder}/data", "-U", "bench", "--no-sync"]
        for name, text, mode in (
            ("password", password, 0o644),  # the folder is private
            ("pgpass", f"*:*:*:bench:{password}", 0o600),
        ):
            Path(folder, name).write_text(text)
            Path(folder, name).chmod(mode)
        processes.output_of([*owner, *initdb, "-A", "scram-sha-256", f"--pwfile={folder}/password"])
        server = [str(programs / "postgres"), "-D", f"{folder}/data", "--log_min_messages=panic"]
        address = ["-h", HOST, "-p", str(port)]
        is_ready = [str(programs / "pg_isready"), "-q", *address]
        login = f"port={port} user=bench dbname=postgres passfile={folder}/pgpass"
        with processes.running([*owner, *server, *address, "-k", folder]) as process:
            try:
                wait_until(lambda: subprocess.call(is_ready) == 0, "PostgreSQL")
                yield {
                    kind: [str(programs / "psql"), "-X", "-d", f"host={host} {login}"]
                    for kind, host in (("TCP", HOST), ("a Unix socket", folder))
                }
            finally:
                process.send_signal(signal.SIGINT)  # a kill would leak its shared memory
                process.wait(STOP_TIMEOUT_S)
