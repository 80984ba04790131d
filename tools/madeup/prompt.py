"""A system message with the sections, order and rough sizes of Pi's, in our own words."""

from typing import Any

_PACKAGE = "/usr/lib/node_modules/@earendil-works/pi-coding-agent"
_PREAMBLE = (
    "This is a made-up system prompt. Act as a programmer's assistant who inspects a project, "
    "runs its commands and changes it."
)
_TOOLS = """\
- read: Show what a file holds, whole or in part
- bash: Run one shell command in the project folder
- edit: Swap exact passages of a file for new ones, several at once if need be
- write: Save a whole file

A project may bring further tools of its own."""
_RULES = """\
- List and search through the shell, but open files with the read tool
- Look at a passage before changing it, and quote it to the letter
- Put all changes to one file in one call, and keep the passages apart from each other
- Quote no more of a file than it takes to single the passage out
- Save a whole file only when it is new or when nearly all of it changes
- Run the relevant tests after a change, and say so when they fail
- Leave unrelated code as it is, even where it could be better
- Answer briefly, and name each file that you touched by its path"""
_DOCS = f"""\
Pi documentation (read only when the user asks about the harness itself, meaning this program and \
what can be plugged into it, and not about the project being worked on):
- Main documentation: {_PACKAGE}/README.md
- Additional docs: {_PACKAGE}/docs
- Examples: {_PACKAGE}/examples (small programs to start from)
- A relative path in those pages starts at the two folders above. It never starts at the project \
folder, even where the project has folders of the same names.
- There is a page for each subject: writing an extension, choosing colours, packaging a skill, \
reusing a prompt, drawing in the terminal, binding keys, embedding the agent in another program, \
adding a provider or a model, sharing a package, and the variables that change how it starts. \
Pick the page by its file name and open only those that the question needs.
- Before implementing harness changes, go through the whole page on the subject and the example \
that belongs to it, and follow its links, since one page often relies on terms that another \
defines and a partial reading tends to give code that loads but misbehaves."""
_PROJECT_CONTEXT = """\
House rules, from AGENTS.md:

- Money is a whole number of cents and weight a whole number of grams.
- Every change to a rule comes with a test that would have failed before it.
- Do not change the public API without being asked.
- Never commit; leave changes in the working tree."""


def _schema(required: list[str], **properties: dict[str, Any]) -> dict[str, Any]:
    return {"type": "object", "required": required, "properties": properties}


def _field(kind: str, description: str) -> dict[str, Any]:
    return {"type": kind, "description": description}


def _tool(name: str, description: str, parameters: dict[str, Any]) -> dict[str, Any]:
    return {"name": name, "description": description, "parameters": parameters}


_PATH = _field("string", "Where the file is, from the project folder or from the root")
_REPLACEMENT = _schema(
    ["oldText", "newText"],
    oldText=_field(
        "string",
        "The passage as the file has it now, spaces and line breaks included. It has to occur "
        "once only, and may share no character with another passage of this call.",
    ),
    newText=_field("string", "What takes the place of that passage; empty to delete it."),
)
_DECLARATIONS = [
    _tool(
        "read",
        "Show a text file or a picture. A long text stops after 2000 lines or 50 KB, whichever "
        "comes first, and a note at the end then says where to go on. Give a first line and a "
        "number of lines to see only one part, which is the cheaper way to look at a large file "
        "when a search has already told you where the interesting place is.",
        _schema(
            ["path"],
            path=_PATH,
            offset=_field("number", "The first line to show, counted from one"),
            limit=_field("number", "How many lines to show at the most"),
        ),
    ),
    _tool(
        "bash",
        "Run a command in the project folder and give back all that it printed on either stream. "
        "Of a long output only the last 2000 lines or 50 KB come back, and the rest is kept in a "
        "temporary file whose path is given. A status other than zero is reported as a failure.",
        _schema(
            ["command"],
            command=_field("string", "The command line, as it would be typed"),
            timeout=_field("number", "Seconds after which to stop it; without this it may run on"),
        ),
    ),
    _tool(
        "edit",
        "Change one file by swapping passages for new text. All passages are looked up in the "
        "file as it was before the call, so a later one cannot rely on an earlier one. Where two "
        "changes touch or lie within a few lines of each other, make them one. Nothing is written "
        "unless every passage is found exactly once, and the answer names the one that was not.",
        _schema(
            ["path", "edits"],
            path=_PATH,
            edits={
                **_field(
                    "array",
                    "The swaps to make, in any order. Keep each of them short: two small swaps "
                    "far apart are better than one that quotes everything between them, since "
                    "unchanged text costs time and is easy to get wrong.",
                ),
                "items": _REPLACEMENT,
            },
        ),
    ),
    _tool(
        "write",
        "Save text as a file, in place of whatever the file held. Folders on the way to it are "
        "made where they are missing, and nothing is asked before overwriting.",
        _schema(["path", "content"], path=_PATH, content=_field("string", "All of the new text")),
    ),
]


def system_message(cwd: str, provider: str, model: str) -> dict[str, Any]:
    wrapped = {
        "tools": _TOOLS,
        "rules": _RULES,
        "docs": _DOCS,
        "project_context": _PROJECT_CONTEXT,
        "model": f"The model that answers here is {model}, served by {provider}.",
        "cwd": cwd,
    }
    sections = {name: f"<{name}>\n{text}\n</{name}>" for name, text in wrapped.items()}
    return {
        "role": "system",
        "content": "",
        "sections": {"preamble": _PREAMBLE, **sections},
        "toolsAdded": _DECLARATIONS,
    }
