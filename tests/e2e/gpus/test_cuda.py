"""--cuda, from CUPTI's structs and NVTX's calls to the recording and its exports."""

import os
import re
import shutil
import signal
from pathlib import Path

import psutil
import pytest

import doc_reader
from cuda import (
    ADAPTER,
    FAKE_CUPTI,
    FLAGS,
    JOB,
    MS,
    environment,
    kernels_in,
    needs_adapter,
    records,
    trace,
    without_a_driver,
)
from harness import BUILD, GIB, MSSAMPLE, WORKLOADS, run, run_program, wait_until
from outputs import one, read_summary, strict_json
from recordings import await_frame, config, report, split

ALL_REDUCE = "ncclDevKernel_AllReduce_Sum_f32_RING_LL"
EVENTS_FRAME = 3


def test_build_without_the_adapter_says_so_before_the_launch():
    shutil.copy(MSSAMPLE, "alone")
    result = run_program("./alone", "--cuda", "--", "touch", "started")

    assert result.returncode == 125 and not Path("started").exists()
    assert "built only where the CUDA toolkit is found" in result.stderr


@needs_adapter
class TestRecords:
    def test_each_kind_has_its_device_stream_correlation_and_bytes(self):
        summary, job = trace("each")
        pid, copier = job.expect("main")["pid"], job.expect("copier")["tid"]
        found = records()
        launch, copy_call = (one(found, name=n) for n in ("cudaLaunchKernel", "cudaMemcpyAsync"))

        def work(name, *keys):
            record = one(found, name=name, deviceId=1, processId=pid)
            return [record[key] for key in ("kind", "streamId", "correlationId", *keys)]

        assert (launch["kind"], launch["processId"], launch["threadId"]) == ("API", pid, pid)
        assert copy_call["threadId"] == copier != pid
        assert work("spin") == ["Kernel", 7, launch["correlationId"]]
        copy_id = copy_call["correlationId"]
        assert work("Memcpy HtoD", "type", "bytes") == ["Kernel", 13, copy_id, "MEMCPY", 5 * GIB]
        assert work("Memset", "bytes") == ["Kernel", 7, 51, 512]
        assert work("Memcpy PtoP", "bytes") == ["Kernel", 7, 52, 64]
        assert work(ALL_REDUCE, "commName", "count") == ["Communication", 20, 50, "nccl", None]
        assert one(found, kind="rank_device_map")["device"] == [1]
        assert summary["events"] == {"recorded": 8, "dropped": 0}  # cudaGetDevice is left out
        assert one(summary["regions"], kind="kernel")["wall_s"] == 0.003
        assert report("run.mss") == summary and job.warnings == []
        in_file = set(doc_reader.events(Path("run.mss").read_bytes()))
        assert ("communication", "nccl", ALL_REDUCE, 2 * MS, 20) in in_file

    def test_launches_that_bypass_the_runtime_explain_the_idle_time(self):
        summary, _ = trace("direct")
        (device,) = summary["devices"]

        assert [call["name"] for call in records("API")] == 4 * [
            "cuLaunchKernelEx",
            "cuStreamSynchronize",
        ]
        assert device["idle_s"] >= 0.009 and device["idle"]["unknown_s"] == 0
        assert device["idle"]["other_host_work_s"] == pytest.approx(device["idle_s"], abs=1e-4)

    def test_times_are_on_the_recordings_clock(self):
        _, job = trace("each")
        region, kernel = (one(records(), name=name) for name in ("all", "spin"))

        assert region["startNs"] < kernel["startNs"] < kernel["endNs"] < region["endNs"]
        assert abs(kernel["startNs"] - job.expect("main")["start_ns"] - 2 * MS) < MS
        assert kernel["endNs"] - kernel["startNs"] == 3 * MS

    def test_only_a_device_that_was_used_is_tied_to_its_uuid(self):
        trace("each")
        rows = {tuple(row[2:6]) for f in split("run.mss") for row in f.payload.get("counters", [])}

        assert {row for row in rows if row[3]} == {
            ("cuda.device", "GPU-01112233-4455-6677-8899-aabbccddeeff", 1, 1)
        }

    def test_each_rank_has_its_own_line_of_devices(self):
        ranks = f"for r in 1 0 2; do RANK=$r LOCAL_RANK=$r {JOB} spin 2 1 150 & done; wait"
        run(*FLAGS, "--", "sh", "-c", ranks, env=environment())
        lines = [(line["rank"], line["device"]) for line in records("rank_device_map")]

        assert lines == [(0, [0]), (1, [1]), (2, [0])]

    def test_dump_has_the_same_records_as_the_export(self):
        trace("each", flags=config(dumps=[{"format": "jsonl", "dir": "d"}]), RANK="5")
        (dump,) = Path("d").glob("msmonitor_*_5.jsonl")

        assert [strict_json(line) for line in dump.read_text().splitlines()] == records()
        assert records("rank_device_map") == [{"kind": "rank_device_map", "rank": 5, "device": [1]}]

    def test_names_are_readable_and_only_nccl_is_communication(self):
        kernels = {
            "_Z4spinx": "spin",
            "_ZN2at6native4fillILi4EPFviEEEviT0_": "at::native::fill<4, void (*)(int)>",
            "_ZN12_GLOBAL__N_14scanEPFviE": "(anonymous namespace)::scan",
            "_ZN7cutlass6KernelI" + "3Arg" * 400 + "EEvv": "cutlass::Kernel<...>",
            "triton_poi_fused_0": "triton_poi_fused_0",
            "_Z999broken": "_Z999broken",
            "_Z": "_Z",
            "_Z15pack_ncclKernelv": "pack_ncclKernel",
        }
        collectives = {
            "_Z28ncclKernel_SendRecv_RING_Sumv": "ncclKernel_SendRecv_RING_Sum",
            "_Z21ncclDevKernel_Generic24ncclDevKernelArgsStorageILm4096EE": "ncclDevKernel_Generic",
            "_Z30ncclSymkDevKernel_AllGather_ST21ncclSymkDevWorkArgs4K": (
                "ncclSymkDevKernel_AllGather_ST"
            ),
        }
        trace("names", *kernels, *collectives)

        assert [r["name"] for r in records("Kernel")] == [*kernels.values(), "(unnamed kernel)"]
        assert [r["name"] for r in records("Communication")] == [*collectives.values()]

    def test_work_without_times_counts_as_dropped(self):
        summary, _ = trace("untimed")

        assert (kernels_in(summary), summary["events"]["dropped"]) == (1, 2)

    @pytest.mark.parametrize("scenario", ["fork", "reset"])
    def test_each_kernel_arrives_once_across(self, scenario):
        # In a forked child, the leak check can wait for ever on a lock that another thread held.
        summary, job = trace(scenario, ASAN_OPTIONS=f"detect_leaks={int(scenario != 'fork')}")

        assert (kernels_in(summary), summary["events"]["dropped"], job.warnings) == (2, 0, [])

    def test_nested_samplers_both_get_the_records(self):
        inner = (MSSAMPLE, "--cuda", "-q", "--summary", "inner.json", "--", JOB, "each")
        result = run(*FLAGS, "--", *inner, env=environment())

        assert result.warnings == []
        assert kernels_in(read_summary("s.json")) == kernels_in(read_summary("inner.json")) == 1


