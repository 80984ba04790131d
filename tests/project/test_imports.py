"""No module of the package imports itself by way of others, however the imports are written."""

import sys
from graphlib import CycleError, TopologicalSorter

import grimp
import pytest


def import_circle(package):
    """Return the modules of one circle, or an empty set."""
    graph = grimp.build_graph(package, exclude_type_checking_imports=False, cache_dir=None)
    imports = {name: graph.find_modules_directly_imported_by(name) for name in graph.modules}
    try:
        TopologicalSorter(imports).prepare()
    except CycleError as error:
        return set(error.args[1])
    return set()


def test_the_package_has_no_import_circle():
    assert import_circle("siftkit") == set()


@pytest.mark.parametrize(
    "way_back",
    [
        "import ring.first",
        "from . import first",
        "def later():\n    from ring.first import name",
        "from typing import TYPE_CHECKING\nif TYPE_CHECKING:\n    from ring.first import name",
    ],
)
def test_a_circle_is_found(way_back, tmp_path, monkeypatch):
    (package := tmp_path / "ring").mkdir()
    (package / "__init__.py").touch()
    (package / "first.py").write_text("import ring.second\n")
    (package / "second.py").write_text(way_back)
    monkeypatch.setattr(sys, "path", [str(tmp_path), *sys.path])
    assert import_circle("ring") == {"ring.first", "ring.second"}
