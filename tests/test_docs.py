"""The commands in the docs run, and print what the docs show. `make golden` renews that output."""

import os
import re
import shlex
import subprocess
import sys

import pytest
from support import BUILD, PROGRAM, ROOT, environment, gpuwhy, plain_build_only, simulated, tables

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(f"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


@pytest.fixture
def folder(tmp_path):
    simulated(tmp_path, "data-loader", "sync", name="simulated.json")
    commands = [line for page in PAGES for block in blocks(page, "sh") for line in block.splitlines()]
    for command in (line for line in commands if line.startswith("python3 -m generator")):
        subprocess.run(
            [sys.executable, *shlex.split(command)[1:]], cwd=tmp_path, env=environment(PYTHONPATH=ROOT), check=True
        )
    return tmp_path


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "console")], ids=lambda page: page.name)
def test_commands_print_what_is_shown(folder, page):
    def transcript(command):
        done = subprocess.run(
            [PROGRAM, *shlex.split(command)[2:]], cwd=folder, env=environment(), capture_output=True, text=True
        )
        assert done.returncode in (0, 1) and done.stderr == ""
        return f"{command}\n{done.stdout}"

    def renew(block):
        return "```console\n" + "".join(map(transcript, re.findall(r"^\$ .*", block[1], re.MULTILINE))) + "```"

    renewed = re.sub("```console\n(.*?)```", renew, page.read_text(), flags=re.DOTALL)
    if os.environ.get("RENEW_GOLDEN"):
        page.write_text(renewed)
    assert renewed == page.read_text()


def test_the_ten_queries_find_rows(example):
    queries = blocks("docs/sql.md", "sql")[0].split("\n\n")
    assert [
        bool(tables("sql", example, "select * from (\n" + query.strip(";\n") + ")")["result"]) for query in queries
    ] == [True] * 10
    assert gpuwhy("sql", example, stdin="".join(queries).encode()).stdout


@plain_build_only
def test_the_python_example(folder):
    env = environment(PYTHONPATH=ROOT / "python", GPUWHY_LIBRARY=BUILD / "libgpuwhy.so")
    text = subprocess.check_output(
        [sys.executable, "-c", blocks("docs/api.md", "python")[0]], cwd=folder, env=env, text=True
    )
    assert "waiting for data" in text and text.endswith("False\n")


def test_the_rules_example(tmp_path, example):
    (tmp_path / "rules").write_text(blocks("docs/categories.md", "text")[0])
    assert tables("categories", example, "--rules", tmp_path / "rules") == tables("categories", example)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https:)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []
