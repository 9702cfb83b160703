"""Simulates a host and a GPU, and writes the run in each profiler's format. Nothing here is a real recording."""

from collections.abc import Callable
from pathlib import Path

from .kineto import write_kineto
from .nsight import write_nsight_report, write_nsight_sqlite
from .pftrace import write_pftrace
from .rocm import write_rocpd, write_rocprof_csv, write_rocprof_json, write_rpd
from .run import Run
from .xla import write_jax_json, write_xplane

WRITERS: dict[str, Callable[[Run, Path], None]] = {
    "kineto": write_kineto,
    "nsight": write_nsight_sqlite,
    "nsys-rep": write_nsight_report,
    "rocpd": write_rocpd,
    "rocprof-csv": write_rocprof_csv,
    "rocprof-json": write_rocprof_json,
    "rpd": write_rpd,
    "pftrace": write_pftrace,
    "xplane": write_xplane,
    "jax-json": write_jax_json,
}
