"""What today's writers and merging tools leave, and times that cannot be true."""

import json

import random
import sqlite3


import pytest

from generator.run import MS, US, Interval
from support import answer, by, gpuwhy, launched, pick, table, tables, warnings_of, write

GEMM = "sm90_xmma_gemm_bf16"


def event(cat, name, ts, dur, pid=40, tid=40, ph="X", **args):
    return {"ph": ph, "cat": cat, "name": name, "pid": pid, "tid": tid, "ts": 1000 + ts, "dur": dur, "args": args}


def launch(link, ts, dur=100, pid=40, device=0, name=GEMM, call="cudaLaunchKernel", cat="kernel", **args):
    return [
        event("cuda_runtime", call, ts - 6, 4, pid, pid, correlation=link),
        event(cat, name, ts, dur, device, 7, device=device, stream=7, correlation=link, **args),
    ]


def save(path, events, **head):
    path.write_text(json.dumps(head | {"traceEvents": events}))
    return path


def rank_events(rank, pid, device, first_link=1):
    """Rank r's range owns four kernels of 100 (r + 1) microseconds."""
    events = [
        event("user_annotation", f"rank{rank}", 0, 5000, pid, pid),
        event("cpu_op", "aten::mm", 1, 4000, pid, pid),
    ]
    for i in range(4):
        events += launch(first_link + i, 100 + 1000 * i + 20 * rank, 100 * (rank + 1), pid, device)
    return events


def labelled(rank):
    return [e | {"pid": f"[TP{rank:02d}] {e['pid']}"} for e in rank_events(rank, 40, 0)]


def with_rank_args(rank):
    return [e | {"args": e["args"] | {"rank": rank}} for e in rank_events(rank, 40 + rank, 0)]


MERGES = {
    "labels on equal pids": labelled,
    "ranks in args": with_rank_args,
    "ids moved apart": lambda rank: rank_events(rank, 40 + rank, 0, 1 + 100 * rank),
    "one pid for each rank": lambda rank: [e | {"pid": rank} for e in rank_events(rank, 40, 0)],
    "joined end to end": lambda rank: rank_events(rank, 40 + rank, 0),
}


@pytest.mark.parametrize(
    "merge, shuffled", [(merge, False) for merge in MERGES] + [(merge, True) for merge in list(MERGES)[:4]]
)
def test_each_rank_of_a_merged_file_is_a_process_with_its_own_device(tmp_path, merge, shuffled):
    events = [e for rank in range(3) for e in MERGES[merge](rank)]
    if shuffled:
        random.Random(1).shuffle(events)
    got = answer("devices,ranges", save(tmp_path / "t.json", events))
    assert pick(got["tables"]["devices"], "device", "ops", "unlinked_ops") == [(0, 4, 0)] * 3
    assert by(got["tables"]["ranges"], "name", "gpu_ns") == {f"rank{rank}": 400 * US * (rank + 1) for rank in range(3)}
    assert got["warnings"] == []


def test_ranks_that_cannot_be_told_apart_get_a_warning(tmp_path):
    events = rank_events(0, 40, 0) + rank_events(1, 40, 1)
    assert warnings_of("devices", save(tmp_path / "t.json", events))["ambiguous-links"] == 8


@pytest.mark.parametrize("flows", [True, False])
def test_ops_are_linked_without_correlation_ids(tmp_path, flows):
    events = []
    for i, name in enumerate(["aten::mm", "aten::add"]):
        external = {"External id": 50 + i}
        call = event("cuda_runtime", "hipLaunchKernel", 1000 * i + 5, 4, **external)
        kernel = event("kernel", GEMM, 1000 * i + 20, 100 * (i + 1), 2, 0, **external)
        events += [
            event("cpu_op", name, 1000 * i, 15, **external),
            call | {"name": "hipGetDevice", "dur": 0},
            call,
            kernel,
        ]
        events += [e | {"ph": ph, "cat": "ac2g", "id": i + 1} for e, ph in ((call, "s"), (kernel, "f")) if flows]
    path = save(tmp_path / "t.json", events)
    assert by(table("ops", path), "name", "gpu_ns") == {"aten::mm": 100 * US, "aten::add": 200 * US}
    assert warnings_of(path) == {}


@pytest.mark.parametrize("operator_ts, owned_ns", [(94.3, 100 * US), (83.8, 100 * US), (500, 0)])
def test_an_external_id_decides_where_the_clocks_nearly_agree(tmp_path, operator_ts, owned_ns):
    call, kernel = launch(1, 100)
    call["args"]["External id"] = 9
    path = save(tmp_path / "t.json", [event("cpu_op", "aten::mm", operator_ts, 10, **{"External id": 9}), call, kernel])
    assert pick(table("ops", path), "gpu_ns", "self_gpu_ns", "total_ns") == [(owned_ns, owned_ns, 10 * US)]


