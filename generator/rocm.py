import csv
import json
import sqlite3
from collections.abc import Iterable, Sequence
from pathlib import Path

from .database import add_table, new_database
from .run import COMPUTE_UNITS, GPU_NAME, MAIN_THREAD, PRIVATE, Interval, Run, Strings

START = 8_400_000_000_000_001  # near 2^53
TO_DEVICE = "MEMORY_COPY_HOST_TO_DEVICE"
CPU_AGENT, GPU_AGENT = 0, 1


def host_events(run: Run) -> list[tuple[str, Interval]]:
    """rocprofv3 writes a range only once it is closed. Ranges named nccl... stand for RCCL's calls."""
    return [("HIP_RUNTIME_API_EXT", call) for call in run.calls] + [
        ("RCCL_API" if each.name.startswith("nccl") else "MARKER_CORE_RANGE_API", each)
        for each in run.ranges + run.marks
        if each.end is not None
    ]


def times(start: int, end: int | None) -> tuple[int, int]:
    return START + start, START + (start if end is None else end)


def argument_rows(run: Run, events: list[tuple[int, int, int, str]], category: int) -> list[tuple[int, str, str]]:
    """The handles that calls were given. A stream's is not its number."""
    event_of_call = {correlation: number for number, own, correlation, _ in events if own == category}
    streams = [(op.correlation, op.stream) for op in run.ops]
    streams += [use for wait in run.waits for use in ((wait.call, wait.stream), (wait.record, wait.event_stream))]
    handles = [(call, "stream", 0x5000 + stream) for call, stream in streams]
    handles += [(call, "event", 0xE000 + wait.event) for wait in run.waits for call in (wait.call, wait.record)]
    return [(event_of_call[call], name, hex(handle)) for call, name, handle in handles if call in event_of_call]


def add_rocpd_process(database: sqlite3.Connection, run: Run, suffix: str) -> None:
    strings = Strings()
    events: list[tuple[int, int, int, str]] = []

    def event(category: str, stack_id: int, text: str | None = None) -> int:
        events.append((len(events), strings(category), stack_id, json.dumps({"message": text} if text else {})))
        return len(events) - 1

    def table(name: str, columns: str, rows: Iterable[Sequence[object]]) -> None:
        add_table(database, f"rocpd_{name}{suffix}", columns, rows)

    kernels = Strings()
    table(
        "kernel_dispatch",
        "id start end event_id agent_id kernel_id stream_id queue_id graph_exec_id graph_node_id "
        "group_segment_size grid_size_x "
        "grid_size_y grid_size_z workgroup_size_x workgroup_size_y workgroup_size_z",
        [
            (
                None,  # so that SQLite counts it
                *times(op.start, op.end),
                event("KERNEL_DISPATCH", op.correlation),
                GPU_AGENT + op.device,
                kernels(op.name),
                op.stream,
                op.queue,
                op.graph,
                op.node,
                0,
                op.blocks * 256 - 1,
                1,
                1,
                256,
                1,
                1,
            )
            for op in run.ops
            if not op.copied_bytes
        ],
    )
    table(
        "memory_copy",
        "start end event_id name_id src_agent_id dst_agent_id size",
        [
            (
                *times(op.start, op.end),
                event("MEMORY_COPY", op.correlation),
                strings(TO_DEVICE),
                CPU_AGENT,
                GPU_AGENT,
                op.copied_bytes,
            )
            for op in run.ops
            if op.copied_bytes
        ],
    )
    table(
        "region",
        "start end tid event_id name_id",
        [
            (
                *times(each.start, each.end),
                each.thread,
                *(
                    (event(domain, 0, each.name), strings("roctxThreadRangeA"))
                    if domain.startswith("MARKER")
                    else (event(domain, each.correlation), strings(each.name))
                ),
            )
            for domain, each in host_events(run)
            if each.end != each.start
        ],
    )
    table("track", "id tid name_id", [(0, MAIN_THREAD, strings("roctxMarkA"))])
    table(
        "sample",
        "timestamp track_id event_id",
        [(START + mark.start, 0, event("MARKER_CORE_API", 0, mark.name)) for mark in run.marks],
    )
    table(
        "memory_allocate",
        "start tid agent_id type$ address size",
        [
            (
                START + block.at,
                MAIN_THREAD,
                *((GPU_AGENT, "ALLOC") if block.size > 0 else (None, "FREE")),
                block.address,
                max(block.size, 0),
            )
            for block in run.allocations
        ],
    )
    table("arg", "event_id name$ value$", argument_rows(run, events, strings("HIP_RUNTIME_API_EXT")))
    table("event", "id category_id stack_id extdata$", events)
    table("info_kernel_symbol", "id display_name$ arch_vgpr_count", [(i, name, 32) for name, i in kernels.ids.items()])
    table(
        "info_agent",
        "id type$ type_index product_name$ extdata$",
        [(CPU_AGENT, "CPU", 0, "CPU", "{}")]
        + [(GPU_AGENT + i, "GPU", i, GPU_NAME, json.dumps({"cu_count": COMPUTE_UNITS})) for i in range(2)],
    )
    table("info_process", "pid command$ environment$", [(run.pid, PRIVATE, PRIVATE)])
    table("metadata", "tag$ value$", [("schema_version", "3")])
    table("string", "id string$", [(number, text) for text, number in strings.ids.items()])


