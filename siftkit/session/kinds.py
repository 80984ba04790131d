"""The kinds of entry, which are the same for every agent. Stored traces hold these words."""

from typing import Final

SYSTEM: Final = "system"  # sets or changes the system prompt
USER: Final = "user"
REPLY: Final = "reply"
RESULT: Final = "result"  # of a tool call
BASH: Final = "bash"  # a command that the user ran, with its output
CUSTOM: Final = "custom"  # a message that the agent or an extension wrote for the model
CUSTOM_ENTRY: Final = "custom_message"  # the same, where its content may be any JSON
BRANCH_SUMMARY: Final = "branch_summary"
SUMMARY_MESSAGE: Final = "summary_message"
COMPACTION: Final = "compaction"
RESET: Final = "reset"  # the user emptied the context
EDIT: Final = "edit"  # replaces or removes an earlier message
USAGE: Final = "usage"  # a request beside the conversation
WARM: Final = "cache_warm"
PI_DOCS: Final = "pi_docs"  # docs that docs-slim put in for one run
METADATA: Final = "metadata"  # no model sees it
