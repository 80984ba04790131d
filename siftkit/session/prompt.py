"""The names of a system prompt's parts. Any other part is a section under its own name."""

DOCS = "docs"  # the agent's documentation of itself
UNSECTIONED = "instructions"  # all the text that lies in no section
TOOL_PREFIX = "tool:"  # stands before the name of a tool, whose part is its declaration as JSON
OMIT_MARKER = "<docs>\n<!-- pi-slim:omit -->\n</docs>"  # docs-slim leaves it, and sends nothing
