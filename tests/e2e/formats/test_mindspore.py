"""The file that MindSpore's tools read."""

import stat
from pathlib import Path

import pytest

from harness import MIB, actor, run
from outputs import one, strict_json
from recordings import KEPT, export, refusal, succeed

GROUPS = {
    "device_info": "user_utilization sys_utilization io_utilization idle_utilization"
    " context_switch_count runnable_process",
    "process_info": "user_utilization sys_utilization",
    "process_memory_info": "vss_mbytes rss_mbytes pss_mbytes",
    "system_memory_info": "total_sys_memory_mbytes available_sys_memory_mbytes"
    " used_sys_memory_mbytes",
}


def converted(path, *flags):
    return strict_json(succeed("export", path, "-f", "mindspore", *flags).stdout)


@pytest.mark.parametrize("window", [[], ["--from", "300ms", "--to", "800ms"], ["--step", "200ms"]])
def test_arrays_have_the_lengths_that_its_readers_expect(window):
    file = converted(KEPT, *window)
    count = len(export(KEPT, *window)["time_s"])

    assert len(file["time_stamp"]) == count > 3
    for group, keys in GROUPS.items():
        lengths = {key: len(values) for key, values in file[group].items()}
        assert lengths == dict.fromkeys(keys.split(), count - (group == "process_info"))
    assert [op["op_id"] for op in file["op_info"]] == list(range(len(file["op_info"]))) != []
    for op in file["op_info"]:
        shapes = {key: (len(values), values[0]) for key, values in op["metrics"].items()}
        assert shapes == {"user_utilization": (count, 0), "sys_utilization": (count, 0)}


def test_values_are_those_of_the_json_export():
    file, series = converted(KEPT), export(KEPT)["series"]

    def values(scope, metric, **fields):
        found = one(series, scope=scope, metric=metric, **fields)
        known = [0] * found["first"] + [value or 0 for value in found["values"]]
        return known + [0] * (len(file["time_stamp"]) - len(known))

    decode = one(file["op_info"], name="decode")["metrics"]["user_utilization"]
    assert file["sampling_interval"] == 50 and max(decode) > 20
    assert decode == pytest.approx(values("operator", "cpu.user", id=7), abs=0.5)
    user = file["process_info"]["user_utilization"]
    assert user == pytest.approx(values("tree", "cpu.user")[1:], abs=0.5)
    idle = file["device_info"]["idle_utilization"]
    assert idle == pytest.approx(values("system", "cpu.idle"), abs=0.5)
    rss = [value / MIB for value in values("tree", "memory.rss")]
    assert file["process_memory_info"]["rss_mbytes"] == pytest.approx(rss, abs=0.001)


def test_renumbering_is_said_and_companions_match_it():
    path = "profiler/minddata_cpu_utilization_3.json"
    assert "'decode' is 0" in succeed("export", KEPT, "-f", "mindspore", "-o", path).stderr
    assert len(list(Path("profiler").iterdir())) == 1

    for _ in range(2):
        succeed("export", KEPT, "-f", "mindspore", "-o", path, "--companions")
    ops = strict_json(Path(path).read_bytes())["op_info"]
    pipeline = strict_json(Path("profiler/pipeline_profiling_3.json").read_bytes())["op_info"]
    assert one(ops, name="decode")["mssample_id"] == 7
    assert [(op["op_id"], op["op_type"]) for op in pipeline] == [
        (op["op_id"], op["name"]) for op in ops
    ]
    assert min(op["num_workers"] for op in pipeline) >= 1
    assert Path("profiler/step_trace_raw_3_detail_time.csv").read_text().count("\n") == 2


def test_companions_never_replace_mindspores_own():
    flags = ("export", KEPT, "-f", "mindspore", "--companions")
    Path("pipeline_profiling_0.json").write_text('{"op_info": []}')

    assert "another program's" in refusal(2, *flags, "-o", "minddata_cpu_utilization_0.json")
    assert "the name that MindInsight looks for" in refusal(2, *flags, "-o", "cpu.json")
    assert [path.read_text() for path in Path().iterdir()] == ['{"op_info": []}']


def test_ids_that_run_from_zero_are_kept_in_silence():
    Path("c.yaml").write_text(
        "operators:\n- {name: b, id: 1, match: {process: sleep}}\n"
        "- {name: a, id: 0, match: {process: '*'}}\n"
    )
    run("-c", "c.yaml", "-i", "20ms", "-o", "run.mss", "--", "sh", "-c", "sleep 0.4; true")
    result = succeed("export", "run.mss", "-f", "mindspore")

    ids = {op["name"]: op["op_id"] for op in strict_json(result.stdout)["op_info"]}
    assert (ids, result.stderr) == ({"a": 0, "b": 1}, "")


def test_dump_replaces_one_private_file():
    Path("c.yaml").write_text("file_mode: 644\ndumps: [{format: mindspore, every: 40ms, dir: d}]")
    result = run("-c", "c.yaml", "-i", "20ms", "-o", "run.mss", "--", *actor("sleep 200"))
    assert result.returncode == 0, result.stderr

    (path,) = Path("d").iterdir()
    assert path.name == "minddata_cpu_utilization_0.json"
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    assert strict_json(path.read_bytes()) == converted("run.mss")
