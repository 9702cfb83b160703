"""What was released keeps working. The files in fixtures/released were written by that release, and never change."""

import json

import pytest
from interface import describe
from support import ROOT, plain_build_only, tables

RELEASED = ROOT / "tests/fixtures/released"
QUESTIONS = json.loads((RELEASED / "answers.json").read_text())


@plain_build_only
def test_nothing_that_a_program_may_rely_on_is_gone(tmp_path):
    now = describe(tmp_path)
    for part, released in json.loads((RELEASED / "interface.json").read_text()).items():
        assert released and sorted(set(released) - set(now[part])) == [], part


@pytest.mark.parametrize("question", QUESTIONS)
def test_stored_files_give_the_released_answers(question):
    got = tables(*question.split(), cwd=RELEASED)
    for name, rows in QUESTIONS[question].items():
        assert rows and [{column: row[column] for column in rows[0]} for row in got[name]] == rows, name
