"""The Python package, as pip installs it from the checkout. Each test is a program of its own."""

import textwrap
from pathlib import Path

import pytest

from harness import ROOT, SANITIZED, run, run_program
from outputs import one, read_summary, strict_json
from recordings import KEPT, report
from wheels import pip_install

pytestmark = pytest.mark.skipif(SANITIZED, reason="pip makes a build of its own")


@pytest.fixture(scope="module")
def venv(tmp_path_factory):
    folder = tmp_path_factory.mktemp("venv")
    pip_install(folder, ROOT)
    return folder


@pytest.fixture
def program(venv):
    def write(code):
        Path("job.py").write_text("import json, mssample, time\n" + textwrap.dedent(code))
        return [venv / "bin/python", "job.py"]

    return write


@pytest.fixture
def python(program):
    """Runs the code, and returns the JSON that it prints."""

    def run_code(code, *arguments):
        result = run_program(*program(code), *arguments)
        assert result.returncode == 0, result.stderr
        return strict_json(result.stdout or "null")

    return run_code


def test_package_brings_the_command_and_its_types(venv, python):
    version = python("print(json.dumps(mssample.__version__))")

    assert version in run_program(venv / "bin/mssample", "--version").stdout
    assert list(venv.glob("lib/*/site-packages/mssample/py.typed"))


def test_wall_time_follows_a_wait_for_a_child_and_adds_up(python):
    rows, covered_ns, loaded, summary = python("""
        import dataclasses, subprocess
        with mssample.Sampler("10ms", output="run.mss") as sampler:
            sampler.add_thread(sampler.add_operator("boss"))
            sampler.sample_now()
            start = mssample.now_ns()
            for _ in range(100):
                subprocess.run(["sleep", "0.2"])
                sampler.sample_now()
                if sampler.wall_time(start)[0].state == "timer":
                    break
        def rows(run, *window):
            return [dataclasses.asdict(row) for row in run.wall_time(*window)]
        loaded = rows(mssample.load("run.mss"))
        covered_ns = sampler.util(start=start).covered_ns
        print(json.dumps([rows(sampler, start), covered_ns, loaded, sampler.summary()]))
    """)

    assert [rows[0][key] for key in ("state", "operator", "through")] == [
        "timer",
        "sleep",
        ["boss"],
    ]
    assert sum(row["wall_s"] for row in rows) == pytest.approx(covered_ns / 1e9, rel=1e-3)
    for row, expected in zip(loaded, summary["wall_time"], strict=True):
        assert row.pop("percent") == pytest.approx(expected["percent"], abs=0.006)
        assert row.items() <= expected.items()


def test_inspect_overrides_the_config_which_overrides_the_default(python):
    Path("off.yaml").write_text("inspect: off")
    assert python("""
        def inspects(**options):
            with mssample.Sampler(**options) as sampler:
                pass
            assert (sampler.wall_time() is None) == (sampler.to_dict()["wall_time"] is None)
            return sampler.wall_time() is not None
        off = [{"inspect": "off"}, {"config": "off.yaml"}, {"config": {"inspect": "off"}}]
        on = [{}, {"config": "off.yaml", "inspect": "waits"}]
        print(json.dumps([inspects(**options) for options in off + on]))
    """) == [False, False, False, True, True]


def test_operator_query_gives_the_threads_own_cpu(python):
    truth_s, total_percent, covered_ns = python("""
        with mssample.Sampler("20ms") as sampler:
            sampler.add_thread(sampler.add_operator("decode"))
            sampler.sample_now()
            start, before = mssample.now_ns(), time.thread_time()
            while time.thread_time() < before + 0.3:
                pass
            sampler.sample_now()
            truth, end = time.thread_time() - before, mssample.now_ns()
        util = sampler.operator_util("decode", start, end)
        print(json.dumps([truth, util.total_percent, util.covered_ns]))
    """)

    assert total_percent / 100 * covered_ns / 1e9 == pytest.approx(truth_s, abs=0.02)


def test_samples_are_taken_while_the_gil_is_held(python):
    assert (
        python("""
        import ctypes
        with mssample.Sampler("20ms") as sampler:
            start = mssample.now_ns()
            ctypes.PyDLL(None).usleep(500_000)
            print(sampler.util(start=start, end=mssample.now_ns()).samples)
    """)
        > 5
    )


