"""Two hosts made of namespaces, with a link that can be slow or lossy. It needs root."""

import contextlib
import os
import subprocess
from collections.abc import Iterator
from pathlib import Path

ADDRESSES = ("192.0.2.1", "192.0.2.2")
DEVICE = "wire"
PAYLOAD_SHARE = 1448 / 1514  # of a full Ethernet frame


def shape(space: str, megabits: int, lost_percent: int) -> None:
    inside = ["ip", "netns", "exec", space]
    if megabits:
        rule = f"tc qdisc add dev {DEVICE} root tbf rate {megabits}mbit burst 32kb latency 200ms"
        subprocess.run([*inside, *rule.split()], check=True)
    if lost_percent:
        rules = (
            "add table ip lossy; add chain ip lossy in { type filter hook input priority 0; }; "
            f"add rule ip lossy in iifname {DEVICE} numgen random mod 100 < {lost_percent} drop"
        )
        subprocess.run([*inside, "nft", rules], check=True)


def write_launcher(folder: Path, spaces: list[str]) -> Path:
    """Open MPI takes the agent for ssh, which is given the host and then a command."""
    agent, launcher = folder / "agent", folder / "mpirun-across"
    agent.write_text(
        f'#!/bin/sh\nshift\nexec ip netns exec {spaces[1]} unshare -u sh -c "hostname two; $*"\n'
    )
    launcher.write_text(
        f"#!/bin/sh\nexec ip netns exec {spaces[0]} unshare -u "
        """sh -c 'hostname one; exec "$@"' sh mpirun.openmpi --allow-run-as-root --bind-to none """
        f"--mca plm_rsh_agent {agent} --mca pml ob1 --mca btl tcp,self "
        f"--mca btl_tcp_if_include {DEVICE} --mca oob_tcp_if_include {DEVICE} "
        f'-x OMP_NUM_THREADS=1 -H {",".join(ADDRESSES)} "$@"\n'
    )
    agent.chmod(0o700)
    launcher.chmod(0o700)
    return launcher


@contextlib.contextmanager
def two_hosts(folder: Path, megabits: int = 0, lost_percent: int = 0) -> Iterator[Path]:
    """Gives an mpirun that starts a rank on each."""
    spaces = [f"mssample-bench-{os.getpid()}-{side}" for side in (1, 2)]

    def ip(command: str) -> None:
        subprocess.run(["ip", *command.split()], check=True)

    with contextlib.ExitStack() as cleanup:
        for space in spaces:
            ip(f"netns add {space}")
            cleanup.callback(ip, f"netns delete {space}")
        ip(f"link add {DEVICE} netns {spaces[0]} type veth peer name {DEVICE} netns {spaces[1]}")
        for space, address in zip(spaces, ADDRESSES, strict=True):
            ip(f"-n {space} address add {address}/24 dev {DEVICE}")
            ip(f"-n {space} link set {DEVICE} up")
            ip(f"-n {space} link set lo up")
            shape(space, megabits, lost_percent)
        yield write_launcher(folder, spaces)
