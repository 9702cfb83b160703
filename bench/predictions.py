"""Predictions from the first recording of a pair, against the second. `bench predictions` renews the docs."""

import csv
import json
import re
import subprocess
from pathlib import Path

from .inputs import ROOT, SHARED

PAGE = ROOT / "docs/predictions.md"
TABLE = re.compile(r"^\| Change \| Asked as .*?\n\n", re.DOTALL | re.MULTILINE)
MISSED_FROM = 0.1

# By the recording after the change: what was done, and how one would ask for it beforehand.
CHANGES = {
    "resnet_workers4": ("ResNet: loader workers", "--fix data-loader"),
    "vit_workers8": ("Vision transformer: loader workers", "--fix data-loader"),
    "vit_dali": ("The same: a still faster loader", "--fix data-loader"),
    "vit_bf16": ("The same: bf16", "--fix fp32"),
    "vit_compiled": ("The same: `torch.compile` and a fused optimizer", "--fix unfused"),
    "mlp_graph": ("MLP: one graph a step", "--fix launch-bound"),
    "jacobi_async": ("Solver: no sync after each kernel", "--fix sync"),
    "gemm_pinned": ("Matrix product: pinned memory", "--fix pageable-copy"),
    "gaussian_block16": ("Elimination: a larger block", "--fix low-occupancy"),
    "streams_metrics": ("Vector sum: pinned memory and four streams", "--fix pageable-copy,exposed-copy"),
    "unified_prefetched": ("Unified memory: prefetching", "--fix unified-memory"),
}


def in_ms(time_ns: int) -> str:
    return f"{time_ns / 1e6:,.{0 if time_ns >= 1e8 else 1 if time_ns >= 1e7 else 2}f}"


def row_for(program: Path, pair: dict[str, str]) -> str:
    change, asked = CHANGES[Path(pair["after"]).name.split(".")[0]]
    options = f"{asked} {pair['before_options']} --format json".split()
    answer = subprocess.run([program, "whatif", SHARED / pair["before"], *options], capture_output=True, check=True)
    (row,) = json.loads(answer.stdout)["tables"]["whatif"]
    error = row["after_ns"] / int(pair["after_ns"]) - 1
    low, high = in_ms(row["low_ns"]), in_ms(row["high_ns"])
    cells = [
        change,
        f"`{asked}`",
        in_ms(row["before_ns"]),
        in_ms(row["after_ns"]) + (f" ({low} to {high})" if low != high else ""),
        in_ms(int(pair["after_ns"])),
        f"**{error:+.0%}**" if abs(error) >= MISSED_FROM else f"{error:+.1%}",
    ]
    return f"| {' | '.join(cells)} |\n"


def table(program: Path) -> str:
    with (SHARED / "pairs/pairs.tsv").open() as file:
        rows = [row_for(program, pair) for pair in csv.DictReader(file, delimiter="\t")]
    head = "| Change | Asked as | Before, ms | Predicted | Recorded | Error |\n|---|---|--:|--:|--:|--:|\n"
    return head + "".join(rows) + "\n"


def renew_page(program: Path) -> None:
    text = table(program)
    PAGE.write_text(TABLE.sub(lambda _: text, PAGE.read_text()))
    print(text, end="")
