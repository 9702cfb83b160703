"""Options, the text formats, SQL and export."""

import csv
import gzip
import io
import json
import os
import pty
import re
import sqlite3
import subprocess
import time

import pytest
from support import PROGRAM, ROOT, by, environment, gpuwhy, launched, pick, simulated, table, tables, write

from generator import WRITERS
from generator.run import Interval, Op, Run

HOSTILE = ['=cmd|"/c calc"!A1', "\x1b]0;title\x07\x9b2J", "a|b *c* [d](http://e) <img src=x> @f\nnext", "漢字" * 60]


@pytest.fixture
def hostile(tmp_path):
    return write(tmp_path, Run(ops=[Op(name, 10 * i + 1, 10 * i + 9 - i) for i, name in enumerate(HOSTILE)]))


@pytest.mark.parametrize(
    "arguments",
    [
        [],
        ["kernels"],
        ["kernls", "{}"],
        ["{}", "--nope"],
        ["{}", "--top"],
        ["{}", "--top", "-1"],
        ["{}", "--format", "xml"],
        ["{}", "--from", "5"],
        ["{}", "--from", "2s", "--to", "1s"],
        ["{}", "--steps", "99"],
        ["{}", "--within", "nothing"],
        ["kernels", "{}", "--by", "site"],
        ["kernels", "{}", "--sort", "colour"],
        ["kernels", "{}", "--match", "("],
        ["{}", "--threads", "0"],
        ["{}", "--max-memory", "lots"],
        ["{}", "--fail-over", "5%"],
        ["diff", "{}"],
        ["diff", "{}", "{}", "--fail-over", "5"],
        ["digest", "{}"],
        ["export", "{}", "-o", "out.txt"],
        ["sql", "{}", "select nothing"],
        ["{}", "--table", "nothing"],
    ],
    ids=" ".join,
)
def test_wrong_usage_is_exit_2(example, arguments):
    done = gpuwhy(*(word.format(example) for word in arguments), status=2)
    assert done.stdout == "" and done.stderr


def test_top_sort_and_match(example):
    assert pick(table("kernels", example, "--sort", "name", "--top", 2), "name") == [
        "flash_fwd_kernel",
        "fused_adamw_kernel",
    ]
    assert pick(table("kernels", example, "--sort", "median", "--top", 1), "name") == ["fused_adamw_kernel"]
    assert len(table("kernels", example, "--match", r"gemm.*\d$")) == 2
    assert "5 more" in gpuwhy("kernels", example, "--top", 2).stdout


def test_one_run_writes_several_files(tmp_path, example):
    assert gpuwhy("kernels", example, *(f"-o{tmp_path}/a.{end}" for end in ("json", "csv", "md", "txt"))).stdout == ""
    for end in ("json", "csv", "md", "txt"):
        assert (tmp_path / f"a.{end}").read_text() == gpuwhy(
            "kernels", example, "--format", end.replace("txt", "text")
        ).stdout


@pytest.mark.parametrize("width", [40, 60, 80, 200])
def test_text_fits_the_width(example, width):
    assert max(map(len, gpuwhy("all", example, env={"COLUMNS": width}).stdout.splitlines())) <= width


def test_text_falls_back_to_ascii(example):
    assert gpuwhy("all", example, env={"LC_ALL": "C"}).stdout.isascii()


def on_terminal(*arguments, feed=lambda pipe: None, **env):
    own, programs = pty.openpty()
    with subprocess.Popen(
        [PROGRAM, *arguments],
        stdin=subprocess.PIPE,
        stdout=programs,
        stderr=programs,
        env=environment(TERM="xterm", **env),
    ) as process:
        feed(process.stdin)
    text = os.read(own, 1 << 16).decode()
    os.close(own)
    os.close(programs)
    return text


def test_colour_only_on_a_terminal(example):
    assert "\x1b[1m" in on_terminal("devices", example, NO_COLOR="")
    assert "\x1b" not in on_terminal("devices", example, NO_COLOR="1") + gpuwhy("devices", example).stdout


