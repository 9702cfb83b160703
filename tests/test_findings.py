import pytest
from support import MAIN_FORMATS, gpuwhy, pick, simulated, table

from generator.workload import FAULTS, Workload, true_cost

WITHOUT_COST = ("stalled", "incomplete-trace")


@pytest.mark.parametrize("format", MAIN_FORMATS)
@pytest.mark.parametrize("seed", range(3))
def test_a_healthy_run_has_no_findings(tmp_path, format, seed):
    assert table("findings", simulated(tmp_path, format=format, seed=seed)) == []


@pytest.mark.parametrize("format", MAIN_FORMATS)
@pytest.mark.parametrize("fault", FAULTS)
def test_a_planted_fault_comes_first_with_its_cost(tmp_path, format, fault):
    if format == "rocpd" and fault in ("pageable-copy", "no-tensor-cores"):
        pytest.skip("ROCm records no kind of memory, and the simulated kernels have NVIDIA's names")
    found = table("findings", simulated(tmp_path, fault, format=format))
    first = next(row for row in found if row["id"] != "fp32")  # which the same kernels raise too
    assert first["id"] == fault and first["evidence"] and first["fix"]
    expected = None if fault in WITHOUT_COST else pytest.approx(true_cost(Workload(faults=frozenset({fault}))), rel=0.1)
    assert first["cost_ns"] == expected


def test_a_finding_names_the_users_line_and_the_profilers_own_cost(tmp_path):
    assert table("findings", simulated(tmp_path, "sync"))[0]["site"] == "model.py:88 check_overflow"
    assert "with_stack" in table("findings", simulated(tmp_path, "launch-bound"))[0]["evidence"]


def test_a_fix_suits_the_vendor(tmp_path):
    assert "PYTORCH_CUDA_ALLOC_CONF" in table("findings", simulated(tmp_path, "allocator", format="nsight"))[0]["fix"]
    assert "PYTORCH_HIP_ALLOC_CONF" in table("findings", simulated(tmp_path, "allocator", format="rocpd"))[0]["fix"]


def test_a_slow_step_is_flagged_with_what_differed(tmp_path):
    slow = [step for step in table("steps", simulated(tmp_path, "slow-step")) if step["slow"]]
    assert pick(slow, "step") == [5] and "more idle (host" in slow[0]["note"]


def test_the_summary_fits_a_screen_however_much_is_wrong(tmp_path):
    lines = gpuwhy(simulated(tmp_path, *set(FAULTS) - {"incomplete-trace"})).stdout.splitlines()
    assert len(lines) <= 40 and max(map(len, lines)) <= 100