@needs_adapter
class TestFlow:
    def test_killed_job_keeps_what_was_flushed_while_it_ran(self, start):
        job = start(MSSAMPLE, *FLAGS, "--", JOB, "burst", "10", env=environment())
        job.resume()
        pid = job.expect("after")["pid"]
        await_frame("run.mss", lambda frame: frame.kind == EVENTS_FRAME)
        os.kill(pid, signal.SIGKILL)

        assert job.wait() in (-signal.SIGKILL, 128 + signal.SIGKILL)
        assert kernels_in(read_summary("s.json")) == 10

    def test_burst_far_larger_than_the_ring_loses_nothing(self):
        summary, _ = trace("burst", "5000", flags=config(event_buffer="64KiB"))

        assert summary["events"] == {"recorded": 10_000, "dropped": 0}

    def test_stopped_sampler_never_holds_the_program_and_every_loss_is_counted(self, start):
        launches = 400_000  # more than CUPTI is lent room for
        job = start(MSSAMPLE, *FLAGS, "--", JOB, "burst", launches, env=environment())
        program = psutil.Process(job.expect("before")["pid"])
        job.send_signal(signal.SIGSTOP)
        job.release()
        wait_until(lambda: program.status() == psutil.STATUS_ZOMBIE, "the program's end")
        wait_until(lambda: program.num_threads() == 1, "its last thread's end")
        job.send_signal(signal.SIGCONT)

        assert job.wait() == 0
        events = read_summary("s.json")["events"]
        assert events["recorded"] + events["dropped"] == 2 * launches
        assert min(events.values()) > 0

    def test_tracing_stops_when_the_sampling_does(self):
        summary, job = trace("until-untraced", flags=["-d", "500ms"])

        assert summary["events"]["dropped"] == 0 and job.warnings == []
        assert "cupti " in job.stdout

    def test_cupti_is_not_even_loaded_when_no_sampler_listens(self):
        _, job = trace("each", flags=config(event_buffer="off"))

        assert "cupti " not in job.stdout


