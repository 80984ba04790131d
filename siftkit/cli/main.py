"""The `siftkit` command, and the one place where errors become messages and exit statuses."""

import gc
import io
import os
import signal
import sys
from importlib import import_module

import click

from siftkit.errors import SiftkitError
from siftkit.version import VERSION

# The commands in the order of `--help`, each with its module in this package.
_SECTIONS = {
    "Start here": {"tune": "tune", "stats": "costs"},
    "Other reports": {
        **dict.fromkeys(("savings", "replay", "compare", "sections"), "costs"),
        **{name: name for name in ("diff", "report", "check")},
        "try": "external_tools",
        "retrieve": "retrieve",
    },
    "Stages, which read and write sessions in a pipe": {
        "redact": "redact",
        **dict.fromkeys(("sift", "slim", "mask", "compact"), "stages"),
        "apply": "external_tools",
    },
}
_MODULES = {name: module for section in _SECTIONS.values() for name, module in section.items()}
COMMANDS = tuple(_MODULES)
BAD_INPUT, OWN_FAULT, INTERRUPTED, PIPE_CLOSED = 2, 70, 130, 141
_BY_SIGNAL = 128  # plus its number, as a shell reports it
TERMINATED = _BY_SIGNAL + signal.SIGTERM


class _Commands(click.Group):
    """Imports a command's module only when it is asked for."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        module = import_module(f"siftkit.cli.{_MODULES[cmd_name]}")
        command: click.Command = getattr(module, "try_tools" if cmd_name == "try" else cmd_name)
        from siftkit.cli.grouped_help import GroupedHelpCommand

        return GroupedHelpCommand.of(command)

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for title, names in _SECTIONS.items():
            commands = filter(None, (self.get_command(ctx, name) for name in names))
            with formatter.section(title):
                formatter.write_dl(
                    [(f"{each.name:8}", each.get_short_help_str(66)) for each in commands]
                )
        click.Command.format_options(self, ctx, formatter)

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        if args[0] not in COMMANDS and not args[0].startswith("-") and not ctx.resilient_parsing:
            from difflib import get_close_matches

            near = get_close_matches(args[0], COMMANDS, n=1)
            hint = (
                f"Did you mean {near[0]!r}?"
                if near
                else "To read sessions, try: siftkit savings FILE"
            )
            ctx.fail(f"No such command {args[0]!r}. {hint}")
        return super().resolve_command(ctx, args)


@click.group(
    "siftkit",
    cls=_Commands,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 80},
)
@click.help_option("--help-all", hidden=True)
@click.version_option(VERSION, prog_name="siftkit", message="%(prog)s %(version)s")
def siftkit() -> None:
    """Find what to change to cut your bill with Pi, Claude Code or Codex.

    Commands read session files, folders or standard input; with none, your agent's own sessions.
    They call no model and change no session.

    \b
    Examples:
      siftkit tune
      siftkit stats --last --why
    """


def main() -> None:
    # The arrays are small: BLAS threads would only slow the start and the workers.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Sessions are trees of many small objects, which the collector would scan in vain.
    gc.set_threshold(200_000, 50, 100)
    _unwind_when_terminated()
    try:
        status = run(sys.argv[1:])
        gc.freeze()  # or Python scans every object once more on its way out
        sys.exit(status)
    except Exception as error:  # Python would end with status 1, which means a failed check
        if os.environ.get("SIFTKIT_DEBUG"):
            sys.excepthook(type(error), error, error.__traceback__)
        _fail(
            f"a fault in siftkit ({type(error).__name__}); please report it, with the traceback"
            " that SIFTKIT_DEBUG=1 shows"
        )
        sys.exit(OWN_FAULT)


def _unwind_when_terminated() -> None:
    """A cancelled job or a closed terminal then leaves no worker and no half-written file."""
    main_process = os.getpid()

    def leave(number: int, _: object) -> None:
        for each in endings:  # a second signal must not cut the tidying short
            signal.signal(each, signal.SIG_IGN)
        # Workers inherit this handler.
        (sys.exit if os.getpid() == main_process else os._exit)(_BY_SIGNAL + number)

    endings = [each for each in signal.Signals if each.name in ("SIGTERM", "SIGHUP", "SIGQUIT")]
    for each in endings:
        if signal.getsignal(each) != signal.SIG_IGN:  # as under nohup
            signal.signal(each, leave)


def run(arguments: list[str]) -> int:
    """Run one command line, and return its exit status."""
    try:
        if instruction := os.environ.get("_SIFTKIT_COMPLETE"):
            from click.shell_completion import shell_complete

            return shell_complete(siftkit, {}, "siftkit", "_SIFTKIT_COMPLETE", instruction)
        # Not `siftkit.main`, which ends with status 1 on a closed pipe. That means a failed check.
        with siftkit.make_context("siftkit", arguments) as context:
            siftkit.invoke(context)
        return 0
    except click.exceptions.Exit as done:
        return done.exit_code
    except click.ClickException as error:
        from siftkit.cli.console import write_error

        error.show(usage := io.StringIO())
        write_error(usage.getvalue().rstrip())
        return BAD_INPUT
    except KeyboardInterrupt:
        return INTERRUPTED
    except BrokenPipeError:
        _discard_output()
        return PIPE_CLOSED
    except SiftkitError as error:
        return _fail(str(error))
    except MemoryError:
        return _fail("out of memory; try --jobs 1, or fewer sessions at a time")
    except OSError as error:
        _discard_output()
        return _fail(f"{error.filename or 'cannot write the output'}: {error.strerror or error}")


def _fail(message: str) -> int:
    from siftkit.cli.console import tell

    tell("error", message)
    return BAD_INPUT


def _discard_output() -> None:
    from siftkit.cli.console import discard

    discard(sys.stdout)
