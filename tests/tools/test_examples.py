"""The runner of the docs' examples refuses a wrong one, and refreshes a stale one."""

import pytest

from siftkit import SettingError
from tools import examples
from tools.update_examples import update


def check(language, text, folder):
    page = folder / "page.md"
    page.write_text(f"```{language}\n{text}\n```\n")
    (block,) = examples.blocks(page)
    examples.check(block, folder)


@pytest.mark.parametrize(
    ("language", "text"),
    [
        ("sh", "false\ntrue"),
        ("sh", "siftkit stats absent.jsonl | cat"),
        ("python", "import siftkit; siftkit.stats('absent.jsonl')"),
        ("console", "$ seq 3\n1\n3"),
        ("console", "$ seq 3\n1\n...\n2"),
        ("console", "$ siftkit stats absent.jsonl"),
        ("console", "seq 3"),
    ],
)
def test_wrong_example_fails(language, text, tmp_path):
    with pytest.raises(examples.ExampleFailed, match=r"page\.md:1"):
        check(language, text, tmp_path)


def test_unknown_setting_fails(tmp_path):
    with pytest.raises(SettingError, match="polcy"):
        check("toml", "polcy = 'dp'", tmp_path)


def test_update_rewrites_stale_outputs_and_keeps_abridged_ones(tmp_path, capsys):
    def page_with(output):
        return (
            f"- Try:\n\n  ```console\n  $ N=2\n  $ seq \\\n    $N\n{output}  ```\n\n"
            "```console\n$ seq 5\n1\n...\n5\n```\n"
        )

    page = tmp_path / "page.md"
    page.write_text(page_with("  7\n"))
    update(page)
    assert page.read_text() == page_with("  1\n  2\n")
    assert capsys.readouterr().err == ""