@needs_adapter
class TestRefusals:
    @pytest.mark.parametrize(
        ("variables", "reason"),
        [
            ({"FAKE_CUPTI": "held"}, "another profiler or a debugger holds CUPTI"),
            ({"FAKE_CUPTI": "old"}, "has API version 12"),
            ({"FAKE_CUPTI": "no-memset"}, "cuptiActivityEnable gave CUPTI_ERROR_NOT_COMPATIBLE"),
            ({"FAKE_CUPTI": "bad-flush"}, "CUPTI's last flush gave CUPTI_ERROR_UNKNOWN"),
            ({"FAKE_CUPTI": "hung-flush"}, "did not arrive within 3 s"),
            ({"MSSAMPLE_CUPTI": "./missing.so"}, "CUPTI can't be loaded (./missing.so"),
            ({"MSSAMPLE_CUPTI": "libm.so.6"}, "libm.so.6 has no cupti"),
        ],
    )
    def test_program_runs_on_and_the_reason_is_told_and_kept(self, variables, reason):
        summary, job = trace("each", **variables)
        (warning,) = job.warnings

        assert reason in warning and f"pid {job.expect('main')['pid']}" in warning
        assert reason in one(summary["marks"], domain="cuda")["name"]
        assert kernels_in(summary) == 0

    def test_complaint_into_a_closed_pipe_does_not_kill_the_program(self):
        reader, writer = os.pipe()
        os.close(reader)
        held = environment(FAKE_CUPTI="held")
        result = run(*FLAGS, "-q", "--", JOB, "each", env=held, stderr=writer)
        os.close(writer)

        assert result.returncode == 0 and read_summary("s.json")["marks"]

    @without_a_driver
    def test_real_cupti_without_a_driver_is_found_and_refuses(self):
        _, job = trace("each", MSSAMPLE_CUPTI="", ASAN_OPTIONS="detect_leaks=0")  # 12.9 has one

        assert re.search(
            r"cuptiSubscribe gave CUPTI_ERROR_\w+, in /.*/libcupti\.so", job.warnings[0]
        )

    @pytest.mark.parametrize("variable", ["CUDA_INJECTION64_PATH", "NVTX_INJECTION64_PATH"])
    def test_another_profilers_variable_is_kept(self, variable):
        result = run("--cuda", "-q", "--", "env", env=environment(**{variable: "/nsys/tool.so"}))
        injected = dict(re.findall(r"^(\w+_INJECTION64_PATH)=(.*)$", result.stdout, re.MULTILINE))
        (warning,) = result.warnings

        assert injected.pop(variable) == "/nsys/tool.so"
        assert list(injected.values()) == [str(ADAPTER)]
        assert f"not recorded: another profiler has set {variable} to /nsys/tool.so" in warning


