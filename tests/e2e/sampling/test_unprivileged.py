"""Without privilege: all that is readable, and null with one line of reason for the rest."""

import resource
import shutil
import tempfile
from pathlib import Path

import psutil
import pytest

from harness import ACTOR, MIB, MSSAMPLE, actor, require
from outputs import one
from sampling import cpu_close_to

NOBODY = 65534
AS_NOBODY = ["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"]
# In a PID namespace too, since older kernels share a namespace's /proc options among its mounts.
WITH_HIDEPID = [
    *["unshare", "--mount", "--pid", "--fork", "--kill-child", "sh", "-c"],
    'mount -t proc -o hidepid=2 proc /proc && "$@"',
    "sh",
]


@pytest.fixture
def as_nobody(sample, cleanup, monkeypatch):
    """Like `sample`, for a user who can't read the build folder. The actor is ./actor."""
    require(*AS_NOBODY, "true")
    folder = Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="mssample-test-")))
    for program in (MSSAMPLE, ACTOR):
        shutil.copy(program, folder)
    shutil.chown(folder, NOBODY, NOBODY)
    monkeypatch.chdir(folder)

    def start_sampling(*args, prefix=(), at=folder, **options):
        program = folder / MSSAMPLE.name
        return sample(*args, folder=at, program=program, prefix=[*prefix, *AS_NOBODY], **options)

    return start_sampling


@pytest.mark.parametrize("prefix", [[], WITH_HIDEPID], ids=["plain", "hidepid"])
def test_own_command_is_fully_readable(as_nobody, prefix):
    require(*prefix, "true")
    script = "touch 32 fork [ burn 80 write 8 say child pause ] wait write 4 say end"
    job = as_nobody("--", *actor(script, program="./actor"), prefix=prefix)
    job.sample_at("child")
    summary = job.finish()

    assert summary["cpu"]["total_s"] == cpu_close_to(job.expect("end")["family_cpu_s"])
    assert summary["io"]["write_all_bytes"] == pytest.approx(12 * MIB, rel=0.01)
    assert summary["memory"]["peak_bytes"] == pytest.approx(32 * MIB, rel=0.1)
    assert summary["losses"]["unreadable_tasks"] == 0
    assert not job.warnings


def test_another_users_process_gives_cpu_and_rss_but_null_io(as_nobody, start):
    script = "fork [ hold ] touch 32 say ready pause burn 80 write 8 say end hold"
    target = start(*actor(script))
    ready = target.expect("ready")
    job = as_nobody("--pid", target.pid)
    job.await_samples()
    target.resume()
    end = target.expect("end")
    job.await_samples()
    target.release()
    summary = job.finish()

    row = one(summary["processes"], pid=target.pid)
    assert row["cpu_s"] == cpu_close_to(end["process_cpu_s"] - ready["process_cpu_s"])
    assert row["peak_rss_bytes"] >= 32 * MIB
    assert row["write_all_bytes"] is None
    assert set(summary["io"].values()) == {None}
    assert summary["losses"]["unreadable_tasks"] == 2
    assert not any(series.known for series in job.timeline().select(metric="io.write_all"))
    (line,) = job.warnings
    assert "denied" in line.lower()


def test_hidden_child_is_still_in_the_total(as_nobody):
    require(*WITH_HIDEPID, "true")
    script = "say ready pause fork [ undumpable burn 100 say child pause ] wait say end"
    job = as_nobody("--", *actor(script, program="./actor"), prefix=WITH_HIDEPID)
    job.sample_at("ready")
    family = psutil.Process(job.pid).children(recursive=True)
    # Parents come first, and its helper has the same name until it has run.
    sampler = next(each for each in family if each.name() == "mssample")
    with job.stopped(sampler.pid):  # so that no tick sees the child before it hides
        job.resume()
        job.expect("child")
    job.await_samples()
    summary = job.finish()

    assert summary["cpu"]["total_s"] == cpu_close_to(job.expect("end")["family_cpu_s"])
    assert len(job.warnings) == 1


@pytest.mark.usefixtures("perf_events")
def test_programs_at_once_get_smaller_buffers_and_then_the_limit_by_name(as_nobody):
    settings = Path("/proc/sys/kernel")
    if int((settings / "perf_event_paranoid").read_text()) not in range(3):
        pytest.skip("needs perf events for users, with their limit on locked memory")
    if int((settings / "perf_event_mlock_kb").read_text()) != 516 or resource.getpagesize() != 4096:
        pytest.skip("needs the usual allowance of locked memory for perf")
    script = "say ready pause fork [ name brief burn 5 ] wait"
    jobs = []
    for _ in range(6):
        folder = Path(tempfile.mkdtemp(dir=Path.cwd()))
        shutil.chown(folder, NOBODY, NOBODY)
        command = actor(script, program="./actor")
        prefix = ["prlimit", "--memlock=0"]
        jobs.append(as_nobody("--programs", "-i", "1h", "--", *command, prefix=prefix, at=folder))
        jobs[-1].expect("ready")
    summaries = [job.finish() for job in jobs]

    # Other processes of that user may have some of the allowance, so no count is fixed.
    assert any("buffers of only" in str(summary["notes"]) for summary in summaries)
    for job, summary in zip(jobs, summaries, strict=True):
        names = {row["name"] for row in summary["programs"]}
        assert ("brief" in names) != ("ulimit -l" in "".join(job.warnings))
    assert jobs[-1].warnings


def test_hidden_pid_is_refused_in_one_line(as_nobody):
    require(*WITH_HIDEPID, "true")
    job = as_nobody("--pid", 1, prefix=WITH_HIDEPID)  # the namespace's shell, which root owns

    assert job.wait() == 1
    assert len(job.warnings) == len(job.stderr.splitlines()) == 1


def test_unwritable_folder_is_refused_before_the_command_starts(as_nobody):
    Path("closed").mkdir(mode=0o755)
    job = as_nobody("--", "echo", config={"dumps": [{"format": "json", "dir": "closed"}]})

    assert (job.wait(), job.stdout) == (125, "")
    (line,) = job.stderr.splitlines()
    assert "closed" in line and "denied" in line.lower()
