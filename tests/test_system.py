"""OS calls, CPU samples, GPU metrics, MPI, unified memory and streams."""

import json
import sqlite3

import pytest
from support import by, gpuwhy, launched, pick, table, tables, write

from generator.nsight import global_id
from generator.run import MAIN_THREAD, MS, PRIVATE, US, Interval, Op, Run, Sample
from generator.workload import Workload, observe, simulate

both_forms = pytest.mark.parametrize("format", ["nsight", "nsys-rep"])
LIBC, PROGRAM = "/usr/lib/libc.so.6", f"/home/{PRIVATE}/solver"


def with_a_gap():
    """The GPU is idle from 1 ms to 101 ms, while another thread sleeps."""
    run = launched(("first", 0, 4 * US, 5 * US, MS), ("second", 101 * MS, 101 * MS + US, 101 * MS + US, 102 * MS))
    run.os_calls.append(Interval("poll", 0, 200 * MS, thread=MAIN_THREAD + 1))
    return run


def sample(run, milliseconds, *stack):
    run.samples += [Sample(at * MS + 500 * US, list(stack)) for at in milliseconds]


@both_forms
def test_untraced_time_goes_to_the_function_and_the_os_call(tmp_path, format):
    run = with_a_gap()
    sample(run, range(1, 61), ("memset", LIBC), ("create_matrix(float*, int)", PROGRAM), ("main", PROGRAM))
    sample(run, range(61, 71), ("0x7f0012", "/opt/lib/libblas.so.3"), ("main", PROGRAM))
    run.os_calls += [Interval("fread", 71 * MS, 101 * MS), Interval("read", 72 * MS, 100 * MS)]
    got = tables("idle,findings,host", write(tmp_path, run, format))
    sites = {row["site"]: row["idle_ns"] for row in got["idle_sites"] if row["reason"] == "untraced"}
    assert sites == {"create_matrix": 60 * MS, "fread (OS call)": 30 * MS, "(in libblas.so.3)": 10 * MS}
    assert got["findings"][0]["site"] == "create_matrix"
    assert "The host was in create_matrix (86% of its samples)." in got["findings"][0]["evidence"]
    assert pick(got["os_calls"], "name", "total_ns", "launcher_idle_ns") == [
        ("fread", 30 * MS, 30 * MS),
        ("read", 28 * MS, 28 * MS),
        ("poll", 200 * MS, 0),
    ]
    assert pick(got["samples"], "module", "samples", "idle_samples") == [
        ("the program", 60, 60),
        ("libblas.so.3", 10, 10),
    ]
    assert tables("host", write(tmp_path, run, format, "again"), "--by", "leaf")["samples"][0]["function"] == "memset"


def test_a_range_stays_the_site_and_says_what_went_on_in_it(tmp_path):
    run = with_a_gap()
    run.ranges.append(Interval("set up", MS, 101 * MS))
    run.os_calls.append(Interval("read", 11 * MS, 91 * MS))
    row = tables("idle", write(tmp_path, run, "nsight"))["idle_sites"][0]
    assert (row["site"], row["doing"]) == ("set up", "blocked in read (80% of the time)")


def test_a_few_samples_explain_only_their_own_time(tmp_path):
    run = with_a_gap()
    sample(run, range(1, 11), ("parse", PROGRAM))
    sites = tables("idle", write(tmp_path, run, "nsight"))["idle_sites"]
    assert pick(sites[:2], "site", "idle_ns") == [(None, 90 * MS), ("parse", 10 * MS)]


@both_forms
def test_metrics_under_each_kernel(tmp_path, format):
    trace = write(tmp_path, observe(simulate(Workload(steps=4, layers=2))), format)
    got = tables("metrics,summary", trace)
    assert pick(got["metrics"], "name", "unit", "max")[1:] == [
        ("SMs Active", "%", 90),
        ("DRAM Read Bandwidth", "%", 40),
    ]
    activity = by(got["kernel_metrics"], "name", "sm_active")
    assert activity["flash_fwd_kernel"] == pytest.approx(0.9) and "rms_norm_kernel" not in activity  # too short
    assert got["top_kernels"][0]["memory_active"] == pytest.approx(0.4)