@needs_adapter
class TestLibraries:
    def place(self, source, name):
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        return str(Path(shutil.copy(source, name)).resolve())

    def test_cupti_that_the_program_brought_is_the_one_used(self):
        own = self.place(FAKE_CUPTI, "torch/lib/libcupti-1a2b3c4d.so.12")
        summary, job = trace("each", MSSAMPLE_CUPTI="", JOB_LOADS=own)

        assert f"cupti {own}\n" in job.stdout and kernels_in(summary) == 1

    def test_otherwise_cupti_matches_the_programs_runtime(self):
        runtime = self.place(ADAPTER, "nvidia/cuda_runtime/lib/libcudart.so.11.0")  # any library
        self.place(FAKE_CUPTI, "nvidia/cuda_cupti/lib/libcupti.so.11.8")
        summary, job = trace("each", MSSAMPLE_CUPTI="", JOB_LOADS=runtime)

        assert "cuda_cupti/lib/libcupti.so.11.8\n" in job.stdout and kernels_in(summary) == 1

    def test_installed_command_finds_an_adapter_that_needs_nothing_of_cuda(self, tmp_path):
        assert run_program("cmake", "--install", BUILD, "--prefix", tmp_path).returncode == 0
        result = run_program("bin/mssample", *FLAGS, "--", JOB, "each", env=environment())
        (installed,) = tmp_path.rglob(ADAPTER.name)
        linked = run_program("ldd", installed).stdout
        exported = run_program("nm", "-D", "--defined-only", installed).stdout

        assert result.warnings == [] and kernels_in(read_summary("s.json")) == 1
        assert f"libmssample.so.1 => {tmp_path}" in linked and "libcu" not in linked
        assert re.findall(r" T (\w+)", exported) == [
            "InitializeInjection",
            "InitializeInjectionNvtx2",
            "InitializeInjectionNvtxExtension",
        ]


@needs_adapter
class TestNvtx:
    def test_every_spelling_is_recorded_without_cuda(self):
        summary, job = trace("nvtx")
        rows = {(row["kind"], row["domain"], row["name"]): row for row in summary["regions"]}
        marks = {(row["domain"], row["name"]): row["count"] for row in summary["marks"]}

        assert set(rows) == {
            ("region", None, "own"),
            *(("region", "nvtx", name) for name in ("outer", "inner é中😀", "innermost")),
            *(("region", "nvtx", name) for name in ("second", "left open")),
            *(("range", "nvtx", name) for name in ("handed over", "wide", "(unnamed)")),
            *(("range", "nvtx:lib", name) for name in ("first", "started")),
        }
        assert [key[2] for key, row in rows.items() if row["unclosed"]] == ["left open"]
        assert marks == {("nvtx", "mark"): 3, ("nvtx:lib", "registered"): 1}
        assert job.stdout.startswith("-1 0 1 1 0\n")

    def test_ranges_that_the_payload_extension_ends_are_closed(self):
        if not (WORKLOADS / "nvtx_payloads").exists():
            pytest.skip("this toolkit's NVTX has no payload extension")
        result = run(*FLAGS, "--", WORKLOADS / "nvtx_payloads", env=environment())
        summary = read_summary("s.json")

        assert (result.returncode, result.stdout) == (0, "0 0 0 1 0\n")
        assert {(row["domain"], row["name"]): row["count"] for row in summary["regions"]} == {
            ("nvtx:NCCL", "ncclCommInitRank"): 3,
            ("nvtx:NCCL", "started"): 1,
            ("nvtx:NCCL", "(unnamed)"): 1,
            ("nvtx", "outer"): 1,
            ("nvtx", "(unnamed)"): 1,
        }
        assert not any(row["unclosed"] for row in summary["regions"])
        assert one(summary["marks"], domain="nvtx:NCCL")["count"] == 1

    def test_each_domain_nests_by_itself(self):
        trace("nvtx")
        own, outer, first, second = (
            one(records(), name=name) for name in ("own", "outer", "first", "second")
        )

        assert own["startNs"] <= outer["startNs"] <= outer["endNs"] <= own["endNs"]
        assert first["startNs"] < second["startNs"] < first["endNs"] < second["endNs"]
