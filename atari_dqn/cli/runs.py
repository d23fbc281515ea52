"""`train`, `resume`, `evaluate` and `info`."""

import os
import shlex
import sys
from argparse import BooleanOptionalAction, Namespace
from collections.abc import Sequence
from contextlib import redirect_stdout
from typing import Any

import atari_dqn
from atari_dqn.cli import arguments as common
from atari_dqn.config.config import Config
from atari_dqn.evaluation.saved import SavedPolicy
from atari_dqn.evaluation.scores import Protocol
from atari_dqn.runs.folder import RunFolder
from atari_dqn.runs.status import PAUSED, final_score, run_info
from atari_dqn.terminal import say
from atari_dqn.training.jobs import Result


def add_commands(commands: Any) -> None:
    parser = common.add_command(commands, "train", train)
    parser.add_argument("env", metavar="ENV", help="an Atari game, a Gymnasium id, or module:Id-v0")
    parser.add_argument("--run", metavar="DIR", help="its folder [saved_models/ENV[-sticky]-PRESET-SEED]")
    parser.add_argument("--config", metavar="FILE.toml", help="settings, over the preset and under the flags")
    parser.add_argument("--init-from", metavar="PATH", help="start a new run from these trained weights")
    parser.add_argument("--window", action="store_true", help="show a game while it learns")
    common.add_part_argument(parser)
    common.add_settings(parser)

    parser = common.add_command(commands, "resume", resume)
    parser.add_argument("run", metavar="DIR", help="the run's folder")
    parser.add_argument("--env", metavar="module:Id-v0", help="needed again for a run on your own module")
    parser.add_argument("--window", action="store_true", help="show a game while it learns")
    common.add_part_argument(parser)
    common.add_settings(parser, resuming=True)

    parser = common.add_command(commands, "evaluate", evaluate)
    common.add_policy_arguments(parser)
    parser.add_argument("--episodes", default=10, metavar="N", help="how many to play [10]")
    common.add_play_arguments(parser)
    parser.add_argument("--sticky", metavar="P", help="chance per frame of a repeated action [as trained]")
    parser.add_argument("--max-episode-steps", metavar="N", help="cap of an episode, in steps [as trained]")
    parser.add_argument("--env-args", metavar="JSON", help="constructor arguments, over those of the run")
    parser.add_argument("--mode", metavar="N", help="of the Atari game [as trained]")
    parser.add_argument("--difficulty", metavar="N", help="of the Atari game [as trained]")
    parser.add_argument(
        "--auto-serve", action=BooleanOptionalAction, help="press FIRE after a lost life [as trained]"
    )
    parser.add_argument("--baseline", action="store_true", help="also score a random policy")
    common.add_video_arguments(parser, "the best episode")
    parser.add_argument("--window", action="store_true", help="show the play live; Q closes the window")
    common.add_json_argument(parser)

    parser = common.add_command(commands, "info", info)
    parser.add_argument("run", metavar="DIR", help="the run's folder")
    common.add_json_argument(parser)


def train(arguments: Namespace) -> int:
    """Train an agent. The same command again continues the run."""
    config = Config(**common.given_settings(arguments))
    options = common.picked(arguments, "run init_from window") | common.given_parts(arguments)
    return conclude(atari_dqn.train(config, **options), arguments.part)


def resume(arguments: Namespace) -> int:
    """Continue a run with its saved settings."""
    options = common.given_settings(arguments) | common.given_parts(arguments)
    return conclude(atari_dqn.resume(arguments.run, window=arguments.window, **options), arguments.part)


def conclude(result: Result, parts: Sequence[str] = ()) -> int:
    """Says what to type next, and returns the exit status."""
    folder = RunFolder(result.run)
    config = folder.config()
    env = config.env or "ENV"
    where = [f"./{result.run}" if str(result.run).startswith("-") else str(result.run)]
    where += ["--env", env] if ":" in env or env == "ENV" else []
    program = os.environ.get("ATARI_DQN_COMMAND", "atari-dqn")
    say(f"{result.status.capitalize()} at step {result.step:,}, saved in {result.run}.")
    if result.status == "finished":
        if config.target_score is not None and result.step < config.steps:
            say("It reached its --target-score. To train on, add: --target-score none")
        if folder.identity().spaces.frames:
            say("To watch it play (--window shows it live):")
            where += ["--video", "play.webm"]
        else:
            say("To score it (and with --video play.webm or --window, to watch it play):")
        say(" ", shlex.join([program, "evaluate", *where]))
        return 0
    say("To go on, run the same command again.")
    if "online" in folder.identity().traits:
        say("Or:", shlex.join([program, "resume", *where, *(f"--part={part}" for part in parts)]))
    return exit_status(result)


def exit_status(result: Result) -> int:
    if result.status == "finished":
        return 0
    return 128 + result.signal if result.signal else PAUSED


def evaluate(arguments: Namespace) -> int:
    """Score the greedy policy, and watch it play."""
    protocol = common.picked(arguments, "path which episodes seed epsilon sticky max_episode_steps env")
    protocol |= common.picked(arguments, "env_args mode difficulty auto_serve")
    with redirect_stdout(sys.stderr):  # a user's environment may print
        result = atari_dqn.evaluate(**protocol, **common.picked(arguments, "video video_seconds window"))
        protocol["epsilon"] = 1.0
        baseline = atari_dqn.evaluate(**protocol) if arguments.baseline else None
    policy = {"policy": str(SavedPolicy.find(arguments.path, arguments.which).file)}
    if arguments.json:
        common.print_json(result.to_json() | policy | ({"baseline": baseline.to_json()} if baseline else {}))
        return 0
    for number, (score, length, capped) in enumerate(
        zip(result.scores, result.lengths, result.capped, strict=True), 1
    ):
        print(f"episode {number}: {score:g} in {length:,} steps{' (reached the cap)' if capped else ''}")
    print(f"{policy['policy']} on {result.env}: {result}")
    if baseline:
        print(f"random policy: {baseline}")
    if arguments.video:
        print(f"The video is in {arguments.video}.")
    return 0


def info(arguments: Namespace) -> int:
    """Show the state of a run, also of a live one, as of its newest checkpoint."""
    facts = run_info(arguments.run)
    if arguments.json:
        common.print_json(facts)
        return 0
    for name, value in facts.items():
        if not name.endswith("_score"):  # a score is only printed with its protocol
            print(f"{name:15} {f'{value:,}' if type(value) is int else value}")
    if facts["final_score"] is not None and (final := final_score(RunFolder(arguments.run))):
        print(f"{'final_score':15} {final['mean']:g} ({Protocol(**final['protocol'])})")
    return 0