def test_a_slow_read_shows_progress(example):
    def feed(pipe):
        pipe.write(example.read_bytes()[:200_000])
        pipe.flush()
        time.sleep(1.2)
        pipe.write(example.read_bytes()[200_000:])

    assert "reading -" in on_terminal("devices", "-", feed=feed)


def test_names_stay_text(hostile):
    assert pick(table("kernels", hostile), "name") == HOSTILE
    assert not re.search("[\x00-\x09\x0b-\x1f\x7f-\x9f]", gpuwhy("all", hostile).stdout)
    rows = list(csv.DictReader(io.StringIO(gpuwhy("kernels", hostile, "--format", "csv").stdout)))
    assert len(rows) == 4 and rows[0]["name"] == "'" + HOSTILE[0]
    markdown = gpuwhy("kernels", hostile, "--format", "md").stdout
    assert not re.search(r"<img|http://|@f|(?<!\\)[*\[]", markdown)
    assert len({len(re.findall(r"(?<!\\)\|", line)) for line in markdown.splitlines() if line.startswith("|")}) == 1


def test_a_version_1_rules_file(tmp_path):
    expected = {
        "flash_fwd_kernel": "mine",
        "silu_and_mul_kernel": "mine",
        "rms_norm_kernel": "elementwise",
        "gemm_128x256": "tiles",
        "gemm_128x128": "gemm",
        "MysteryOp": "leftover",
        "mystery_softmax": "softmax",
    }
    trace = write(tmp_path, Run(ops=[Op(name, 1, 2) for name in expected]))
    assert by(table("kernels", trace, "--rules", ROOT / "tests/fixtures/v1.rules"), "name", "category") == expected


@pytest.mark.parametrize(
    "rules, words",
    [
        ("\n\njust words", "rules:3"),
        ("version 2", "upgrade"),
        ("a: /(/", "rules:1"),
        ("a: b*c", "may only begin or end"),
        ("idle: b", 'not "idle"'),
    ],
)
def test_a_bad_rules_file_is_explained(tmp_path, example, rules, words):
    (tmp_path / "rules").write_text(rules)
    assert words in gpuwhy(example, "--rules", tmp_path / "rules", status=2).stderr


def test_the_owning_operator_decides_where_a_name_says_nothing(tmp_path):
    run = launched(("xyzzy", 5, 6, 10, 20), operators=[Interval("aten::layer_norm", 0, 9)])
    assert pick(table("kernels", write(tmp_path, run)), "category") == ["norm"]


# ---- SQL ----


def sql(*arguments):
    return tables("sql", *arguments)["result"]


def test_sql_agrees_with_the_reports_across_inputs(tmp_path):
    traces = [simulated(tmp_path, format=format, steps=steps) for format, steps in (("kineto", 3), ("rocpd", 4))]
    assert sql(
        *traces,
        "select o.input, c.name, count(*) as n from gpu_ops o join calls c on c.id = o.launch_id "
        "where o.kind = 'copy' group by 1, 2",
    ) == [{"input": i, "name": "cudaMemcpyAsync", "n": 3 + i} for i in (0, 1)]
    assert sql(*traces, "select input, step, sum(duration_ns) as t from gpu_ops group by 1, 2") == sql(
        *traces, "select input, step, op_sum_ns as t from steps"
    )
    assert sql(
        *traces,
        "select sum(o.duration_ns) as t from range_events r cross join gpu_ops o on o.range_id = r.id "
        "where r.name = 'forward'",
    ) == sql(*traces, "select sum(gpu_ns) as t from ranges where name = 'forward'")


def test_joins_on_ids_do_not_rescan(example):
    for join in (
        "gpu_ops o cross join calls c on c.id = o.launch_id",
        "calls c cross join gpu_ops o on c.id = o.launch_id",
    ):
        plan = pick(sql(example, f"explain query plan select * from {join}"), "detail")
        assert "INDEX 0:" in plan[0] and "INDEX 0:" not in plan[1]


@pytest.mark.parametrize(
    "statement",
    [
        "delete from gpu_ops",
        "create table t (a)",
        "attach '{}' as other",
        "vacuum into '{}'",
        "pragma query_only = 0",
        "select load_extension('{}')",
    ],
)
def test_queries_are_read_only(tmp_path, example, statement):
    gpuwhy("sql", example, statement.format(tmp_path / "made"), status=2)
    assert list(tmp_path.iterdir()) == []


