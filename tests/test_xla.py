"""What is particular to JAX, TensorFlow and TPUs. test_formats.py holds their files to the other formats' tables."""

import gzip
import json

import pytest
from support import answer, by, gpuwhy, pick, table, tables, warnings_of, write

from generator.protobuf import message
from generator.run import MS, US
from generator.workload import Workload, simulate, simulate_job
from generator.xla import Event, Plane, write_planes


def xplane(folder, *planes):
    write_planes(planes, folder / "host.xplane.pb")
    return folder / "host.xplane.pb"


def gpu(*events):
    return Plane("/device:GPU:0", {(13, "Stream #13(Compute)"): list(events), (99, "XLA Modules"): list(events)})


def jitted_loop(launch_line=(1, "python")):
    """Each call launches two kernels, and then waits for the result."""
    ops, lines = [], {(1, "python"): [], launch_line: []}
    for step in range(6):
        at = step * 3 * MS
        lines[1, "python"] += [
            Event("PjitFunction(update)", at, at + 60 * US),
            Event("PjitFunction(update)", at + US, at + 59 * US),
            Event("GpuExecutable::ExecuteThunks", at + 2 * US, at + 58 * US),
        ]
        for i, (name, path) in enumerate((("fusion_1", "layer_0/tanh"), ("gemm_2", "transpose(jvp(layer_0))/dot"))):
            link, start = {"correlation_id": 2 * step + i + 1}, at + (10 + 20 * i) * US
            lines[launch_line].append(Event(name, start, start + 5 * US, link))
            owner = {"hlo_op": name.replace("_", "."), "name": f"jit(update)/{path}", "tf_op": "XlaModule:"}
            ops.append(Event(name, at + 20 * US + i * MS, at + 20 * US + (i + 1) * MS, link | owner))
        lines[1, "python"].append(Event("$api.py:99 block_until_ready", at + 70 * US, at + 2 * MS + 30 * US))
    return gpu(*ops), Plane("/host:CPU", lines)


@pytest.mark.parametrize("launch_line", [(1, "python"), (2356, "Host Threads/2356")])
def test_jitted_calls_are_steps_hlo_ops_are_operators_and_scopes_are_modules(tmp_path, launch_line):
    trace = xplane(tmp_path, *jitted_loop(launch_line))
    got = tables("all", trace)
    assert pick(got["steps"], "name", "ops") == [("PjitFunction(update)", 2)] * 6
    assert pick(got["ops"], "name", "calls", "gpu_ns", "total_ns") == [
        (name, 6, 6 * MS, None) for name in ("fusion.1", "gemm.2")
    ]
    assert pick(got["modules"], "path", "gpu_ns") == [
        ("jit(update)", 12 * MS),
        ("jit(update)/layer", 6 * MS),
        ("jit(update)/transpose(jvp(layer_0))", 6 * MS),
    ]
    assert by(got["phases"], "phase", "gpu_ns")["backward"] == 6 * MS
    assert by(got["api"], "name", "calls") == {"block_until_ready": 6, "cuLaunchKernel": 12}
    assert by(got["ranges"], "name", "gpu_ns")["GpuExecutable::ExecuteThunks"] == 12 * MS
    assert "block_until_ready" in by(got["findings"], "id", "fix")["sync"]
    assert by(got["events"], "category", "is_read") == {"host threads": True, "GPU streams": True, "XLA Modules": False}
    assert pick(table("kernels", trace, "--within", "layer_0$"), "name") == ["fusion_1"]
    assert pick(table("ops", trace, trace, "--merge"), "name", "calls") == [("fusion.1", 12), ("gemm.2", 12)]


def test_a_command_buffers_kernels_are_their_own_operators(tmp_path):
    stats = {"correlation_id": 1, "hlo_op": "command_buffer", "hlo_module": "jit_f", "cuda_graph_id": 2}
    host = Plane("/host:CPU", {(1, "python"): [Event("cuGraphLaunch (CudaGraph:2)", 1, 9, {"correlation_id": 1})]})
    got = tables(
        "ops,modules,devices", xplane(tmp_path, gpu(Event("a", 10, 40, stats), Event("b", 40, 50, stats)), host)
    )
    assert pick(got["ops"], "name", "gpu_ns") == [("a", 30), ("b", 10)]
    assert pick(got["modules"], "name", "gpu_ns") == [("jit_f", 40)] and got["devices"][0]["graph_kernels"] == 2