def test_both_forms_merges_and_single_reports_agree_and_keep_paths_private(tmp_path):
    run = observe(simulate(Workload(steps=3, layers=1, faults=frozenset({"slow-step"}))))
    export, report = write(tmp_path / "in", run, "nsight"), write(tmp_path / "in", run, "nsys-rep")
    everything = tables("all", export)
    assert [name for name, rows in tables("all", report).items() if rows != everything[name]] == ["info", "events"]
    for name in "summary findings whatif critical steps idle gaps syncs kernels host metrics".split():
        assert all(rows == everything[each] for each, rows in tables(name, export).items() if each != "notes")
    assert tables("host", export, report, "--merge")["samples"][0]["samples"] == 2 * len(run.samples)
    for name in ("all.html", "all.json"):
        gpuwhy("all", export, "-o", tmp_path / name)
    for name in ("export.json", "export.sqlite"):
        gpuwhy("export", export, "-o", tmp_path / name)
    assert not any(PRIVATE.encode() in path.read_bytes() for path in tmp_path.glob("*.*"))
    categories = [event.get("cat") for event in json.loads((tmp_path / "export.json").read_text())["traceEvents"]]
    expected = [1, len(run.samples), 3 * len(run.metrics)]
    assert [categories.count(name) for name in ("os_call", "cpu_sample", "gpu_metric")] == expected
    with sqlite3.connect(tmp_path / "export.sqlite") as database:
        count = "select count(*) from {}_events"
        assert [
            database.execute(count.format(name)).fetchone()[0] for name in ("os_call", "sample", "metric")
        ] == expected


def test_info_lists_what_is_not_read(tmp_path):
    trace = write(tmp_path, with_a_gap(), "nsight")
    with sqlite3.connect(trace) as database:
        database.executescript("create table SCHED_EVENTS (start, cpu); insert into SCHED_EVENTS values (1, 0), (2, 0)")
    events = {row["category"]: (row["count"], row["is_read"]) for row in tables("info", trace)["events"]}
    assert events["SCHED_EVENTS"] == (2, False) and events["OSRT_API"] == (1, True)


def test_an_exports_mpi_tables_count_each_call_once(tmp_path):
    run = with_a_gap()
    trace, thread = write(tmp_path, run, "nsight"), global_id(run, MAIN_THREAD)
    with sqlite3.connect(trace) as database:
        database.executescript(
            f"""insert into StringIds values (900, 'MPI_Waitall');
            create table MPI_START_WAIT_EVENTS (start, end, globalTid, textId);
            create table MPI_RANKS (globalTid, rank);
            insert into MPI_RANKS values ({thread}, 6)"""
        )
        database.executemany("insert into MPI_START_WAIT_EVENTS values (?, ?, ?, 900)", [(0, 81 * MS, thread)] * 3)
    assert pick(tables("host", trace)["mpi_calls"], "name", "calls", "idle_ns") == [("MPI_Waitall", 1, 80 * MS)]
    assert pick(table("ranks", trace), "rank", "wait_ns") == [(6, 80 * MS)]
    assert "waiting in MPI_Waitall" in table("findings", trace)[0]["evidence"]


def test_the_rank_that_waits_least_in_mpi_is_the_straggler(tmp_path):
    for rank in range(4):
        starts, work = range(0, 60 * MS, 10 * MS), 9 * MS if rank == 2 else 5 * MS
        run = launched(*(("stencil", at, at + US, at + 2 * US, at + work) for at in starts))
        run.ranges = [Interval("MPI_Allreduce", at + work, at + 10 * MS) for at in starts]
        write(tmp_path, run, "nsight", f"rank{rank}.sqlite")
    got = tables("ranks", tmp_path, "--whole")
    assert pick(got["ranks"], "mpi_wait_ns") == [25 * MS, 25 * MS, 5 * MS, 25 * MS]
    assert (got["job"][0]["straggler"], got["ranks"][2]["late_because"]) == (2, "slower-kernels")


@both_forms
def test_migrations_by_cause_and_kernel(tmp_path, format):
    moves = [(10, 20, 1), (110, 140, 2), (150, 160, 2), (300, 305, 2)]
    ops = [Op("", start, end, copied_bytes=4096, migration_cause=cause) for start, end, cause in moves]
    got = tables("copies", write(tmp_path, Run(ops=[Op("add", 100, 200), *ops]), format))
    assert pick(got["migrations"], "cause", "kernel", "total_ns") == [
        ("page-fault", "add", 40),
        ("prefetch", None, 10),
        ("page-fault", None, 5),
    ]


def test_streams_and_their_overlap(tmp_path):
    ops = [Op("a", 100, 200), Op("a", 150, 250), Op("b", 180, 300, stream=8), Op("c", 290, 330, stream=9)]
    trace = write(tmp_path, Run(ops=ops))
    figures = "stream", "ops", "busy_ns", "overlapped_ns"
    assert pick(table("streams", trace), *figures) == [(7, 2, 150, 70), (8, 1, 120, 80), (9, 1, 40, 10)]
    assert pick(table("streams", trace, "--to", "100ns"), *figures) == [(7, 2, 100, 20), (8, 1, 20, 20)]