def test_queries_from_standard_input_go_on_after_an_error(example):
    done = gpuwhy(
        "sql", example, "--format", "csv", stdin=b"select ';' as a;\nselect oops;\n-- why\nselect\n2 as b", status=2
    )
    assert done.stdout == 'a\n";"\nb\n2\n' and "oops" in done.stderr


def test_every_table_of_the_schema_can_be_read(example):
    schema = tables("sql", "--schema")["schema"]
    script = "".join(f'select * from "{row["table"]}" limit 0;' for row in schema)
    headers = gpuwhy("sql", example, "--format", "csv", stdin=script.encode()).stdout.splitlines()
    assert headers == [row["columns"].replace(" ", "") for row in schema]


# ---- Export ----


@pytest.mark.parametrize("format", WRITERS)
def test_an_export_reads_back_the_same(tmp_path, format):
    trace = simulated(tmp_path, "exposed-comm", format=format, steps=3)
    gpuwhy("export", trace, "-o", tmp_path / "out.json.gz")
    reports = "devices,kernels,steps,ranges,idle,memory,marks"
    got, expected = tables(reports, tmp_path / "out.json.gz", "--strict"), tables(reports, trace)
    assert [name for name in expected if name != "notes" and got[name] != expected[name]] == []


def test_an_export_has_arrows_and_keeps_overlapping_kernels_visible(tmp_path):
    gpuwhy(
        "export", write(tmp_path, launched(("a", 0, 1, 10, 50), ("b", 2, 3, 40, 90))), "-o", tmp_path / "out.json.gz"
    )
    events = json.loads(gzip.decompress((tmp_path / "out.json.gz").read_bytes()))["traceEvents"]
    assert len({event["tid"] for event in events if event.get("cat") == "kernel"}) == 2
    assert [(event["ph"], event["id"]) for event in events if "id" in event] == [("s", 1), ("f", 1), ("s", 2), ("f", 2)]


def test_an_export_moves_host_events_that_do_not_nest_to_rows_of_their_own(tmp_path):
    run = launched(("a", 100, 200, 300, 400), ("b", 500, 600, 700, 800))
    run.ranges += [Interval("first", 0, 450), Interval("second", 300, 900), Interval("ends in a call", 460, 550)]
    trace = write(tmp_path, run)
    gpuwhy("export", trace, "-o", tmp_path / "out.json")
    rows = {}
    for event in json.loads((tmp_path / "out.json").read_text())["traceEvents"]:
        if event["ph"] == "X" and event["cat"] != "kernel":
            rows.setdefault(event["tid"], []).append((event["ts"], event["ts"] + event["dur"], event["cat"]))
    assert len(rows) == 2
    assert not [(a, b) for row in rows.values() for a in row for b in row if a[0] < b[0] < a[1] < b[1]]
    assert [category for _, _, category in rows[min(rows)]].count("cuda_runtime") == 2
    assert tables("ranges,idle", tmp_path / "out.json") == tables("ranges,idle", trace)


def test_an_export_cuts_a_piece_and_merges_inputs(tmp_path, example):
    gpuwhy("export", example, example, "--steps", 3, "-o", tmp_path / "out.json")
    assert pick(table("devices", tmp_path / "out.json"), "ops", "unlinked_ops") == [(74, 0)] * 2


def test_export_to_sqlite_and_to_stacks(tmp_path, example):
    gpuwhy("export", example, "-o", tmp_path / "out.sqlite", "-o", tmp_path / "out.folded")
    (total,) = sqlite3.connect(tmp_path / "out.sqlite").execute("select sum(duration_ns) from gpu_ops").fetchone()
    stacks = dict(line.rsplit(" ", 1) for line in (tmp_path / "out.folded").read_text().splitlines())
    assert total == sum(map(int, stacks.values())) == table("devices", example)[0]["busy_ns"]
    assert "ProfilerStep;optimizer_step;aten::_fused_adamw_;fused_adamw_kernel" in stacks
