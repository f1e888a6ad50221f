"""Lists what programs and scripts can depend on, a line for each thing.

tests/data/interface.txt has the lines that were released. Run this file to add the new ones.
"""

import re
import tempfile
from pathlib import Path

from harness import BUILD, ROOT, actor, output_of, run
from outputs import read_summary, strict_json

RECORD = ROOT / "tests/data/interface.txt"
HEADER = ROOT / "api/mssample.h"


def commands():
    return sorted(
        set(re.findall(r"^  mssample ([a-z][a-z-]*)", run("--help").stdout, re.MULTILINE))
    )


def _flag_lines(command):
    text = run(*filter(None, [command]), "--help").stdout
    return re.findall(r"^  (?:(-\w),|   ) (--[a-z-]+)( \S)?", text, re.MULTILINE)


def flags_of(command):
    return {flag for _, flag, _ in _flag_lines(command)}


def _command_line():
    for command in ["", *commands()]:
        for letter, flag, value in _flag_lines(command):
            for name in filter(None, [letter, flag]):
                yield f"flag {command or '(sampling)'} {name}{' VALUE' * bool(value)}"


def _functions(folder):
    output_of("gcc", "-fsyntax-only", "-aux-info", folder / "prototypes", "-x", "c", HEADER)
    for line in (folder / "prototypes").read_text().splitlines():
        if HEADER.name in line:
            yield "function " + line.partition("extern ")[2]
    for line in output_of("nm", "-D", "--defined-only", BUILD / "libmssample.so").splitlines():
        if " T " in line:
            yield "symbol " + line.split()[-1]
    yield (
        "soname "
        + re.search(r"SONAME\s+(\S+)", output_of("objdump", "-p", BUILD / "libmssample.so"))[1]
    )


def _layouts(folder):
    """Offsets are those of 64-bit Linux."""
    code = re.sub(r"/\*.*?\*/", "", HEADER.read_text(), flags=re.DOTALL)
    prints = []
    for struct, body in re.findall(r"typedef struct (\w+) \{(.*?)\}", code, re.DOTALL):
        for member in filter(str.strip, body.split(";")):
            kind = " ".join(re.sub(r"\*?\w+\s*(,|$)", "", member).split()) + " *" * (" *" in member)
            for field in re.findall(r"\(\*(\w+)\)", member) or re.findall(
                r"(\w+)\s*(?:,|$)", member
            ):
                kind = " ".join(member.split()) if "(" in member else kind
                prints.append(
                    f'"field {struct}.{field} at %zu: {kind}\\n", offsetof({struct}, {field})'
                )
    for name in sorted(set(re.findall(r"\bMSS_[A-Z_]+", code))):
        is_text = re.search(rf'#define {name} "', code)
        prints.append(f'"constant {name} %{"s" if is_text else "d"}\\n", {name}')
    calls = "".join(f"printf({each});\n" for each in prints)
    (folder / "layouts.c").write_text(f"#include <stdio.h>\nint main(void) {{\n{calls}}}\n")
    output_of("gcc", "-include", HEADER, folder / "layouts.c", "-o", folder / "layouts")
    return output_of(folder / "layouts").splitlines()


def config_keys():
    source = (ROOT / "config/config.c").read_text()
    return set(re.findall(r'\{"(\w+)",', source.partition("config_keys[] =")[2].partition("};")[0]))


def _metrics():
    rows = re.findall(r"^\| `(.*?)` \| (.*?) \| (.*?) \|", run("metrics").stdout, re.MULTILINE)
    return [
        f"metric {scope} {name} {unit}" for name, scopes, unit in rows for scope in scopes.split()
    ]


def _paths(value, path):
    yield path
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _paths(item, f"{path}.{key}")
    for item in value if isinstance(value, list) else []:
        yield from _paths(item, f"{path}[]")


def _summary_fields(folder):
    run("-q", "--summary", folder / "s.json", "--", *actor("sleep 150"))
    summary = read_summary(folder / "s.json")
    # What these hold depends on the machine.
    summary |= {"findings": [], "notes": [], "gpus": []}
    summary["memory"]["peak_holders"] = None
    return (f"json {path}" for path in _paths(summary, "summary"))


def _kept_fields():
    """From kept recordings, which have what a short run here lacks."""
    kept = sorted((ROOT / "tests/data").glob("version1*.mss"))
    ranks = [path for path in kept if "rank" in path.name]
    outputs = [("cluster", run("cluster", "--json", "--layout", "dp=2", *ranks))]
    for path in [*kept, ROOT / "tests/data/1.1.0/rank0.mss"]:
        outputs.append(("summary", run("report", "--json", path)))
        outputs.append(("window", run("export", "--format", "json", path)))
    outputs.append(("comparison", run("report", "--json", kept[0], "--compare", kept[1])))
    for name, result in outputs:
        yield from (f"json {path}" for path in _paths(strict_json(result.stdout), name))


def _names_in_source():
    for kind in re.findall(r"^\| `(\w+)`", (ROOT / "docs/findings.md").read_text(), re.MULTILINE):
        if f'"{kind}"' in (ROOT / "analysis/findings/finding_table.h").read_text():
            yield f"finding {kind}"
    for route in re.findall(
        r'"(/api/\w+|/metrics)"', (ROOT / "viewer/server/routes.c").read_text()
    ):
        yield f"route {route}"


def current():
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        return {
            *_command_line(),
            *_functions(folder),
            *_layouts(folder),
            *(f"config {key}" for key in config_keys()),
            *_metrics(),
            *_kept_fields(),
            *_names_in_source(),
            *_summary_fields(folder),
        }


def recorded():
    return set(RECORD.read_text().splitlines())


if __name__ == "__main__":
    RECORD.write_text("".join(f"{line}\n" for line in sorted(recorded() | current())))