def write_merged_rocpd(runs: list[Run], path: Path) -> None:
    with new_database(path) as database:
        for number, run in enumerate(runs):
            add_rocpd_process(database, run, f"_{number:08}")


def write_rocpd(run: Run, path: Path) -> None:
    write_merged_rocpd([run], path)


def write_rocprof_csv(run: Run, folder: Path) -> None:
    def sheet(name: str, header: str, rows: Iterable[Sequence[object]]) -> None:
        with (folder / f"run_{name}.csv").open("w", newline="") as file:
            csv.writer(file, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n").writerows([header.split(), *rows])

    folder.mkdir(exist_ok=True)
    timed = " Correlation_Id Start_Timestamp End_Timestamp"
    sheet(
        "agent_info",
        "Node_Id Logical_Node_Id Agent_Type Cu_Count Product_Name",
        [(0, 0, "CPU", 8, "CPU"), (1, 1, "GPU", COMPUTE_UNITS, GPU_NAME)],
    )
    sheet(
        "kernel_trace",
        "Agent_Id Queue_Id Stream_Id Kernel_Name" + timed + " LDS_Block_Size VGPR_Count Workgroup_Size_X "
        "Workgroup_Size_Y Workgroup_Size_Z Grid_Size_X Grid_Size_Y Grid_Size_Z",
        [
            (
                "Agent 1",
                op.queue,
                op.stream,
                op.name,
                op.correlation,
                *times(op.start, op.end),
                0,
                32,
                256,
                1,
                1,
                op.blocks * 256,
                1,
                1,
            )
            for op in run.ops
            if not op.copied_bytes
        ],
    )
    sheet(
        "memory_copy_trace",
        "Direction Source_Agent_Id Destination_Agent_Id" + timed,
        [
            (TO_DEVICE, "Agent 0", "Agent 1", op.correlation, *times(op.start, op.end))
            for op in run.ops
            if op.copied_bytes
        ],
    )
    for name, prefix in (("hip_api_trace", "HIP"), ("marker_api_trace", "MARKER"), ("rccl_api_trace", "RCCL")):
        sheet(
            name,
            "Domain Function Process_Id Thread_Id" + timed,
            [
                (domain, each.name, run.pid, each.thread, each.correlation, *times(each.start, each.end))
                for domain, each in host_events(run)
                if domain.startswith(prefix)
            ],
        )
    sheet(
        "memory_allocation_trace",
        "Operation Agent_Id Allocation_Size Address" + timed,
        [
            (
                "MEMORY_ALLOCATION_" + ("ALLOCATE" if block.size > 0 else "FREE"),
                "Agent 1",
                max(block.size, 0),
                hex(block.address),
                0,
                *times(block.at, None),
            )
            for block in run.allocations
        ],
    )


def write_rocprof_json(run: Run, path: Path) -> None:
    domains = ["MEMORY_COPY", "MEMORY_ALLOCATION", "HIP_RUNTIME_API_EXT", "RCCL_API", "MARKER_CORE_RANGE_API"]
    names, kernels = Strings(), Strings()
    texts: list[object] = []

    def record(start: int, end: int | None, correlation: int, **more: object) -> dict[str, object]:
        return (
            dict(zip(("start_timestamp", "end_timestamp"), times(start, end)))
            | more
            | {"correlation_id": {"internal": correlation, "external": 0}}
        )

    def host_record(domain: str, each: Interval) -> object:
        if domain.startswith("MARKER"):
            texts.append({"key": 10**9 + len(texts), "value": each.name})
        return record(
            each.start,
            each.end,
            10**9 + len(texts) - 1 if domain.startswith("MARKER") else each.correlation,
            kind=domains.index(domain),
            operation=names(each.name),
            thread_id=each.thread,
        )

    gpu = {"handle": 77}
    records = {
        "kernel_dispatch": [
            record(
                op.start,
                op.end,
                op.correlation,
                dispatch_info={
                    "agent_id": gpu,
                    "queue_id": {"handle": op.stream},
                    "kernel_id": kernels(op.name),
                    "group_segment_size": 0,
                    "workgroup_size": {"x": 256, "y": 1, "z": 1},
                    "grid_size": {"x": op.blocks * 256, "y": 1, "z": 1},
                },
            )
            for op in run.ops
            if not op.copied_bytes
        ],
        "memory_copy": [
            record(
                op.start,
                op.end,
                op.correlation,
                kind=0,
                operation=names(TO_DEVICE),
                dst_agent_id=gpu,
                src_agent_id={"handle": 5},
                bytes=op.copied_bytes,
            )
            for op in run.ops
            if op.copied_bytes
        ],
        "memory_allocation": [
            record(
                block.at,
                None,
                0,
                kind=1,
                agent_id=gpu,
                address=block.address,
                operation=names("ALLOCATE" if block.size > 0 else "FREE"),
                allocation_size=max(block.size, 0),
            )
            for block in run.allocations
        ],
        "hip_api": [host_record(*each) for each in host_events(run)],
    }
    path.write_text(
        json.dumps(
            {
                "rocprofiler-sdk-tool": [
                    {
                        "metadata": {"pid": run.pid, "command": [PRIVATE]},
                        "agents": [
                            {
                                "id": gpu,
                                "type": 2,
                                "logical_node_type_id": 0,
                                "cu_count": COMPUTE_UNITS,
                                "product_name": GPU_NAME,
                            }
                        ],
                        "strings": {
                            "buffer_records": [{"kind": domain, "operations": list(names.ids)} for domain in domains],
                            "marker_api": texts,
                        },
                        "kernel_symbols": [
                            {"kernel_id": i, "formatted_kernel_name": name, "arch_vgpr_count": 32}
                            for name, i in kernels.ids.items()
                        ],
                        "buffer_records": records,
                    }
                ]
            },
            separators=(",", ":"),
        )
    )


def write_rpd(run: Run, path: Path) -> None:
    strings = Strings()
    markers = [each for each in run.ranges + run.marks if each.end is not None]
    with new_database(path) as database:
        add_table(
            database,
            "rocpd_api",
            "id pid tid start end apiName_id args_id",
            [
                (call.correlation, run.pid, call.thread, *times(call.start, call.end), strings(call.name), 0)
                for call in run.calls
            ]
            + [
                (
                    (1 << 40) + i,
                    run.pid,
                    each.thread,
                    *times(each.start, each.end),
                    strings("UserMarker"),
                    strings(each.name),
                )
                for i, each in enumerate(markers)
            ],
        )
        add_table(
            database,
            "rocpd_op",
            "id gpuId queueId start end description_id opType_id",
            [
                (
                    i,
                    op.device,
                    op.stream,
                    *times(op.start, op.end),
                    strings(op.name),
                    strings("CopyHostToDevice" if op.copied_bytes else "KernelExecution"),
                )
                for i, op in enumerate(run.ops)
            ],
        )
        add_table(database, "rocpd_api_ops", "api_id op_id", [(op.correlation, i) for i, op in enumerate(run.ops)])
        add_table(
            database,
            "rocpd_kernelapi",
            "api_ptr_id gridX gridY gridZ workgroupX workgroupY workgroupZ",
            [(op.correlation, op.blocks, 1, 1, 256, 1, 1) for op in run.ops if not op.copied_bytes],
        )
        add_table(
            database,
            "rocpd_copyapi",
            "api_ptr_id size",
            [(op.correlation, op.copied_bytes) for op in run.ops if op.copied_bytes],
        )
        add_table(database, "rocpd_string", "id string$", [(number, text) for text, number in strings.ids.items()])
