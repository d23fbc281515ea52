"""The `atari-dqn` command."""

import errno
import os
import signal
import sys
from contextlib import suppress
from importlib.metadata import version

from atari_dqn.cli.arguments import Parser, spell_out_switches
from atari_dqn.plumbing.errors import InputError, RunError, environments_fault, explain


def main(words: list[str] | None = None) -> int:
    if words is None:
        # A request to save must not kill a run that is starting.
        signal.signal(signal.SIGUSR1, signal.SIG_IGN)
    try:
        parser = build_parser()
        if signal.getsignal(signal.SIGINT) == signal.SIG_DFL:  # as `startup` left it
            signal.signal(signal.SIGINT, signal.default_int_handler)
        return _run(parser, sys.argv[1:] if words is None else words)
    except (InputError, RunError) as error:
        status = 2 if isinstance(error, InputError) else 1
        return _fail(f"error: {environments_fault(error) or error}", status)
    except OSError as error:
        status = 2 if error.errno == errno.ENAMETOOLONG else 1
        return _fail(f"error: {environments_fault(error) or explain(error)}", status)
    except Exception as error:
        if fault := environments_fault(error):
            return _fail(f"error: {fault}", 1)
        raise
    except KeyboardInterrupt:
        return _fail("Stopped at once. The last checkpoint, if any, is intact.", 128 + signal.SIGINT)
    finally:
        _drop_unwritable_output()


def _fail(message: str, status: int) -> int:
    with suppress(OSError):
        print(message, file=sys.stderr)
    return status


def _drop_unwritable_output() -> None:
    """Python would try again as it exits, and then put a status of its own in place of ours."""
    for stream in filter(None, (sys.stdout, sys.stderr)):
        try:
            stream.flush()
        except OSError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def build_parser() -> Parser:
    from atari_dqn.cli import experiments, offline, overview, play, policies, runs

    parser = Parser(prog="atari-dqn", description="Train, resume and watch double DQN agents.")
    parser.add_argument("--version", action="version", version=f"atari-dqn {version('atari-dqn')}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for module in (runs, policies, play, overview, experiments, offline):
        module.add_commands(commands)
    return parser


def _run(parser: Parser, words: list[str]) -> int:
    parsed, unknown = parser.parse_known_args(spell_out_switches(words))
    if unknown:
        parsed.parser.refuse_unknown(unknown[0])
    status = parsed.action(parsed)
    if getattr(parsed, "json", False):
        sys.stdout.flush()  # here the output is the result, so losing it is an error
    return status
