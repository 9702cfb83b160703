import io
import os
import pickle
from concurrent.futures import ThreadPoolExecutor

import pytest
import support
from support import BUILD, plain_build_only, simulated

import gpuwhy

pytestmark = plain_build_only
os.environ["GPUWHY_LIBRARY"] = str(BUILD / "libgpuwhy.so")


def test_tables_are_the_commands(example):
    with gpuwhy.open(example, steps="2-3") as trace:
        assert trace.table("kernels") == support.table("kernels", example, "--steps", "2-3")
        assert trace.table("sync_sites")[0]["site"] == "model.py:88 check_overflow"
        assert trace.sql("select count(*) as n from gpu_ops") == [{"n": 148}]
        assert str(trace.summary()) == support.gpuwhy(example, "--steps", "2-3").stdout
    with pytest.raises(gpuwhy.Error, match="closed"):
        trace.table("kernels")


def test_errors_and_warnings(tmp_path, example):
    with pytest.raises(gpuwhy.Error, match="cannot be opened") as caught:
        gpuwhy.open(tmp_path / "missing")
    copy = pickle.loads(pickle.dumps(caught.value))  # as multiprocessing sends it
    assert (copy.kind, str(copy)) == ("input", str(caught.value))
    (tmp_path / "cut").write_bytes(example.read_bytes()[:-99])
    with pytest.warns(gpuwhy.LostDataWarning, match="cut short"):
        gpuwhy.open(tmp_path / "cut").table("kernels")
    with pytest.raises(gpuwhy.Error, match="is an input"):
        gpuwhy.open(example).report().save(example)


def test_diff(tmp_path, example):
    result = gpuwhy.diff(simulated(tmp_path), gpuwhy.open(example), fail_over="5%")
    assert result.gate_failed and result.table("diff")[0]["name"] == "idle: host"


def test_threads_may_share_a_trace(example):
    trace = gpuwhy.open(example)
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(trace.table, ["idle"] * 16)) == [support.table("idle", example)] * 16


def test_a_notebook_gets_the_page(example):
    frame = gpuwhy.open(example)._repr_html_()
    assert frame.startswith("<iframe") and "timeline_lanes" in frame and "<script" not in frame


def test_pandas_keeps_integers_exact(example):
    pytest.importorskip("pandas")
    frame = gpuwhy.open(example).sql("select 9007199254740993 as n union all select null").to_pandas()
    assert frame["n"][0] == 9007199254740993


@pytest.mark.filterwarnings("ignore")
def test_the_handler_with_real_pytorch(tmp_path):
    torch = pytest.importorskip("torch")
    out = io.StringIO()
    with torch.profiler.profile(
        schedule=torch.profiler.schedule(wait=0, warmup=1, active=2),
        record_shapes=True,
        on_trace_ready=gpuwhy.summary_handler(tmp_path, out),
    ) as profiler:
        for _ in range(3):
            torch.mm(torch.ones(8, 16), torch.ones(16, 4))
            profiler.step()
    assert "The trace has no GPU work." in out.getvalue() and "aten::mm" in out.getvalue()
    assert gpuwhy.open(tmp_path).table("ops", match="^aten::mm$")[0]["calls"] == 2


def test_whatif(example):
    row = gpuwhy.open(example).whatif(["data-loader"], {"gemm": 2}).table("whatif")[0]
    assert [row] == support.table("whatif", example, "--fix", "data-loader", "--speed-up", "gemm=2")


def test_rows_keep_their_columns(example):
    with gpuwhy.open(example) as trace:
        kernels = trace.table("kernels")
        assert type(kernels[:2]) is gpuwhy.Rows and kernels[:2] == [kernels[0], kernels[1]]
        assert kernels[:0].columns == trace.table("kernels", match="zzz").columns == list(kernels[0])
        assert trace.sql("select 1 as a, 2 as b where 0").columns == ["a", "b"]
        pytest.importorskip("pandas")
        assert list(kernels[:0].to_pandas()) == list(kernels[:2].to_pandas()) == list(kernels[0])


def test_lists_of_reports_and_times_in_nanoseconds(example):
    with gpuwhy.open(example, from_=1_000_000) as trace:
        assert trace.report(["gaps", "api"], min=5000, to=9_000_000).tables == support.tables(
            "gaps,api", example, "--min", "5us", "--from", "1ms", "--to", "9ms"
        )
