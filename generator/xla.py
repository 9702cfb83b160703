"""XPlane, and the JSON that JAX writes beside it."""

import json
import re
import struct
from bisect import bisect_right
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from .protobuf import message
from .run import COMPUTE_UNITS, GPU_NAME, MAIN_THREAD, PRIVATE, Op, Run, Strings

Stats = Mapping[str, int | float | str]


@dataclass
class Event:
    name: str
    start: int
    end: int
    stats: Stats = field(default_factory=dict)


@dataclass
class Plane:
    name: str
    lines: dict[tuple[int, str], list[Event]] = field(default_factory=dict)  # by id and name
    stats: Stats = field(default_factory=dict)


def op_event(op: Op, operator: str | None) -> Event:
    stats: dict[str, int | str] = {"correlation_id": op.correlation, "source": PRIVATE}
    if operator:
        stats |= {"hlo_op": operator.removeprefix("aten::"), "name": "jit(train_step)/model/op"}
    if op.copied_bytes:
        details = f"kind_src:{'pageable' if op.pageable else 'pinned'} kind_dst:device size:{op.copied_bytes}"
        return Event("MemcpyH2D", op.start, op.end, stats | {"memcpy_details": details})
    details = f"regs:32 static_shared:0 dynamic_shared:0 grid:{op.blocks},1,1 block:256,1,1"
    return Event(op.name, op.start, op.end, stats | {"kernel_details": details})


def host_events(run: Run) -> Iterator[tuple[int, Event]]:
    for each in run.ranges + run.marks:
        yield each.thread, Event(each.name, each.start, each.end or 0)
    for frame in run.frames:
        yield frame.thread, Event("$" + re.sub(r"\((\d+)\):", r":\1", frame.name), frame.start, frame.end or 0)
    for call in run.calls:
        yield call.thread, Event(call.name, call.start, call.end or 0, {"correlation_id": call.correlation})
    for block in run.allocations:
        stats: Stats = {"allocator_name": "GPU_0_bfc", "allocation_bytes": abs(block.size), "addr": block.address}
        name = "MemoryAllocation" if block.size > 0 else "MemoryDeallocation"
        yield MAIN_THREAD, Event(name, block.at, block.at, stats)


def operators_of_calls(run: Run) -> dict[int, str]:
    operators = sorted(run.operators, key=lambda each: each.start)
    starts = [each.start for each in operators]
    latest = ((call, operators[place - 1]) for call in run.calls if (place := bisect_right(starts, call.start)))
    return {call.correlation: each.name for call, each in latest if call.start < (each.end or 0)}


def planes_of(run: Run) -> list[Plane]:
    gpu: Stats = {"gpu_device_name": GPU_NAME, "core_count": COMPUTE_UNITS, "compute_cap_major": 9}
    devices = {op.device: Plane(f"/device:GPU:{op.device}", stats=gpu) for op in run.ops}
    host, operators = Plane("/host:CPU", stats={"process_id": run.pid}), operators_of_calls(run)
    for op in run.ops:
        line = devices[op.device].lines.setdefault((op.stream, f"Stream #{op.stream}(Compute)"), [])
        line.append(op_event(op, operators.get(op.correlation)))
    for thread, event in sorted(host_events(run), key=lambda each: (each[1].start, -each[1].end)):
        host.lines.setdefault((thread, "python"), []).append(event)
    return [*devices.values(), host]


def encode_plane(plane: Plane) -> bytes:
    names, stat_names = Strings(), Strings()

    def stat(name: str, value: int | float | str) -> bytes:
        if isinstance(value, float):
            return message((1, stat_names(name))) + b"\x11" + struct.pack("<d", value)
        return message((1, stat_names(name)), (7, stat_names(value)) if isinstance(value, str) else (4, value))

    def event(each: Event) -> bytes:
        times = (2, 1000 * each.start), (3, 1000 * (each.end - each.start))
        return message((1, names(each.name)), *times, *((4, stat(*pair)) for pair in each.stats.items()))

    def listed(number: int, strings: Strings) -> Iterator[tuple[int, bytes]]:
        for text, key in strings.ids.items():
            yield number, message((1, key), (2, message((1, key), (2, text))))

    lines = [
        (3, message((1, number), (2, name), *((4, event(each)) for each in events)))
        for (number, name), events in plane.lines.items()
    ]
    stats = [(6, stat(*pair)) for pair in plane.stats.items()]
    return message((2, plane.name), *lines, *listed(4, names), *listed(5, stat_names), *stats)


def write_planes(planes: Sequence[Plane], path: Path) -> None:
    path.write_bytes(message(*((1, encode_plane(plane)) for plane in planes), (4, PRIVATE)))


def write_xplane(run: Run, path: Path) -> None:
    write_planes(planes_of(run), path)


def json_events(planes: Sequence[Plane]) -> Iterator[dict[str, object]]:
    for pid, plane in enumerate(planes):
        yield {"ph": "M", "pid": pid, "name": "process_name", "args": {"name": plane.name}}
        for tid, name in plane.lines:
            yield {"ph": "M", "pid": pid, "tid": tid, "name": "thread_name", "args": {"name": name}}
    for pid, plane in enumerate(planes):
        for (tid, _), events in plane.lines.items():
            for each in events:
                times = {"ts": each.start * 1e-3, "dur": (each.end - each.start) * 1e-3}  # with their noise
                args = {name: str(value) for name, value in each.stats.items()}
                yield {"ph": "X", "pid": pid, "tid": tid, **times, "name": each.name, "args": args}


def write_jax_json(run: Run, path: Path) -> None:
    path.write_text(json.dumps({"displayTimeUnit": "ns", "traceEvents": [*json_events(planes_of(run)), {}]}))
