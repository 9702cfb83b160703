"""Describes all that a program may rely on. To note a new release:  python3 tests/interface.py > FILE"""

import inspect
import json
import re
import subprocess
import sys
import tempfile
from pathlib import Path

sys.path[:0] = [str(Path(__file__).resolve().parent.parent / folder) for folder in ("", "python")]

from support import BUILD, ROOT, gpuwhy, simulated, tables, write  # noqa: E402

from generator.run import Interval, Run  # noqa: E402
from generator.workload import Workload, simulate_job  # noqa: E402

GROUPINGS = {"kernels": ("family", "op", "shape"), "ops": ("shape", "site", "frame")}


def options():
    return sorted(set(re.findall(r"--[a-z][a-z-]+", gpuwhy("--generate", "bash").stdout)))


def sql_columns():
    return sorted(
        f"{row['table']}.{column}"
        for row in tables("sql", "--schema")["schema"]
        for column in row["columns"].split(", ")
    )


def json_columns(folder):
    trace = simulated(folder, "data-loader", "sync", "exposed-comm", steps=4, layers=3)
    for run in simulate_job(3, 1, Workload(steps=4, layers=2, slowdown=2), Workload(steps=4, layers=2)):
        write(folder, run, name=f"job/rank{run.rank}.json")
    questions = {
        "all": ("all", trace),
        "no GPU": (write(folder, Run(operators=[Interval("aten::mm", 1, 2)]), name="host.json"),),
        "diff": ("diff", trace, simulated(folder, steps=4, layers=3, name="after.json"), "--fail-over", "500%"),
        "ranks": ("ranks", folder / "job"),
        "job": (folder / "job",),
        "digest": ("digest", trace, "-o", folder / "digests"),
    } | {f"{report} by {by}": (report, trace, "--by", by) for report, choices in GROUPINGS.items() for by in choices}
    return sorted(
        {
            f"{question}: {name}.{column}"
            for question, arguments in questions.items()
            for name, rows in tables(*arguments).items()
            for row in rows
            for column in row
        }
    )


def c_symbols():
    listing = subprocess.run(["nm", "-D", "--defined-only", BUILD / "libgpuwhy.so"], capture_output=True, text=True)
    return sorted(re.findall(r" T (gw_\w+)", listing.stdout))


def c_declarations():
    """Each function's prototype, each constant's value, and each struct member's place."""
    header = re.sub(r"/\*.*?\*/|^#.*?$", "", (ROOT / "include/gpuwhy.h").read_text(), flags=re.S | re.M)
    found = re.findall(r"GW_API [^;]+|GW_\w+ = \d+", header)
    for name, members in re.findall(r"struct (\w+) \{(.*?)\};", header, re.S):
        found += [f"{name} {place}: {member}" for place, member in enumerate(members.split(";")[:-1])]
    return sorted(" ".join(each.split()) for each in found)


def python_parameters():
    import gpuwhy as package

    found = []
    for name in package.__all__:
        thing = getattr(package, name)
        members = vars(thing).items() if inspect.isclass(thing) else [("", thing)]
        for member, function in members:
            if not member.startswith("_"):
                found.append(f"{name}.{member}")
                parameters = inspect.signature(function).parameters.values() if inspect.isfunction(function) else []
                found += [
                    f"{name}.{member}({each.name if each.kind == each.KEYWORD_ONLY else (place, each.name)})"
                    for place, each in enumerate(parameters)
                ]
    return sorted(found)


def describe(folder):
    return {
        "options": options(),
        "sql": sql_columns(),
        "json": json_columns(folder),
        "symbols": c_symbols(),
        "header": c_declarations(),
        "python": python_parameters(),
    }


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        json.dump(describe(Path(scratch)), sys.stdout, indent=0)
    print()
