"""The programming languages that sift can fold, and how it tells which one a text is in."""

from typing import NamedTuple


class Language(NamedTuple):
    """A tree-sitter grammar, and the node types in it that matter for folding."""

    name: str
    extensions: tuple[str, ...]
    opaque: tuple[str, ...]
    containers: tuple[str, ...]
    functions: tuple[str, ...]
    grammar_function: str = "language"


PYTHON = Language(
    "python",
    extensions=("py", "pyi"),
    opaque=("import_statement", "import_from_statement", "type_alias_statement"),
    containers=("class_definition",),
    functions=("function_definition",),
)
JAVASCRIPT = Language(
    "javascript",
    extensions=("js", "jsx", "mjs", "cjs"),
    opaque=("import_statement", "import_declaration"),
    containers=("class_declaration",),
    functions=("function_declaration", "method_definition"),
)
TYPESCRIPT = JAVASCRIPT._replace(
    name="typescript",
    extensions=("ts", "tsx", "mts", "cts"),
    opaque=(*JAVASCRIPT.opaque, "interface_declaration", "type_alias_declaration"),
    grammar_function="language_typescript",  # Quirk: for .tsx too, so JSX is a syntax error.
)
GO = Language(
    "go",
    extensions=("go",),
    opaque=("package_clause", "import_declaration", "type_declaration"),
    containers=(),
    functions=("function_declaration", "method_declaration"),
)
RUST = Language(
    "rust",
    extensions=("rs",),
    opaque=("use_declaration", "struct_item", "enum_item", "type_item", "trait_item"),
    containers=("impl_item",),
    functions=("function_item",),
)
JAVA = Language(
    "java",
    extensions=("java",),
    opaque=("package_declaration", "import_declaration", "enum_declaration"),
    containers=("class_declaration", "interface_declaration"),
    functions=("method_declaration", "constructor_declaration"),
)
C = Language(
    "c",
    extensions=("c",),
    opaque=("preproc_include", "struct_specifier", "enum_specifier", "type_definition"),
    containers=(),
    functions=("function_definition",),
)
CPP = C._replace(
    name="cpp",
    extensions=("cc", "cpp", "cxx", "hpp", "hh", "hxx"),
    containers=("class_specifier",),
)

_BY_EXTENSION = {
    extension: language
    for language in (PYTHON, JAVASCRIPT, TYPESCRIPT, GO, RUST, JAVA, C, CPP)
    for extension in language.extensions
}


def language_of_path(path: str) -> Language | None:
    extension = path.rpartition(".")[2]
    return _BY_EXTENSION.get(extension.lower()) if extension.isascii() else None


def language_of_text(text: str) -> Language | None:
    """A guess from tell-tale substrings near the top."""
    sample = text[:4000]

    def has(*substrings: str) -> bool:
        return any(substring in sample for substring in substrings)

    if has("func ") and any(line.startswith("package ") for line in text.split("\n", 80)[:80]):
        return GO
    if has("fn ", "let mut ", "impl "):
        return RUST
    if has("def ") and not has("function"):
        return PYTHON
    if has("public class ", "System.out.println"):
        return JAVA
    if has("#include <"):
        return CPP if has("std::", "class ") else C
    if has("interface ", ": string", ": number"):
        return TYPESCRIPT
    if has("function ", "const ", "=>"):
        return JAVASCRIPT
    return None