def test_tensorflows_ops_are_named_by_type(tmp_path):
    kernel = Event("volta_sgemm", 10, 40, {"level 0": "encoder/dense/MatMul_1:MatMul"})
    got = tables("ops,modules", xplane(tmp_path, gpu(kernel)))
    assert pick(got["ops"], "name") == ["MatMul"] and pick(got["modules"], "path") == ["encoder", "encoder/dense"]


def test_a_tpus_roofline_comes_from_its_own_figures(tmp_path):
    def op(name, category, start, flops, moved):
        text = f"%{name} = (bf16[8,8]{{1,0:T(8,128)}}, u32[]) fusion(bf16[8,4]{{1,0:T(8,128)}} %a, bf16[4,8] %b), x=[1]"
        return Event(text, start, start + MS, {"hlo_category": category, "flops": flops, "bytes_accessed": moved})

    loop = Event("%while.1 = () while()", 1, 3 * MS + 1, {"hlo_category": "while"})
    ops = [
        op("fusion.1", "convolution fusion", 1, 100 * 10**9, 10**6),
        op("fusion.2", "loop fusion", MS + 1, 5, 200 * 10**6),
        op("copy-done", "copy-done", 2 * MS + 1, 0, 10**12),
    ]
    peaks = {
        "device_type_string": "TPU v9",
        "peak_teraflops_per_second": 200.0,
        "peak_hbm_bw_gigabytes_per_second": 800.0,
    }
    got = tables("all", xplane(tmp_path, Plane("/device:TPU:0", {(3, "XLA Ops"): [loop, *ops]}, peaks)))
    assert by(got["kernels"], "name", "category") == {
        "fusion.1": "gemm",
        "fusion.2": "elementwise",
        "copy-done": "memory",
    }
    assert pick(got["roofline"], "name", "shapes", "bound", "peak_share") == [
        ("fusion.2", "[[8,4],[4,8]]", "memory", 0.25),
        ("fusion.1", "[[8,4],[4,8]]", "compute", 0.5),
    ]
    assert got["summary"][0]["verdict"].startswith("The TPU was busy")


def test_a_log_folder_counts_twins_once_and_hosts_as_a_job(tmp_path):
    folder, usual = tmp_path / "plugins/profile/today", Workload(steps=4, layers=2)
    for run, host in zip(simulate_job(3, 1, Workload(steps=4, layers=2, slowdown=1.5), usual), "abc"):
        write(folder, run, "xplane", f"{host}.xplane.pb")
        twin = gzip.compress(write(tmp_path / ".plain", run, "jax-json").read_bytes())
        for name in (f"{host}.trace.json.gz", "perfetto_trace.json.gz"):
            (folder / name).write_bytes(twin)
    got = answer(tmp_path)
    assert pick(got["inputs"], "format") == ["xplane"] * 3 and pick(got["tables"]["job"], "ranks", "straggler") == [
        (3, 1)
    ]
    assert answer(folder / "a.trace.json.gz")["inputs"][0]["format"] == "jax-json"


def test_a_run_on_the_cpu_says_so(tmp_path):
    host = Plane("/host:CPU", {(1, "python"): [Event("ThunkExecutor::Execute", 1, 9)]})
    assert "XLA ran it on the CPU" in gpuwhy(xplane(tmp_path, host)).stdout


@pytest.mark.parametrize("format", ["xplane", "pftrace"])
def test_a_cut_file_says_where(tmp_path, format):
    trace = write(tmp_path, simulate(Workload(steps=2, layers=1)), format)
    trace.write_bytes(trace.read_bytes()[:-40])
    assert "cut short inside the record at byte" in gpuwhy(trace, status=3).stderr


def test_cut_json_keeps_its_events(tmp_path):
    trace = write(tmp_path, simulate(Workload(steps=2, layers=1)), "jax-json")
    assert json.loads(trace.read_text())["traceEvents"][-1] == {}
    trace.write_bytes(trace.read_bytes()[:-40])
    assert warnings_of("kernels", trace) == {"truncated": 1}


def test_another_programs_perfetto_trace_is_refused(tmp_path):
    event = message((8, 0), (11, message((9, 1), (22, "gfx"), (23, "draw"))))
    (tmp_path / "t").write_bytes(message((1, event), (1, event)))
    assert "none of rocprofv3's events" in gpuwhy(tmp_path / "t", status=3).stderr


def test_a_record_past_the_limit_is_refused(tmp_path):
    (tmp_path / "t").write_bytes(message((1, message((2, "/host:CPU"), (6, bytes(65 << 20))))))
    assert "limit of 64 MiB" in gpuwhy(tmp_path / "t", status=3).stderr
