"""The definitions, on runs that are small enough to work out by hand, and as properties of random ones."""

import json
import random

import pytest
from support import MAIN_FORMATS, by, gpuwhy, launched, pick, simulated, table, tables, write

from generator.run import MS, US, Interval, Op, Run
from generator.workload import Workload, simulate


def test_the_budget_gives_each_nanosecond_to_compute_then_communication_then_memory(tmp_path):
    run = Run(
        ops=[
            Op("gemm", 100, 200),
            Op("softmax", 150, 250),
            Op("ncclKernel", 180, 300),
            Op("copy", 290, 320, copied_bytes=8),
            Op("gemm", 400, 410),
        ]
    )
    assert by(table("categories", write(tmp_path, run)), "category", "budget_ns") == {
        "gemm": 85,
        "softmax": 75,
        "communication": 50,
        "memory": 20,
        "idle": 80,
    }


def test_a_gap_is_split_at_the_launch(tmp_path):
    run = launched(("a", 0, 1, 10, 100), ("b", 300, 350, 370, 400), ("c", 360, 361, 90_400, 90_500))
    run.ops.append(Op("d", 91_000, 91_100))
    run.ranges.append(Interval("data_loading", 150, 270))
    assert {(row["cause"], row["reason"]): row["idle_ns"] for row in table("idle", write(tmp_path, run))} == {
        ("host", "data-loader"): 120,
        ("host", "untraced"): 80,
        ("launch", "kernel"): 50,
        ("queued", "spacing"): 20,
        ("queued", "stalled"): 90_000,
        ("unknown", "unlinked"): 500,
    }


def test_a_long_wait_for_an_event_that_no_device_could_signal_is_a_stall(tmp_path):
    for start, reason in ((200 * US, "event"), (50 * MS, "stalled")):
        run = launched(("a", 0, 1, 10, 100), ("b", 20, 21, start, start + 5))
        run.calls.append(Interval("cudaStreamWaitEvent", 10, 11))
        assert pick(table("idle", write(tmp_path, run)), "reason") == [reason]


def test_a_sync_costs_the_idle_time_after_it_and_at_most_its_own(tmp_path):
    run = launched(("a", 0, 1, 10, 1000), ("b", 1300, 1310, 1320, 2000), ("c", 9000, 9010, 9020, 9100))
    run.calls += [Interval("cudaDeviceSynchronize", 5, 1000), Interval("cudaStreamSynchronize", 1950, 2000)]
    run.frames.append(Interval("train.py(7): step", 2, 1005))
    got = tables("syncs", write(tmp_path, run))
    assert by(got["syncs"], "name", "cost_ns") == {"cudaDeviceSynchronize": 310, "cudaStreamSynchronize": 50}
    assert got["sync_sites"][0]["site"] == "train.py:7 step"


def test_percentiles_go_by_nearest_rank_and_workgroups_by_launch(tmp_path):
    run = Run(ops=[Op("k", 1000 * i, 1000 * i + i, blocks=8 if i < 8 else 64) for i in range(1, 11)])
    assert pick(table("kernels", write(tmp_path, run)), "median_ns", "p90_ns", "workgroups", "workgroups_max") == [
        (5, 9, 8, 64)
    ]


def test_an_op_belongs_to_what_launched_it_and_not_to_what_ran_beside_it(tmp_path):
    run = launched(("k", 10, 20, 500, 900), ranges=[Interval("launcher", 0, 30), Interval("bystander", 400, 1000)])
    assert pick(table("ranges", write(tmp_path, run)), "name", "gpu_ns", "gpu_overlap_ns") == [
        ("bystander", 0, 400),
        ("launcher", 400, 0),
    ]


@pytest.mark.parametrize("format", MAIN_FORMATS)
def test_a_range_owns_what_a_worker_thread_launches(tmp_path, format):
    run = launched(("k", 10, 20, 500, 900), ranges=[Interval("backward_pass", 0, 30)])
    run.calls[0].thread += 1
    got = tables("ranges,phases", write(tmp_path, run, format))
    assert pick(got["ranges"], "gpu_ns") == [400] and by(got["phases"], "phase", "gpu_ns")["backward"] == 400


def kineto_with_operators(path, *operators):
    """Each operator launches a kernel of 100 µs."""
    events = []
    for i, (name, args) in enumerate(operators, 1):
        events += [
            {"cat": "cpu_op", "name": name, "ts": 1000 * i, "dur": 50, "args": args},
            {
                "cat": "cuda_runtime",
                "name": "cudaLaunchKernel",
                "ts": 1000 * i + 1,
                "dur": 2,
                "args": {"correlation": i},
            },
            {"cat": "kernel", "name": "k", "ts": 1000 * i + 9, "dur": 100, "args": {"correlation": i}},
        ]
    path.write_text(json.dumps([event | {"ph": "X", "pid": 0, "tid": 1} for event in events]))
    return path


