"""The platforms. Each runs inside/steps.sh in a root that has only glibc 2.28, BusyBox and Python.

bare       An ordinary user, with no /sys, no /dev/shm, and none of Linux 5's calls that we use.
wheel      The same, with what pip installs from the wheel in place of the tarball.
docker-20  Root, under runc with Docker 20.10's default capabilities, seccomp and masked paths.
docker     The same, but process_vm_readv is allowed, as it is from Docker 23.
kernel     An ordinary user on Debian's kernel: cgroup version 2 alone, Yama's scope 1, no perf.
aarch64    The same on an emulated Arm machine, but with perf.
"""

import base64
import errno
import json
import os
import re
import shutil
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
INSIDE = Path(__file__).parent / "inside"
FETCHED = ROOT / "build-platforms"
DOCKER = FETCHED / (
    "x86_64/golang-github-docker-docker-dev/usr/share/gocode/src/github.com/docker/docker"
)
VERSION = re.search(r"project\(mssample VERSION (\S+)", (ROOT / "CMakeLists.txt").read_text())[1]
MACHINES = ("kernel", "aarch64")
NEW_CALLS = re.findall(r"#define SYS_(\w+)", (ROOT / "base/old_system.h").read_text())
USER = 1000
TIMEOUT_S = 900


def run(*command, **options):
    options = {"stdout": subprocess.PIPE, "timeout": TIMEOUT_S} | options
    if "input" not in options:
        options["stdin"] = subprocess.DEVNULL
    return subprocess.run(command, check=True, **options).stdout


def arch_of(platform):
    return "aarch64" if platform == "aarch64" else "x86_64"


def tarball_of(arch):
    return ROOT / f"dist/mssample-{VERSION}-linux-{arch}.tar.gz"


def tool(arch, name):
    return ROOT / f"build-toolchain/{arch}/compiler/bin/{arch}-conda-linux-gnu-{name}"


def pack_wheel(folder, tarball):
    (wheel,) = ROOT.glob(f"dist/mssample-{VERSION}-*manylinux*.whl")
    pip = [ROOT / "build-wheel-tools/bin/python", "-m", "pip", "install", "-q", "--no-index"]
    run(*pip, "--ignore-installed", "--prefix", folder / "mssample-wheel", wheel)
    run("tar", "-C", folder, "-czf", tarball, "mssample-wheel")


def make_root(root, platform):
    arch = arch_of(platform)
    for folder in ("bin", "dev", "etc", "lib64", "proc", "sys", "tmp/results", "python/bin"):
        (root / folder).mkdir(parents=True)
    for folder in ("tmp", "tmp/results"):
        (root / folder).chmod(0o1777)
    (root / "lib").symlink_to("lib64")
    (root / "etc/passwd").write_text(f"user:x:{USER}:{USER}::/tmp:/bin/sh\n")

    glibc = Path(run(tool(arch, "gcc"), "-print-sysroot", text=True).strip()) / "lib64"
    for name in ("ld-linux-*", "libc", "libm", "libdl", "libpthread", "librt", "libutil"):
        for file in glibc.glob(f"{name}.so.?"):
            shutil.copy(file, root / "lib64")

    shutil.copy(FETCHED / arch / "busybox-static/bin/busybox", root / "bin")
    for name in run(FETCHED / "x86_64/busybox-static/bin/busybox", "--list", text=True).split():
        if name != "busybox":
            (root / "bin" / name).symlink_to("busybox")

    python, library = FETCHED / arch / "python", "lib/python3.12"
    shutil.copy(python / "bin/python3.12", root / "python/bin")
    shutil.copytree(python / library / "encodings", root / "python" / library / "encodings")
    shutil.copy(python / library / "os.py", root / "python" / library)
    (root / "python" / library / "lib-dynload").mkdir()

    shutil.copytree(INSIDE, root / "inside")
    if platform == "wheel":
        pack_wheel(root.parent, root / "inside/mssample.tar.gz")
    else:
        shutil.copy(tarball_of(arch), root / "inside/mssample.tar.gz")
    for source in INSIDE.glob("*.c"):
        flags = ["-O1", "-g", "-pthread", "-lutil"]
        run(tool(arch, "gcc"), source, "-o", root / "inside" / source.stem, *flags)


def go_strings(file, after):
    """The list of strings that follows a text in Docker's source."""
    return re.findall(r'"(.*?)"', (DOCKER / file).read_text().split(after)[1].split("}")[0])


