"""A key that covers all of a compressor's code, in the one case where that can be known."""

import ast
import sys
from hashlib import blake2b
from pathlib import Path

from siftkit.subjects.serve import split_target

# Modules that give the same answer to the same question, and reach no file or variable.
_PURE_MODULES = frozenset(
    [
        "__future__",
        "base64",
        "bisect",
        "collections",
        "csv",
        "dataclasses",
        "difflib",
        "enum",
        "functools",
        "hashlib",
        "heapq",
        "html",
        "itertools",
        "json",
        "math",
        "re",
        "shlex",
        "statistics",
        "string",
        "textwrap",
        "typing",
        "unicodedata",
        "zlib",
    ]
)
_IMPURE_NAMES = frozenset(
    [
        "open",
        "eval",
        "exec",
        "compile",
        "input",
        "getattr",
        "globals",
        "vars",
        "hash",
        "id",
        "__import__",
        "__builtins__",
        "__loader__",
    ]
)
_IMPURE_ATTRIBUTES = frozenset({"os", "sys", "_os", "_sys", "builtins", "random"})


def python_fingerprint(target: str) -> bytes | None:
    """For a file that stands alone. Any other may read code or data that no key would cover."""
    place, name = split_target(target)
    if not place.endswith(".py"):
        return None
    path = Path(place).resolve()
    try:
        source = path.read_bytes()
        nodes = list(ast.walk(ast.parse(source)))
    except (OSError, SyntaxError, ValueError):
        return None
    modules = {module.partition(".")[0] for node in nodes for module in _imports(node)}
    is_shadowed = any(
        (path.parent / (each + ending)).exists() for each in modules for ending in ("", ".py")
    )
    if is_shadowed or not modules <= _PURE_MODULES or any(map(_is_impure, nodes)):
        return None
    return blake2b(f"{sys.version}\0{path.name}\0{name}\0".encode() + source).digest()


def _imports(node: ast.AST) -> list[str]:
    if isinstance(node, ast.ImportFrom):
        return ["" if node.level else node.module or ""]
    return [each.name for each in node.names] if isinstance(node, ast.Import) else []


def _is_impure(node: ast.AST) -> bool:
    if isinstance(node, ast.Attribute):
        return node.attr in _IMPURE_ATTRIBUTES
    return isinstance(node, ast.Name) and node.id in _IMPURE_NAMES