def test_begin_and_end_events_are_paired_on_their_track(tmp_path):
    events = [
        event("user_annotation", "outer", 0, None, ph="B"),
        event("other", "unknown", 5, None, ph="B"),
        event("kernel", "paired", 10, None, 0, 7, ph="B"),
        {"ph": "E", "pid": 40, "tid": 40, "ts": 1020},
        {"ph": "E", "pid": 0, "tid": 7, "ts": 1310},
        {"ph": "E", "pid": 40, "tid": 40, "ts": 1400},
        event("kernel", "never closed", 500, None, 0, 7, ph="B"),
    ]
    path = save(tmp_path / "t.json", events)
    assert by(table("kernels", path), "name", "total_ns") == {"paired": 300 * US}
    assert by(table("ranges", path), "name", "total_ns") == {"outer": 400 * US}
    assert warnings_of(path) == {"bad-times": 1}


def test_rocm_numbers_of_nodes_and_ordinals_meet(tmp_path):
    memory = {"Bytes": 64, "Addr": 1, "Total Allocated": 64, "Device Type": 1, "Device Id": 1}
    events = launch(1, 100, device=5, call="hipLaunchKernel") + [
        event("cpu_instant_event", "[memory]", 3, 50, **memory)
    ]
    events += launch(2, 300, device=0, name="Memcpy DtoH (Device -> Host)", call="hipMemcpyAsync", cat="gpu_memcpy")
    events += launch(3, 500, device=5, name="MEMORY_COPY_HOST_TO_DEVICE", call="hipMemcpyAsync")
    gpus = [{"id": 0, "name": "AMD small"}, {"id": 1, "name": "AMD large"}]
    got = tables("devices,memory,copies", save(tmp_path / "t.json", events, deviceProperties=gpus))
    assert pick(got["devices"], "device", "gpu", "ops") == [(5, "AMD large", 3)]
    assert pick(got["memory"], "device", "events") == [(5, 1)]
    assert sorted(pick(got["copies"], "direction")) == ["DtoH", "HtoD"]


@pytest.mark.parametrize("source, pageable", [("pageable", True), ("pinned", False)])
def test_a_copy_may_be_described_in_its_args(tmp_path, source, pageable):
    kinds = {"copy kind": "HtoD", "src kind": source, "dst kind": "device"}
    events = launch(1, 100, name="Memcpy", call="cudaMemcpyAsync", cat="gpu_memcpy", **kinds)
    assert pick(table("copies", save(tmp_path / "t.json", events)), "direction", "pageable") == [("HtoD", pageable)]


def steady(count=40):
    return launched(
        *[(GEMM, (1 + i) * MS, (1 + i) * MS + 5 * US, (1 + i) * MS + 9 * US, (2 + i) * MS) for i in range(count)]
    )


@pytest.mark.parametrize("format", ["nsight", "rocpd", "rpd"])
def test_emit_nvtx_ranges_are_operators(tmp_path, format):
    run = steady(2)
    run.ranges = [Interval("forward, op_id = 1", MS - 20, 3 * MS)] + [
        Interval(
            f"aten::mm, seq = {i}, op_id = {i + 7}, sizes = [[2, 3], [3, 4]], input_op_ids = [(1,0), (2,0)]",
            call.start - 9,
            call.end + 9,
        )
        for i, call in enumerate(run.calls)
    ]
    got = tables("ops,ranges", write(tmp_path, run, format))
    assert pick(got["ops"], "name", "calls", "gpu_ops", "flops") == [("aten::mm", 2, 2, 2 * 48)]
    assert pick(got["ranges"], "name") == ["forward"]


def shifted(run, by_ns):
    for each in run.ops + run.calls:
        each.start, each.end = each.start + by_ns, each.end + by_ns
    return run


@pytest.mark.parametrize("format", ["kineto", "nsight", "rocpd", "rpd"])
@pytest.mark.parametrize("hours", [-1, 1])
def test_an_op_that_is_an_hour_off_makes_no_idle_time(tmp_path, format, hours):
    run = shifted(steady(), 7_200_000 * MS)
    run.ops[20].start += hours * 3_600_000 * MS
    run.ops[20].end += hours * 3_600_000 * MS
    path = write(tmp_path, run, format)
    assert warnings_of(path)["stray-ops"] == 1
    assert table("devices", path)[0]["span_ns"] == 40 * MS - 9 * US


def test_impossible_times_and_lost_launches_get_warnings(tmp_path):
    assert warnings_of(write(tmp_path, steady())) == {}
    early, long, lost = steady(), steady(), steady()
    early.calls[5].start, early.calls[5].end = 30 * MS + 20 * US, 30 * MS + 25 * US
    assert warnings_of(write(tmp_path, early)) == {"ops-before-launch": 1}
    long.ops[5].end += 20 * MS
    assert warnings_of(write(tmp_path, long)) == {"overlong-ops": 1}
    for call in lost.calls:
        call.name = "cudaGraphLaunch"
    del lost.ops[5]
    assert warnings_of(write(tmp_path, lost)) == {"launches-without-ops": 1}
    del lost.ops[5:]
    assert warnings_of(write(tmp_path, lost))["launches-without-ops"] > 20