@pytest.mark.parametrize(
    "name, shapes, values, flops",
    [
        ("mm", [[8, 16], [16, 4]], [], 2 * 8 * 16 * 4),
        ("addmm", [[4], [8, 16], [16, 4]], [], 2 * 8 * 16 * 4),
        ("bmm", [[3, 8, 16], [3, 16, 4]], [], 3 * 2 * 8 * 16 * 4),
        (
            "convolution",
            [[2, 3, 10, 10], [5, 3, 3, 3]],
            ["", "", "", "[2, 2]", "[1, 1]", "[1, 1]", "False"],
            2 * 2 * 135 * 25,
        ),
        ("convolution", [[2, 3, 10, 10], [5, 3, 3, 3]], [], None),
        ("scaled_dot_product_attention", [[2, 4, 16, 8]] * 3, ["", "", "", "", "0.", "True"], 2 * 4 * 16 * 16 * 16),
        ("mm", [[2**40, 2**40], [2**40, 4]], [], None),
    ],
)
def test_flops(tmp_path, name, shapes, values, flops):
    trace = kineto_with_operators(tmp_path / "t", (f"aten::{name}", {"Input Dims": shapes, "Concrete Inputs": values}))
    assert pick(table("ops", trace), "flops") == [flops]


def test_a_backward_operator_is_tied_to_the_last_forward_one_with_its_number(tmp_path):
    trace = kineto_with_operators(
        tmp_path / "t",
        ("aten::t", {"Sequence number": 7}),
        ("aten::mm", {"Sequence number": 7}),
        ("MmBackward0", {"Sequence number": 7, "Fwd thread id": 1}),
    )
    assert sorted(pick(table("ops", trace), "name", "forward", "backward_gpu_ns")) == [
        ("MmBackward0", "aten::mm", None),
        ("aten::mm", None, 100 * US),
        ("aten::t", None, None),
    ]


def test_every_grouping_keeps_the_total(example):
    total = sum(pick(table("kernels", example), "total_ns"))
    assert {sum(pick(table("kernels", example, "--by", way), "total_ns")) for way in ("family", "op", "shape")} == {
        total
    }
    assert {sum(pick(table("ops", example, "--by", way), "self_gpu_ns")) for way in ("shape", "site")} == {total}
    assert table("ops", example, "--by", "frame")[0]["name"] == "model.py:61 forward"


def test_short_names_stay_apart(tmp_path):
    names = [f"void ns::tile<{size}, float>(int*)" for size in (64, 128)] + [
        "Cijk_" + "X" * 200 + end for end in ("_A", "_B")
    ]
    names += ["std::enable_if<((8)>(0)), void>::type vllm::fused<half>(int)", "_ZN2ck6kernelIfEEvT_"]
    trace = write(tmp_path, Run(ops=[Op(name, 10 * i + 1, 10 * i + 5) for i, name in enumerate(names)]))
    short = by(table("kernels", trace), "name", "short_name")
    assert [short[name] for name in names[:2] + names[4:]] == ["tile ·64", "tile ·128", "fused", "ck::kernel"]
    assert [short[name] for name in names[2:4]] == names[2:4]


def test_a_name_that_cannot_be_demangled_still_shows_its_parts(tmp_path):
    trace = write(tmp_path, Run(ops=[Op("_ZN7ck_tile6kentryILi128ENS_12Rmsnorm2dFwdI?new?EEvv", 1, 5)]))
    assert pick(table("kernels", trace), "short_name", "category") == [("ck_tile::kentry<Rmsnorm2dFwd>", "norm")]


def random_run(seed):
    chance = random.Random(seed)
    names = ["gemm", "relu", "ncclKernel", "__amd_rocclr_fillBuffer"]
    ops = []
    for _ in range(chance.randint(1, 200)):
        launch = chance.randrange(1, 500) * 1000
        start = launch + chance.randrange(-5, 50) * 1000
        ops.append(
            (
                chance.choice(names),
                launch,
                launch + chance.randrange(3000),
                max(1, start),
                max(1, start) + chance.choice([0, 7, 1001, 30_011]),
            )
        )
    starts = sorted(chance.randrange(500_000) for _ in range(4))
    run = launched(*ops, ranges=[Interval(f"ProfilerStep#{i}", at, at + 9000) for i, at in enumerate(starts)])
    run.calls = [call for call in run.calls if chance.random() < 0.9]
    return run


