"""What --cuda recorded, in Perfetto, the viewer and the cluster report, and imported again."""

import pytest

from cuda import JOB, MS, environment, needs_adapter, records, trace
from harness import MSSAMPLE, run_program
from outputs import one, strict_json
from perfetto import Trace
from recordings import succeed
from viewing import Site

pytestmark = needs_adapter

ALL_REDUCE = "ncclDevKernel_AllReduce_Sum_f32_RING_LL"
STREAMS = {7: ["spin", "Memset", "Memcpy PtoP"], 13: ["Memcpy HtoD"], 20: [ALL_REDUCE]}


def test_perfetto_has_a_track_for_each_stream():
    trace("each")
    succeed("export", "run.mss", "-f", "perfetto", "-o", "trace.json")
    loaded = Trace("trace.json")
    (kernel,), (launch,) = loaded.named("spin"), loaded.named("cudaLaunchKernel")

    for stream, names in STREAMS.items():
        (first,) = loaded.named(names[0])
        assert [each.name for each in loaded.slices if each.track == first.track] == names
        assert f"stream {stream}" in first.thread
    assert kernel.length_ns == 3 * MS
    assert kernel.start_ns - launch.start_ns == pytest.approx(2 * MS, abs=1000)


def test_viewer_has_a_lane_for_each_stream(start):
    trace("each")
    lanes = Site(start(MSSAMPLE, "view", "run.mss")).api("timeline")["lanes"]
    names = {stream: [] for stream in STREAMS}
    for lane in lanes:
        if lane["device"] == 1:
            names[lane["tid"]] += [span[-1] for span in lane["spans"]]

    assert {stream: sorted(each) for stream, each in names.items()} == {
        stream: sorted(each) for stream, each in STREAMS.items()
    }
    assert "cudaLaunchKernel" in {span[-1] for lane in lanes for span in lane["spans"]}


@pytest.mark.parametrize("outputs", ["one for each rank", "one for all"])
def test_cluster_has_computing_communication_overlap_and_devices(outputs):
    sampler = f"{MSSAMPLE} -q --cuda -i 20ms -o 'runs/{{rank}}.mss' --"
    each, around = (sampler, "") if outputs == "one for each rank" else ("", sampler)
    ranks = f"for r in 0 1; do RANK=$r LOCAL_RANK=$r {each} {JOB} steps & done; wait"
    run_program("sh", "-c", f'{around} sh -c "$0"', ranks, env=environment())
    report = strict_json(succeed("cluster", "runs", "--json").stdout)
    keys = ("computing_s", "communication_s", "overlapped_s", "not_overlapped_s")

    assert len(report["steps"]) == 2 * 4
    for step in report["steps"]:
        assert [step[key] for key in keys] == pytest.approx([0.01, 0.006, 0.002, 0.004], abs=5e-5)
    for rank in (0, 1):
        (device,) = one(report["ranks"], rank=rank)["devices"]
        assert device["device"] == rank
        assert device["uuid"] == f"GPU-0{rank}112233-4455-6677-8899-aabbccddeeff"


def test_jsonl_survives_an_import():
    def work():
        keys = ("kind", "name", "startNs", "endNs", "deviceId", "streamId", "correlationId")
        return sorted(repr([r.get(key) for key in keys]) for r in records() if "startNs" in r)

    trace("each")
    before = work()
    succeed("export", "run.mss", "-f", "jsonl", "-o", "run.jsonl")
    succeed("import", "run.jsonl", "-o", "run.mss")

    assert work() == before and len(before) == 8