def test_rpd_from_each_tracer(tmp_path):
    path = write(tmp_path, steady(3), "rpd")
    with sqlite3.connect(path) as db:
        db.execute("update rocpd_kernelapi set gridX = 2048, workgroupX = 256")
        db.execute("update rocpd_string set string = 'hipLaunchKernel' where string like '%LaunchKernel'")
    assert pick(table("kernels", path), "calls", "workgroups") == [(3, 2048)]
    with sqlite3.connect(path) as db:
        db.execute("alter table rocpd_api add column domain_id")
    assert pick(table("kernels", path), "calls", "workgroups") == [(3, 8)]
    with sqlite3.connect(path) as db:
        db.execute("update rocpd_string set string = 'cudaLaunchKernel' where string like 'hip%'")
        db.execute("update rocpd_string set string = 'ConcurrentKernel' where string = 'KernelExecution'")
    assert pick(table("kernels", path), "calls", "workgroups") == [(3, 2048)]


def test_csv_of_several_processes(tmp_path):
    rows = [f"{guid},Agent 1,axpy,{i + 1},{(i + 1) * MS},{(i + 1) * MS + 5000}" for guid in "ab" for i in range(3)]
    path = tmp_path / "x_kernel_trace.csv"
    path.write_text("\n".join(["Guid,Agent_Id,Kernel_Name,Correlation_Id,Start_Timestamp,End_Timestamp", *rows, ""]))
    (tmp_path / "x_scratch_memory_trace.csv").write_text(
        "Operation,Start_Timestamp,End_Timestamp,Allocation_Size\nALLOC,1,2,3\n"
    )
    (tmp_path / "x_agent_info.csv").write_text("Guid,Node_Id,Agent_Type\na,1,GPU\nb,1,GPU\n")
    assert pick(table("devices", tmp_path), "device") == [0, 0]
    assert pick(table("devices", tmp_path), "ops", "busy_ns") == [(3, 15000)] * 2
    assert len(table("devices", tmp_path, tmp_path)) == 2


def test_a_folder_may_hold_a_front_end_and_a_merged_copy(tmp_path):
    for rank in range(2):
        save(
            tmp_path / f"rank{rank}.json",
            rank_events(rank, 40 + rank, rank),
            distributedInfo={"rank": rank, "world_size": 2},
        )
    save(tmp_path / "merged.json", labelled(0) + labelled(1))
    save(tmp_path / "front.json", [event("cpu_op", "aten::empty", 0, 5)])
    assert pick(table("ranks", tmp_path), "rank") == [0, 1]
    assert {"no-gpu-work", "merged-copy"} <= set(warnings_of("ranks", tmp_path))
    gpuwhy("diff", tmp_path, tmp_path, "--fail-over", "5%")


def test_a_log_is_part_of_its_database(tmp_path):
    path = write(tmp_path, steady(), "rocpd", "t.db")
    db = sqlite3.connect(path, isolation_level=None)
    db.executescript("pragma journal_mode = wal; pragma wal_autocheckpoint = 0; create table first (a)")
    assert "is an input" in gpuwhy(path, "-o", f"{path}-wal", status=2).stderr
    states = [tables("digest", path, "-o", tmp_path / "out")["digests"][0]["state"] for _ in range(2)]
    db.execute("create table second (a)")
    states.append(tables("digest", path, "-o", tmp_path / "out")["digests"][0]["state"])
    assert states == ["written", "up to date", "written"]


def test_an_interactive_slurm_shell_takes_no_share(tmp_path):
    for rank in range(3):
        write(tmp_path / "job", steady(), name=f"{rank}.json")
    gpuwhy(
        "digest",
        tmp_path / "job",
        "-o",
        tmp_path / "out",
        env={"SLURM_PROCID": 0, "SLURM_STEP_NUM_TASKS": 8, "SLURM_PTY_PORT": 1},
    )
    assert len(list((tmp_path / "out").iterdir())) == 3


@pytest.mark.parametrize("mode", [0o600, 0o664])
def test_an_output_keeps_its_permissions(tmp_path, example, mode):
    (tmp_path / "out.txt").touch()
    (tmp_path / "out.txt").chmod(mode)
    gpuwhy(example, "-o", tmp_path / "out.txt")
    assert (tmp_path / "out.txt").stat().st_mode & 0o777 == mode


def test_rules_may_have_cr_line_ends(tmp_path):
    (tmp_path / "rules").write_bytes(b"# mine\rmine: xmma\r")
    assert pick(table("kernels", write(tmp_path, steady()), "--rules", tmp_path / "rules"), "category") == ["mine"]