def docker_seccomp(capabilities):
    """Some of Docker's rules depend on the container, and runc takes only plain ones."""
    profile = json.loads((DOCKER / "profiles/seccomp/default.json").read_text())

    def applies(rule):
        wanted, unwanted = rule.get("includes", {}), rule.get("excludes", {})
        return (
            set(wanted.get("caps", [])) <= set(capabilities)
            and "amd64" in wanted.get("arches", ["amd64"])
            and not set(unwanted.get("caps", [])) & set(capabilities)
            and "amd64" not in unwanted.get("arches", [])
        )

    kept = ("names", "action", "args", "errnoRet")
    return {
        "defaultAction": profile["defaultAction"],
        "syscalls": [
            {key: rule[key] for key in kept if rule.get(key)}
            for rule in profile["syscalls"]
            if applies(rule)
        ],
    }


def mount(kind, where, *options):
    return {"type": kind, "source": kind, "destination": where, "options": options}


def run_in_container(root, platform):
    process = {"args": ["/inside/steps.sh"], "cwd": "/", "env": ["PATH=/bin"]}
    linux = {"namespaces": [{"type": each} for each in ("mount", "network", "uts", "pid", "ipc")]}
    mounts = [
        mount("proc", "/proc"),
        mount("tmpfs", "/dev", "mode=755"),
        mount("devpts", "/dev/pts", "newinstance", "ptmxmode=0666"),
    ]
    if platform.startswith("docker"):
        allowed = go_strings("oci/caps/defaults.go", "return []string{")
        process["capabilities"] = dict.fromkeys(("bounding", "permitted", "effective"), allowed)
        process["user"] = {"uid": 0, "gid": 0}
        linux["seccomp"] = docker_seccomp(allowed)
        if platform == "docker":
            rule = {"names": ["process_vm_readv"], "action": "SCMP_ACT_ALLOW"}
            linux["seccomp"]["syscalls"].append(rule)
        linux["maskedPaths"] = go_strings("oci/defaults.go", "MaskedPaths:")
        linux["readonlyPaths"] = go_strings("oci/defaults.go", "ReadonlyPaths:")
        mounts += [
            mount("sysfs", "/sys", "ro"),
            mount("cgroup", "/sys/fs/cgroup", "ro"),
            mount("tmpfs", "/dev/shm", "noexec", "mode=1777", "size=64m"),
        ]
    else:
        process["user"] = {"uid": USER, "gid": USER}
        rule = {"names": NEW_CALLS, "action": "SCMP_ACT_ERRNO", "errnoRet": errno.ENOSYS}
        linux["seccomp"] = {"defaultAction": "SCMP_ACT_ALLOW", "syscalls": [rule]}
    config = {"ociVersion": "1.0.2", "root": {"path": str(root)}}
    config |= {"process": process, "mounts": mounts, "linux": linux}
    (root.parent / "config.json").write_text(json.dumps(config))
    runc = ["runc", "--root", root.parent / "state"]
    run(*runc, "run", f"mssample-{os.getpid()}", cwd=root.parent, stdout=None)


def run_in_machine(root, arch):
    qemu, console, paranoid = {
        "x86_64": (["qemu-system-x86_64", "-cpu", "max"], "ttyS0", 3),
        "aarch64": (["qemu-system-aarch64", "-M", "virt", "-cpu", "neoverse-n1"], "ttyAMA0", 2),
    }[arch]
    (kernel,) = (FETCHED / arch).glob("linux-image-*/boot/vmlinuz-*")
    image = root.parent / "root.cpio"
    image.write_bytes(
        run("cpio", "--quiet", "-o", "-H", "newc", input=run("find", ".", cwd=root), cwd=root)
    )
    line = f"console={console} loglevel=1 panic=-1 rdinit=/inside/init.sh paranoid={paranoid}"
    qemu += ["-accel", "tcg", "-smp", "2", "-m", "1536", "-nodefaults", "-no-reboot"]
    qemu += ["-display", "none", "-serial", "stdio"]
    shown = run(*qemu, "-kernel", kernel, "-initrd", image, "-append", line, text=True)
    results = re.search(r"== results(.*)== end", shown, re.DOTALL)
    assert results, shown
    run("tar", "-C", root / "tmp/results", "-xz", input=base64.b64decode(results[1]))


def try_platform(platform):
    """Returns the folder of results, which stays for a person to read."""
    root = FETCHED / "runs" / platform / "root"
    shutil.rmtree(root.parent, ignore_errors=True)
    make_root(root, platform)
    if platform in MACHINES:
        run_in_machine(root, arch_of(platform))
    else:
        run_in_container(root, platform)
    return root / "tmp/results"
