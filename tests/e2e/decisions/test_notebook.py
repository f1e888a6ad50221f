"""The Python package in a real Jupyter kernel, which all these tests share."""

import json
import os
import sys
import textwrap
from xml.etree import ElementTree

import pytest

from harness import BUILD, ROOT, SANITIZED, TIMEOUT_S, run_program
from recordings import KEPT, succeed
from repeats import repeat

pytestmark = pytest.mark.skipif(SANITIZED, reason="Python can't load a sanitized library")

ENVIRONMENT = os.environ | {
    "PYTHONPATH": str(ROOT / "adapters/python"),
    "PYTHONDONTWRITEBYTECODE": "1",
    "MSSAMPLE_LIBRARY": str(BUILD / "libmssample.so"),
}


class Outputs(list):
    def of_type(self, kind):
        return [each["data"][kind] for each in self if kind in each.get("data", {})]

    @property
    def printed(self):
        return "".join(each.get("text", "") for each in self)


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    for package in ("ipykernel", "matplotlib", "pandas"):
        pytest.importorskip(package)
    folder = tmp_path_factory.mktemp("kernel")
    manager = pytest.importorskip("jupyter_client").KernelManager(
        transport="ipc", ip=str(folder / "k"), connection_file=str(folder / "kernel.json")
    )
    homes = dict.fromkeys(["IPYTHONDIR", "MPLCONFIGDIR"], str(folder))
    manager.start_kernel(env=ENVIRONMENT | homes, cwd=folder)
    client = manager.client()
    try:
        client.start_channels()
        client.wait_for_ready(4 * TIMEOUT_S)
        yield client
    finally:
        client.stop_channels()
        manager.shutdown_kernel(now=True)


@pytest.fixture
def cell(client):
    def run_cell(code, status="ok"):
        outputs = Outputs()
        reply = client.execute_interactive(
            textwrap.dedent(code).lstrip(),
            timeout=4 * TIMEOUT_S,
            stop_on_error=False,
            output_hook=lambda message: outputs.append(message["content"]),
        )
        assert reply["content"]["status"] == status, outputs
        return outputs

    run_cell(f"import json, os, time, warnings, mssample; os.chdir({os.getcwd()!r})")
    run_cell(f"kept = mssample.load({str(KEPT)!r})")
    return run_cell


@pytest.fixture
def value(cell):
    return lambda code: json.loads(cell(f"print(json.dumps({code}))").printed)


def test_run_displays_as_its_report_and_names_stay_text(cell):
    name = "<b>$x$ &amp;"
    repeat("run.mss", rename={"decode": name})
    outputs = cell("mssample.load('run.mss')")
    page = ElementTree.fromstring(outputs.of_type("text/html")[0])

    assert outputs.of_type("text/plain") == [succeed("report", "run.mss").stdout.rstrip()]
    assert [row[0].text for row in page.iter("tr")][:3] == ["operator", name, "loader"]


def test_sampler_displays_before_while_and_after_it_runs(cell):
    assert cell("sampler = mssample.Sampler('10ms'); sampler").of_type("text/html") == []
    assert "unfinished" in cell("sampler.start(); sampler").of_type("text/html")[0]
    assert "<table" in cell("sampler.close(); sampler").of_type("text/html")[0]


def test_magic_measures_a_cell_and_keeps_its_variables_and_value(cell, value):
    outputs = cell("""
        %%mssample sampled -i 10ms -o cell.mss
        def fetch():
            time.sleep(0.5)
            return 42
        answer = fetch()
        answer + 1
    """)
    function = value("sampled.functions_to_pandas().query('name == \"fetch\"').iloc[0].to_json()")
    function = json.loads(function)
    wall_s = value("sampled.wall_time_to_pandas().wall_s.sum()")
    covered_s = value("mssample.load('cell.mss').summary()['wall_s']")

    assert "where the time went" in outputs.of_type("text/html")[0]
    assert outputs.of_type("text/plain")[-1] == "43" and value("answer") == 42
    assert (function["line"], function["state"], function["own"]) == (3, "timer", True)
    assert 0 < function["self_s"] <= wall_s == pytest.approx(covered_s, abs=0.01)


def test_cell_that_fails_still_fails_and_has_its_summary(cell):
    outputs = cell("%%mssample\n1 / 0", status="error")

    assert len(outputs.of_type("text/html")) == 1
    assert [each["ename"] for each in outputs if "ename" in each] == ["ZeroDivisionError"]


@pytest.mark.parametrize(
    ("line", "cause"),
    [("-i 5", "unit"), ("--plt", "--plt"), ("a.b", "variable"), ("-o 'a", "quotation")],
)
def test_bad_magic_line_is_one_error_and_runs_nothing(cell, line, cause):
    printed = cell(f"%%mssample {line}\nprint('it ran')", status="error").printed

    assert printed.startswith("UsageError: %%mssample: ") and cause in printed
    assert len(printed.splitlines()) == 1


@pytest.mark.parametrize(
    "code", ["kept.plot()", "figure = kept.plot()", "%%mssample --plot\ntime.sleep(0.1)"]
)
def test_plot_is_drawn_once(cell, code):
    assert len(cell(code).of_type("image/png")) == 1


def test_plot_shows_the_runs_own_figures(cell, value):
    cell("import matplotlib.pyplot as pyplot; figure = kept.plot(); pyplot.close(figure)")
    cell("""
        def area(layer):
            x, y = layer.get_paths()[0].vertices.T
            return abs(x[:-1] @ y[1:] - x[1:] @ y[:-1]) / 2
    """)
    names = value("[text.get_text() for text in figure.axes[0].get_legend().get_texts()]")
    areas = value("[area(layer) for layer in figure.axes[0].collections]")
    peak_mib = value("max(figure.axes[1].lines[0].get_ydata())")

    assert names == ["decode", "loader", "actor"]
    assert areas == pytest.approx([0.30442, 0.148943, 0.047991], abs=0.001)
    assert peak_mib == pytest.approx(35106816 / 2**20)


@pytest.mark.parametrize(
    ("arguments", "warning"),
    [
        ("'operators'", "no scope matches 'operators'; did you mean 'operator'?"),
        ("metric='cpu.totl'", "no metric matches 'cpu.totl'; did you mean 'cpu.total'?"),
        ("metric='memroy.*'", "did you mean 'memory.*'?"),
        ("metric='cpu'", "did you mean 'cpu.*'?"),
        ("metric='rss'", "did you mean 'memory.rss'?"),
        ("metric=['gpu.power', 'zzz']", "no metric matches 'zzz'; `mssample metrics` lists them"),
        ("'gpu'", None),
        ("'tree', 'gpu.*'", None),
    ],
)
def test_misspelt_name_warns_and_one_with_no_data_does_not(cell, arguments, warning):
    printed = cell(f"assert kept.to_pandas({arguments}).empty").printed

    assert warning in printed if warning else printed == ""


def test_tables_of_a_run_that_was_not_inspected_are_empty(value):
    assert value("[kept.wall_time_to_pandas().shape, kept.functions_to_pandas().shape]") == [
        [0, 7],
        [0, 13],
    ]


def test_package_needs_none_of_them():
    code = f"""if True:
        import mssample
        run = mssample.load({str(KEPT)!r})
        assert "<table" in run._repr_html_()
        run.plot()
    """
    result = run_program(sys.executable, "-S", "-c", code, env=ENVIRONMENT)

    assert "ImportError: plot needs matplotlib, which is not installed" in result.stderr
