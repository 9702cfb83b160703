import subprocess

import pytest
from support import PROGRAM, gpuwhy, pick, plain_build_only, simulated, table, tables, warnings_of, write

from generator.run import Interval, Run
from generator.workload import Workload, simulate


def pair(folder, change, **settings):
    before, after = simulate(Workload(seed=1, **settings)), simulate(Workload(seed=2, **settings))
    change(after)
    return write(folder, before, name="before"), write(folder, after, name="after")


@pytest.mark.parametrize("grouping", ["kernel", "op", "range"])
def test_rows_add_up_exactly_across_formats(tmp_path, grouping):
    got = tables(
        "diff",
        simulated(tmp_path, "unfused", steps=7),
        simulated(tmp_path, "sync", format="rocpd", steps=12),
        "--by",
        grouping,
    )
    total = got["diff_total"][0]
    assert total["basis"] == "step" and total["delta_ns"] == total["after_ns"] - total["before_ns"] != 0
    assert sum(pick(got["diff"], "delta_ns")) == sum(pick(got["diff_categories"], "delta_ns")) == total["delta_ns"]


def test_noise_is_no_change(tmp_path):
    got = tables("diff", *pair(tmp_path, lambda run: None))
    assert {row["verdict"] for row in got["diff"] if row["match"]} == {"same"}
    assert "within noise" in got["diff_total"][0]["sentence"]


def test_a_faster_renamed_kernel_with_a_smaller_grid(tmp_path):
    def change(run):
        for op in run.ops:
            if op.name == "flash_fwd_kernel":
                op.name, op.end, op.blocks = "flash_fwd_splitkv_kernel", (op.start + op.end) // 2, op.blocks // 4

    (row,) = (row for row in table("diff", *pair(tmp_path, change)) if row["match"] not in ("same", None))
    assert (row["match"], row["before_name"], row["verdict"]) == ("renamed", "flash_fwd_kernel", "faster")
    assert "the grid is a quarter" in row["change"]


def test_called_more_often_is_not_slower(tmp_path):
    got = tables("diff", simulated(tmp_path, name="a"), simulated(tmp_path, name="b", layers=18))
    assert got["diff"][0]["verdict"] == "same" and "called more often (12 to 18 a step)" in got["diff"][0]["change"]


def test_decode_steps_are_compared_with_decode_steps(tmp_path):
    def serve(prefills):
        run = simulate(Workload(steps=12, layers=2))
        markers = [each for each in run.ranges if each.name.startswith("ProfilerStep")]
        for i, marker in enumerate(markers):
            marker.name = "step[EXTEND bs=1 toks=9]" if i in prefills else "step[DECODE bs=4]"
        return write(tmp_path, run, name=f"serve{len(prefills)}")

    total = tables("diff", serve({3}), serve({3, 5, 7}))["diff_total"][0]
    assert (total["kind"], total["before_steps"], total["after_steps"]) == ("decode", 10, 8)


def test_the_gate(tmp_path):
    before, after = simulated(tmp_path, name="a"), simulated(tmp_path, name="b", slowdown=1.1, seed=1)
    assert "Gate FAILED" in gpuwhy("diff", before, after, "--fail-over", "5%", "--format", "md", status=1).stdout
    gpuwhy("diff", before, after, "--fail-over", "15%")
    gpuwhy("diff", after, before, "--fail-over", "5%")
    gpuwhy("diff", before, after, "--fail-over", "5%", "--gate", "kernels", "--match", "flash", status=1)
    waiting = simulated(tmp_path, "data-loader", name="c")
    gpuwhy("diff", before, waiting, "--fail-over", "5%", status=1)
    gpuwhy("diff", before, waiting, "--fail-over", "5%", "--gate", "kernels")


def test_a_gate_never_passes_for_want_of_data(tmp_path):
    before, gate = simulated(tmp_path, name="a"), ("--fail-over", "5%")
    (tmp_path / "cut").write_bytes(before.read_bytes()[:-3000])
    assert "truncated" in gpuwhy("diff", before, tmp_path / "cut", *gate, status=4).stderr
    assert "no GPU work" in gpuwhy("diff", before, write(tmp_path, Run(ranges=[Interval("r", 0, 1)])), status=4).stderr
    gpuwhy("diff", before, before, *gate, "--gate", "kernels", "--match", "absent", status=4)
    gpuwhy("diff", before, tmp_path / "missing", *gate, status=3)
    gpuwhy(
        "diff",
        simulated(tmp_path, name="b", steps=2),
        simulated(tmp_path, name="c", steps=2, slowdown=1.3),
        *gate,
        status=1,
    )


def test_the_spread_of_repeated_runs_sets_the_noise(tmp_path):
    def side(name, slowdowns):
        for i, slowdown in enumerate(slowdowns):
            simulated(tmp_path / name, name=f"{i}.json", slowdown=slowdown, seed=i, layers=3)
        return tmp_path / name

    shaky, also_shaky = side("a", (0.9, 1.0, 1.1)), side("b", (0.97, 1.07, 1.17))
    assert tables("diff", shaky, also_shaky, "--fail-over", "5%")["diff_total"][0]["verdict"] == "same"
    gpuwhy("diff", side("c", (1.0, 1.0, 1.0)), side("d", (1.07, 1.07, 1.07)), "--fail-over", "5%", status=1)


def test_another_gpu_or_profiler_is_a_warning(tmp_path):
    before = simulated(tmp_path)
    (tmp_path / "other").write_text(before.read_text().replace("Simulated GPU", "Another GPU"))
    assert warnings_of("diff", before, tmp_path / "other") == {"different-gpu": 1}
    assert warnings_of("diff", before, simulated(tmp_path, format="nsight")) == {"different-settings": 1}


@plain_build_only
def test_false_alarms_and_misses_over_200_pairs(tmp_path):
    def run(seed, slowdown=1.0):
        return simulated(
            tmp_path, name=str(seed % 3), seed=seed, slowdown=slowdown, layers=2, steps=16, jitter=0.05, drift=0.02
        )

    def fails(before, after):
        status = subprocess.run([PROGRAM, "diff", before, after, "--fail-over", "5%"], capture_output=True).returncode
        assert status in (0, 1)
        return status

    alarms = caught = 0
    for seed in range(0, 600, 3):
        before = run(seed)
        alarms += fails(before, run(seed + 1))
        caught += fails(before, run(seed + 2, slowdown=1.1))
    print(f"{alarms} false alarms, {caught} caught")
    assert alarms <= 2 and caught >= 190
