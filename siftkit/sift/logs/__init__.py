"""The structure of logs: command echoes, stack traces and repeated lines."""
