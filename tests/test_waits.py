"""What ties work together: waits for events, graphs, streams and queues."""

import pytest
from support import by, gpuwhy, pick, table, tables, write

from generator.run import MS, US, Interval, Op, Run, Wait

WITH_WAITS = ["kineto", "nsight", "nsys-rep", "rocpd"]


def across_devices(waiting_stream, event_end):
    """Device 0 is idle for 50 ms with its next op launched, after some stream was told to wait for device 1."""
    names = "cudaLaunchKernel cudaLaunchKernel cudaEventRecord cudaStreamWaitEvent cudaLaunchKernel cudaLaunchKernel"
    return Run(
        calls=[Interval(name, i * US, i * US + 500, correlation=i + 1) for i, name in enumerate(names.split())],
        ops=[
            Op("first", 10 * US, 100 * US, 1),
            Op("other", 10 * US, event_end, 2, stream=20, device=1),
            Op("waiter", 50 * MS + 5 * US, 51 * MS, 5),
            Op("aside", 51 * MS, 52 * MS, 6, stream=9),
        ],
        waits=[Wait(4, waiting_stream, 3, 20)],
    )


def main_reason(trace, *options):
    return table("idle", trace, *options)[0]["reason"]


@pytest.mark.parametrize("format", WITH_WAITS)
@pytest.mark.parametrize(
    "stream, event_end, reason", [(7, 50 * MS, "event"), (9, 50 * MS, "stalled"), (7, 200 * US, "stalled")]
)
def test_a_wait_explains_a_gap_only_if_it_held_that_op(tmp_path, format, stream, event_end, reason):
    trace = write(tmp_path, across_devices(stream, event_end), format)
    gpuwhy("export", trace, "-o", tmp_path / "export.json")
    assert {main_reason(trace), main_reason(trace, "--device", 0), main_reason(tmp_path / "export.json")} == {reason}


def test_without_records_the_call_is_the_evidence(tmp_path):
    run = across_devices(9, 50 * MS)
    run.waits = []
    assert main_reason(write(tmp_path, run), "--device", 0) == "event"


def test_the_end_of_a_gap_keeps_the_whole_gaps_reason(tmp_path):
    trace = write(tmp_path, across_devices(9, 50 * MS))
    assert by(table("idle", trace, "--from", "50ms"), "reason", "idle_ns") == {"stalled": 5 * US}


@pytest.mark.parametrize("format", WITH_WAITS)
def test_graphs_and_nodes_keep_their_ids(tmp_path, format):
    run = Run(ops=[Op("plain", 1, 2), *(Op("node", 10 * n, 10 * n + 5, graph=3, node=n) for n in (1, 2))])
    gpuwhy("export", trace := write(tmp_path, run, format), "-o", tmp_path / "export.json")
    for path in (trace, tmp_path / "export.json"):
        rows = tables("sql", path, "select * from gpu_ops")["result"]
        assert pick(rows, "graph_id", "graph_node", "in_graph") == [(None, None, 0), (3, 1, 1), (3, 2, 1)]


@pytest.mark.parametrize("format", ["rocpd", "rocprof-csv"])
def test_a_stream_is_not_its_queue(tmp_path, format):
    run = Run(ops=[Op("a", 1, 2, stream=3, queue=16), Op("b", 3, 4, stream=4, queue=16)])
    rows = tables("sql", write(tmp_path, run, format), "select * from gpu_ops")["result"]
    assert pick(rows, "stream", "queue") == [(3, 16), (4, 16)]
