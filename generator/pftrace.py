"""The Perfetto trace of rocprofv3."""

from collections.abc import Iterator
from pathlib import Path

from .protobuf import message
from .run import PRIVATE, Run

AGENT = 1


def events(run: Run) -> Iterator[tuple[str, str, dict[str, int]]]:
    for category, intervals in (("hip_api", run.calls), ("marker_api", run.ranges + run.marks)):
        for each in intervals:
            times = {"begin_ns": each.start, "end_ns": each.end or 0}
            yield category, each.name, times | {"tid": each.thread, "corr_id": each.correlation}
    for op in run.ops:
        values = {"begin_ns": op.start, "end_ns": op.end, "corr_id": op.correlation, "stream_ID": op.stream}
        agent = AGENT + op.device
        if op.copied_bytes:
            values |= {"src_agent": 0, "dst_agent": agent, "copy_bytes": op.copied_bytes}
            yield "memory_copy", "MEMORY_COPY_HOST_TO_DEVICE", values
        else:
            values |= {"agent": agent, "queue": op.queue, "workgroup_size": 256, "grid_size": 256 * op.blocks}
            yield "kernel_dispatch", f"{op.name} [clone .kd]", values


def packets(run: Run) -> Iterator[bytes]:
    ids: dict[tuple[int, str], int] = {}
    fresh: list[tuple[int, bytes]] = []

    def interned(kind: int, name: str) -> int:
        if (kind, name) not in ids:
            ids[kind, name] = len(ids) + 1
            fresh.append((kind, message((1, len(ids)), (2, name))))
        return ids[kind, name]

    yield message((33, b""), (8, 0))
    yield message((8, 0), (60, message((3, message((1, run.pid), (2, PRIVATE))))))
    for category, name, values in events(run):
        annotations = [(4, message((1, interned(3, key)), (3, value))) for key, value in values.items()]
        event = message((9, 1), (3, interned(1, category)), (10, interned(2, name)), *annotations)
        yield message((8, values["begin_ns"]), (11, event), (12, message(*fresh) or None), (10, 2))
        yield message((8, values["end_ns"]), (11, message((9, 2))), (10, 2))
        fresh.clear()
    yield message((35, b""))


def write_pftrace(run: Run, path: Path) -> None:
    path.write_bytes(message(*((1, packet) for packet in packets(run))))