@pytest.mark.parametrize("seed", range(25))
def test_sums_hold_on_random_runs(tmp_path, seed):
    run = random_run(seed)
    trace = write(tmp_path, run)
    busy, until = 0, 0
    for op in sorted(run.ops, key=lambda op: op.start):
        busy, until = busy + max(0, op.end - max(op.start, until)), max(until, op.end)
    assert pick(table("devices", trace), "busy_ns") == [busy]
    for narrowing in ([], ["--to", "300us"], ["--within", "ProfilerStep"]):
        got = tables("all", trace, *narrowing)
        device, verdict = got["devices"][0], got["summary"][0]
        assert sum(pick(got["categories"], "budget_ns")) == device["span_ns"]
        assert sum(pick(got["budget"], "budget_ns")) == verdict["wall_ns"]
        for name, column in (("idle", "idle_ns"), ("idle_sites", "idle_ns"), ("gaps", "total_ns")):
            assert sum(pick(got[name], column)) == device["idle_ns"]
        idle_costs = [row["cost_ns"] for row in got["findings"] if row["id"] in ("launch-bound", "host-work", "sync")]
        assert sum(idle_costs) <= verdict["idle_ns"] + verdict["lead_ns"]


def test_narrowing(example):
    steps = table("steps", example)
    got = tables("devices,api,steps", example, "--steps", "3-4")
    assert pick(got["steps"], "step") == [3, 4]
    assert pick(got["devices"], "span_ns", "ops") == [(steps[2]["wall_ns"] + steps[3]["wall_ns"], 2 * steps[2]["ops"])]
    assert by(got["api"], "name", "calls")["cudaMemcpyAsync"] == 2
    assert pick(table("kernels", example, "--within", "optimizer_step"), "name", "calls") == [("fused_adamw_kernel", 8)]
    assert pick(table("devices", example, "--from", "20ms", "--to", "30.5ms"), "span_ns") == [10_500 * US]


def test_narrowing_to_a_device(tmp_path):
    trace = write(tmp_path, Run(ops=[Op("a", 1, 5), Op("b", 2, 9, device=1)]))
    assert pick(table("kernels", trace, "--device", 1), "name") == ["b"]
    assert "0, 1" in gpuwhy(trace, "--device", 5, status=2).stderr


def test_a_report_names_the_option_that_it_lacks(tmp_path):
    bare = Run(ops=[Op("k", 1, 5)])
    assert "profile_memory=True" in gpuwhy("memory", write(tmp_path, bare)).stdout
    assert "--cuda-memory-usage" in gpuwhy("memory", write(tmp_path, bare, "nsight")).stdout
    assert "--hip-runtime-trace" in gpuwhy("api", write(tmp_path, bare, "rocpd")).stdout


@pytest.mark.parametrize(
    "marker, kind, batch, tokens",
    [
        ("execute_context_2(900)_generation_0(0)", "prefill", 2, 900),
        ("execute_context_1(100)_generation_3(3)", "mixed", 4, 103),
        ("execute_new_0_cached_8", "decode", 8, None),
        ("step[DECODE bs=32]", "decode", 32, 32),
        ("step[EXTEND bs=2 toks=64]", "prefill", 2, 64),
        ("[Executor] _forward_step {}: 0 ctx reqs, 5 gen reqs", "decode", 5, None),
        ("iteration {}", None, None, None),
        (None, None, None, None),
    ],
)
def test_step_markers(tmp_path, marker, kind, batch, tokens):
    steps = table("steps", simulated(tmp_path, step_name=marker, steps=4, layers=3))
    if marker:
        assert pick(steps, "kind", "batch", "tokens", "ops") == [(kind, batch, tokens, 20)] * 4
    else:  # its forward range holds nine tenths of the ops, and repeats like a step
        assert pick(steps, "name") == ["forward"] * 4


def test_steps_are_inferred_and_layers_are_not_taken_for_them(tmp_path):
    for count, expected in ((5, [74] * 5), (1, [])):
        run = simulate(Workload(steps=count))
        run.ranges = []
        assert pick(table("steps", write(tmp_path, run)), "ops") == expected


def test_a_marker_of_another_pid_still_marks_a_step(tmp_path):
    trace = write(tmp_path, launched(("k", 5, 6, 10, 20), ranges=[Interval("ProfilerStep#1", 0, 9)]))
    trace.write_text(trace.read_text().replace('"pid": 4100', '"pid": 77', 1))
    assert pick(table("steps", trace), "ops") == [1]


def test_layers_that_alternate_with_a_stray_op_and_odd_ends(tmp_path):
    local, dense = ["norm", "local_attn", "gemm", "add"], ["norm", "full_attn", "gemm", "moe", "add"]
    names = ["embed", "first_norm", *(local + dense) * 4, *local, "stray", *dense, *(local + dense) * 3, "head"]
    trace = write(tmp_path, Run(ops=[Op(name, 100 * i + 1, 100 * i + 91) for i, name in enumerate(names)]))
    got = tables("layers", trace, "--step", "no marker")
    assert pick(got["layers"], "repeats", "ops_per_repeat") == [(8, 9)]
    assert pick(got["layer_ops"], "name", "median_ns", "gap_before_ns") == [(name, 90, 10) for name in local + dense]
