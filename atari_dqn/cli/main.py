"""The `atari-dqn` command."""

import signal
import sys

from atari_dqn.cli.arguments import Parser, spell_out_switches
from atari_dqn.errors import InputError, RunError


def main(words: list[str] | None = None) -> int:
    if words is None:
        # A request to save must not kill a run that is starting.
        signal.signal(signal.SIGUSR1, signal.SIG_IGN)
    try:
        return _run(sys.argv[1:] if words is None else words)
    except (InputError, RunError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 2 if isinstance(error, InputError) else 1
    except KeyboardInterrupt:
        print("Stopped at once. The last checkpoint, if any, is intact.", file=sys.stderr)
        return 128 + signal.SIGINT


def build_parser() -> Parser:
    from atari_dqn.cli import experiments, offline, runs

    parser = Parser(prog="atari-dqn", description="Train, resume and watch double DQN agents.")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for module in (runs, experiments, offline):
        module.add_commands(commands)
    return parser


def _run(words: list[str]) -> int:
    parsed, unknown = build_parser().parse_known_args(spell_out_switches(words))
    if unknown:
        parsed.parser.refuse_unknown(unknown[0])
    return parsed.action(parsed)
