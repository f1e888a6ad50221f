"""As much of scripts/check-gpu as runs without a GPU."""

import importlib.util
import shutil
import sys
from pathlib import Path

import pytest

from cuda import FAKE_CUPTI, JOB, needs_adapter, without_a_driver
from gpus import PROCESS_BYTES, Driver
from harness import MSSAMPLE, ROOT, SANITIZED, run_program

spec = importlib.util.spec_from_file_location("check_gpu", ROOT / "bench/gpu/check.py")
check = importlib.util.module_from_spec(spec)
spec.loader.exec_module(check)

plain_build_only = pytest.mark.skipif(SANITIZED, reason="runs nothing new under a sanitizer")


@pytest.fixture
def mssample():
    return check.Mssample(MSSAMPLE, Path("run.mss"))


@pytest.fixture
def driver(monkeypatch):
    """The stand-ins for NVML and CUPTI, for all that the test starts."""
    stand_in = Driver("devices 2")
    for key, value in (stand_in.env | {"MSSAMPLE_CUPTI": str(FAKE_CUPTI)}).items():
        monkeypatch.setenv(key, value)
    return stand_in


def outcomes(verdicts):
    return [verdict.is_met for verdict in verdicts]


@without_a_driver
def test_without_a_gpu_it_says_so_and_fails():
    result = run_program(ROOT / "scripts/check-gpu")

    assert (result.returncode, result.stdout) == (1, "")
    assert result.stderr.startswith("check-gpu: there is no GPU here")


@pytest.mark.parametrize(("is_met", "code", "word"), [(True, 0, "ok"), (False, 1, "FAILED")])
def test_one_failed_check_fails_the_script(monkeypatch, capsys, is_met, code, word):
    verdicts = [check.Verdict(is_met, "first"), check.Verdict(True, "second")]
    monkeypatch.setattr(check, "check_all", lambda *_: verdicts)
    monkeypatch.setattr(sys, "argv", ["check-gpu"])

    assert check.main() == code
    assert capsys.readouterr().out.split() == [word, "first", "ok", "second"]


@plain_build_only
@needs_adapter
@without_a_driver
@pytest.mark.skipif(not shutil.which("nvcc"), reason="needs nvcc")
def test_cuda_program_compiles_and_its_failure_is_the_scripts(mssample, tmp_path):
    spin = check.compile_spin(tmp_path, "sm_80")

    with pytest.raises(check.CheckError, match="exited 1:\nspin: .*driver"):
        list(check.check_spin(mssample, spin))


@plain_build_only
@needs_adapter
def test_spin_passes_with_the_expected_readings(mssample, driver):
    driver.show("devices 2", "1.percent 30")

    assert outcomes(check.check_spin(mssample, JOB, "spin", "40", "30", "50")) == [True] * 4


@plain_build_only
@needs_adapter
def test_spin_fails_with_others(mssample, driver):
    driver.show("devices 2", "1.percent 36")
    kernels, _, utilization, _ = check.check_spin(mssample, JOB, "spin", "40", "29", "35")

    assert outcomes([kernels, utilization]) == [False, False]
    assert "29.000 ms" in kernels.text and "36.0%" in utilization.text


@plain_build_only
@needs_adapter
def test_spin_fails_when_nothing_is_recorded(mssample, driver):
    assert outcomes(check.check_spin(mssample, "true")) == [False] * 4


@plain_build_only
def test_slow_loop_starves_an_idle_gpu(mssample, driver):
    pytest.importorskip("torch")
    hold_gpu = f'printf "devices 1\\n0.process $$ {PROCESS_BYTES} 2\\n" >scene; exec "$@"'
    loop = (sys.executable, "-B", check.HERE / "train.py", "80", "4", "cpu")
    verdict = check.check_starvation(mssample, "sh", "-c", hold_gpu, "sh", *loop)

    assert verdict.is_met, verdict.text
    assert not check.check_starvation(mssample, "true").is_met


@needs_adapter
def test_cost_compares_the_two_runs_and_counts_only_with_kernels(mssample, driver):
    step = 'if [ "$CUDA_INJECTION64_PATH" ]; then echo 0.011; else echo 0.010; fi'
    verdict = check.measure_cost(mssample, "it", 1, "sh", "-c", f"{JOB} each; {step}")

    assert verdict.is_met and "costs it +10.0%: 10.000 ms a step without, 11.000" in verdict.text
    assert not check.measure_cost(mssample, "it", 1, "sh", "-c", step).is_met
