"""What people and CI systems get to read."""

import json

from tests.check.sessions import with_a_miss
from tests.cli import run

BUDGETS = ("--max-cost", 0.2, "--max-compactions", 0)


def test_table():
    assert run("check", with_a_miss(), *BUDGETS).out == (
        "where            budget    failure\n"
        "---------------  --------  -------------------------------------\n"
        "session.jsonl:5  max-cost  cost: $0.51, above the limit of $0.20\n"
        "\n"
        "Failed: 1 failure in 2 checks on 1 session.\n"
    )
    assert run("check", with_a_miss(), "--max-cost", 1).out == "Passed: 1 check on 1 session.\n"


def test_a_narrow_failure_shows_more_digits():
    assert "$0.51, above the limit of $0.5099" in (
        run("check", with_a_miss(), "--max-cost", 0.5099).out
    )


def test_json_says_whether_it_passed():
    found = json.loads(run("check", with_a_miss(), *BUDGETS, "--format", "json").out)
    assert (found["passed"], len(found["checked"]), len(found["rows"])) == (False, 2, 1)


def test_github():
    result = run("check", with_a_miss("./a,b:100%.jsonl"), *BUDGETS, "--format", "github")
    assert (result.status, result.out) == (
        1,
        "::error file=a%2Cb%3A100%25.jsonl,line=5,title=siftkit max-cost::"
        "cost: $0.51, above the limit of $0.20\n",
    )
    passed = run("check", with_a_miss(), "--max-cost", 1, "--format", "github")
    assert (passed.status, passed.out) == (0, "")
    assert passed.err == "verdict: Passed: 1 check on 1 session.\n"


def test_junit_is_written_even_when_the_check_fails():
    result = run("check", with_a_miss(), *BUDGETS, "--format", "junit", "-o", "report.xml")
    failure = "session.jsonl:5: cost: $0.51, above the limit of $0.20"
    assert result.status == 1
    with open("report.xml") as report:
        assert report.read().splitlines() == [
            '<?xml version="1.0" encoding="UTF-8"?>',
            '<testsuites tests="2" failures="1" errors="0">',
            '  <testsuite name="siftkit check" tests="2" failures="1" errors="0">',
            '    <testcase classname="session.jsonl" name="max-cost" file="session.jsonl"'
            ' line="5">',
            f'      <failure message="{failure}">{failure}</failure>',
            "    </testcase>",
            '    <testcase classname="session.jsonl" name="max-compactions"'
            ' file="session.jsonl" />',
            "  </testsuite>",
            "</testsuites>",
        ]