def test_regions_as_blocks_and_decorators(python):
    summary = python("""
        import asyncio
        @mssample.region
        def plain():
            raise KeyError
        @mssample.region("stream")
        def generator():
            yield from range(3)
        @mssample.region("fetch")
        async def coroutine():
            await asyncio.sleep(0.02)
        async def both():
            await asyncio.gather(coroutine(), coroutine())

        with mssample.Sampler(output="run.mss") as sampler:
            mssample.step(41)
            with mssample.region("block", domain="d"), mssample.comm("send", "g", 8):
                assert list(generator()) == [0, 1, 2]
            mssample.step()
            asyncio.run(both())
            try:
                plain()
            except KeyError:
                mssample.mark("caught")
            mssample.end_step()
        assert mssample.load("run.mss").summary() == sampler.summary()
        print(json.dumps(sampler.summary()))
    """)

    counts = {row["name"]: row["count"] for row in summary["regions"] if not row["unclosed"]}
    assert counts == {"block": 1, "send": 1, "stream": 1, "fetch": 2, "plain": 1}
    assert one(summary["regions"], name="fetch")["min_s"] >= 0.02
    assert sorted(step["step"] for step in summary["steps"]) == [41, 42]
    assert one(summary["marks"], name="caught")["count"] == 1


@pytest.mark.parametrize("method", ["fork", "spawn", "forkserver"])
def test_workers_are_heard_and_leave_the_sampler_alone(python, method):
    code = """
        import multiprocessing, os, sys
        @mssample.region("work")
        def work(_):
            pass
        if __name__ == "__main__":
            context = multiprocessing.get_context(sys.argv[1])
            with context.Pool(1) as pool:  # so that the fork server is older than the sampler
                pool.map(work, range(3))
            with mssample.Sampler("20ms", output="run.mss"), context.Pool(2) as pool:
                pool.map(work, range(10))
            assert "MSSAMPLE_EVENTS" not in os.environ
    """
    python(code, method)
    summary = report("run.mss")

    assert summary["complete"]
    assert one(summary["regions"], name="work")["count"] == 10


def test_forked_child_that_leaves_the_block_does_not_end_the_recording(python):
    python("""
        import os, sys
        with mssample.Sampler("20ms", output="run.mss"):
            if os.fork() == 0:
                sys.exit()
            assert os.wait()[1] == 0
            mssample.mark("after")
    """)
    summary = report("run.mss")

    assert summary["complete"] and one(summary["marks"], name="after")["count"] == 1


@pytest.mark.parametrize(
    ("call", "kind", "cause"),
    [
        ("Sampler('50')", "ValueError", "unit"),
        ("Sampler(0.05)", "TypeError", "'50ms'"),
        ("Sampler(config={'intervall': '1s'})", "ValueError", "'interval'"),
        ("Sampler(config='no.yaml')", "FileNotFoundError", "no.yaml"),
        ("Sampler().operator_util('nobody')", "LookupError", "nobody"),
        ("load('no.mss')", "FileNotFoundError", "no.mss"),
        ("load('job.py')", "ValueError", "not an mssample recording"),
        ("region(5)", "TypeError", "must be a str"),
    ],
)
def test_exception_says_what_went_wrong(python, call, kind, cause):
    assert cause in python(f"""
        try:
            mssample.{call}
        except {kind} as error:
            print(json.dumps(str(error)))
    """)


def test_loaded_recording_gives_its_summary_a_table_and_mindspores_file(python):
    summary, columns, peak, unknown = python(f"""
        run = mssample.load({str(KEPT)!r})
        run.save_mindspore("profile", rank=3)
        rss = run.to_pandas("tree", "memory.rss").value.max()
        table = run.to_pandas()
        first = table[(table.time_s == 0) & (table.metric == "cpu.total")]
        print(json.dumps([run.summary(), list(table), rss, first.value.isna().tolist()]))
    """)

    assert summary == report(KEPT) and peak == 36167680
    assert columns == ["time_s", "scope", "id", "uid", "pid", "name", "metric", "unit", "value"]
    assert set(unknown) == {True}
    saved = Path("profile/minddata_cpu_utilization_3.json").read_text()
    assert saved == run("export", KEPT, "-f", "mindspore").stdout


def test_watched_pytorch_loader_is_input_bound_by_the_share_that_the_loop_measures(program):
    job = program("""
        import torch
        class Slow(torch.utils.data.Dataset):
            def __len__(self):
                return 24
            def __getitem__(self, index):
                with mssample.region("decode"):
                    time.sleep(0.05)
                return index
        loader = mssample.watch(torch.utils.data.DataLoader(Slow(), num_workers=1))
        edges = []
        for batch in loader:
            start = time.monotonic()
            with mssample.region("train"):
                time.sleep(0.01)
            edges.append((start, time.monotonic()))
        assert len(loader) == len(edges) == 24
        print(1 - sum(end - start for start, end in edges[1:]) / (edges[-1][1] - edges[0][1]))
    """)
    result = run("--summary", "s.json", "--", *job)
    summary = read_summary("s.json")

    counts = {row["name"]: row["count"] for row in summary["regions"]}
    assert counts == {"data": 24, "train": 24, "decode": 24}, result.stderr
    assert summary["step_totals"]["count"] == 24
    finding = one(summary["findings"], kind="input_bound")
    assert finding["figures"]["data_percent"] == pytest.approx(100 * float(result.stdout), abs=5)
