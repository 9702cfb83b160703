"""Runs the built program, and makes its inputs."""

import json
import os
import subprocess
from pathlib import Path

import pytest

from generator import WRITERS
from generator.run import Interval, Op, Run
from generator.workload import Workload, simulate

ROOT = Path(__file__).resolve().parent.parent
BUILD = ROOT / os.environ.get("GPUWHY_BUILD", "build")
PROGRAM = BUILD / "gpuwhy"
CORPUS = ROOT.parent / "shared" / "traces"
MAIN_FORMATS = ["kineto", "nsight", "rocpd"]
SANITIZED = not (BUILD / "libgpuwhy.so").exists()
LAUNCHER_PREFIXES = ("OMPI_", "PMI_", "SLURM_")

needs_corpus = pytest.mark.skipif(not CORPUS.is_dir(), reason="there are no real traces in ../shared")
plain_build_only = pytest.mark.skipif(SANITIZED, reason="a sanitized build has no library, and adds nothing here")


def environment(**more):
    own = {name: value for name, value in os.environ.items() if not name.startswith(LAUNCHER_PREFIXES)}
    return own | {"LC_ALL": "C.UTF-8", "COLUMNS": "100"} | {name: str(value) for name, value in more.items()}


def gpuwhy(*arguments, status=0, stdin=b"", env=None, **options):
    done = subprocess.run(
        [PROGRAM, *map(str, arguments)],
        input=stdin,
        capture_output=True,
        timeout=120,
        env=environment(**(env or {})),
        **options,
    )
    done.stdout, done.stderr = done.stdout.decode(), done.stderr.decode(errors="replace")
    assert done.returncode == status, done.stderr
    assert "Sanitizer" not in done.stderr
    return done


def answer(*arguments, **options):
    return json.loads(gpuwhy(*arguments, "--format", "json", **options).stdout)


def tables(*arguments, **options):
    return answer(*arguments, **options)["tables"]


def table(report, *arguments, **options):
    return tables(report, *arguments, **options)[report]


def warnings_of(*arguments, **options):
    return {warning["code"]: warning["count"] for warning in answer(*arguments, **options)["warnings"]}


def pick(rows, *columns):
    return [tuple(row[column] for column in columns) if len(columns) > 1 else row[columns[0]] for row in rows]


def by(rows, key, value):
    return {row[key]: row[value] for row in rows}


def write(folder, run, format="kineto", name=None):
    path = folder / (name or f"trace-{format}")
    path.parent.mkdir(parents=True, exist_ok=True)
    WRITERS[format](run, path)
    return path


def simulated(folder, *faults, format="kineto", name=None, **settings):
    return write(folder, simulate(Workload(faults=frozenset(faults), **settings)), format, name)


def launched(*ops, **more):
    """A run from (name, launch start, launch end, start, end) of each op."""
    return Run(
        ops=[Op(name, start, end, i + 1) for i, (name, _, _, start, end) in enumerate(ops)],
        calls=[Interval("cudaLaunchKernel", op[1], op[2], correlation=i + 1) for i, op in enumerate(ops)],
        **more,
    )
