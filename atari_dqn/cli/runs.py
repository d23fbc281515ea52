"""`train` and `resume`."""

import os
import shlex
from argparse import Namespace
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import tomli_w

import atari_dqn
from atari_dqn.cli import arguments as common
from atari_dqn.config.config import Config, applicable
from atari_dqn.envs import names
from atari_dqn.launch.extras import Extras
from atari_dqn.launch.jobs import Result
from atari_dqn.launch.plan import Plan, plan_resume, plan_training
from atari_dqn.plumbing.startup import load_tensorflow
from atari_dqn.plumbing.terminal import say
from atari_dqn.runs.folder import RunFolder
from atari_dqn.runs.status import PAUSED, run_info


def add_commands(commands: Any) -> None:
    parser = common.add_command(commands, "train", train)
    parser.add_argument("env", metavar="ENV", help="an Atari game, a Gymnasium id, or module:Id-v0")
    parser.add_argument("--run", metavar="DIR", help="its folder [saved_models/ENV[-RULES]-PRESET-SEED]")
    parser.add_argument("--config", metavar="FILE.toml", help="settings, over the preset and under the flags")
    parser.add_argument("--init-from", metavar="PATH", help="start a new run where this trained policy ended")
    _add_launch_arguments(parser)
    common.add_settings(parser, preset="atari")

    parser = common.add_command(commands, "resume", resume)
    parser.add_argument("run", metavar="DIR", help="the run's folder")
    parser.add_argument("--env", metavar="module:Id-v0", help="needed again for a run on your own module")
    _add_launch_arguments(parser)
    common.add_settings(parser, resuming=True)


def _add_launch_arguments(parser: common.Parser) -> None:
    parser.add_argument("--window", action="store_true", help="show a game while it learns")
    parser.add_argument(
        "--dry-run",
        action="store_true",
        help="print the settings and their sources, with --budget the speed, and stop",
    )
    common.add_part_argument(parser)


def train(arguments: Namespace) -> int:
    """Train an agent. The same command again continues the run."""
    config = Config(**common.given_settings(arguments))
    if arguments.dry_run:
        extras = Extras(common.given_parts(arguments), init_from=arguments.init_from)
        return _show(plan_training(config, arguments.run, extras), extras)
    options = common.picked(arguments, "run init_from window") | common.given_parts(arguments)
    return conclude(
        atari_dqn.train(config, callbacks=common.given_callbacks(arguments), **options),
        arguments.part,
        rom=names.canonical(config.given()).get("rom", ""),
    )


def resume(arguments: Namespace) -> int:
    """Continue a run with its saved settings, make it longer, or steer it."""
    settings, parts = common.given_settings(arguments), common.given_parts(arguments)
    if arguments.dry_run:
        return _show(plan_resume(Config(**settings), arguments.run, Extras(parts)), Extras(parts))
    options = {"window": arguments.window, "callbacks": common.given_callbacks(arguments)}
    result = atari_dqn.resume(arguments.run, **options, **settings, **parts)
    return conclude(result, arguments.part, rom=settings.get("rom", ""))


def _show(plan: Plan, extras: Extras) -> int:
    print(f"# {'A new run' if plan.new else 'The existing run'} in {str(plan.folder.path)!r}")
    config = plan.config
    if config.budget:
        load_tensorflow(config.device)
        from atari_dqn.launch.rehearsal import rehearse

        facts = {"step": 0, "seconds": 0} if plan.new else run_info(plan.folder.path)
        now = config.grown(facts["step"])
        measured = rehearse(replace(plan, config=now), extras)
        steps = facts["step"] + measured.steps_in(config.budget - facts["seconds"])
        print(*(f"# {line}" for line in measured.describe()), sep="\n")
        slows = any(0 < at < steps - facts["step"] for at in now.grow_at)
        sooner = " It will end well before that, since the network grows and its steps get slower." * slows
        print(f"# At this speed, the budget would last until about step {steps:,}.{sooner}")
    settings = applicable(config, plan.identity.traits)
    for name in sorted(settings, key=lambda name: isinstance(settings[name], dict)):  # TOML has tables last
        text = tomli_w.dumps({name: settings[name]})
        if isinstance(settings[name], list):
            text = f"{name} = {settings[name]}\n"  # on one line
        print(
            text.replace("\n", f"  # {plan.sources.get(name, 'default' if plan.new else 'saved')}\n", 1),
            end="",
        )
    return 0


def conclude(result: Result, parts: Sequence[str] = (), rom: str = "") -> int:
    """Says what to type next, and returns the exit status."""
    folder = RunFolder(result.run)
    config, identity = folder.config(), folder.identity()
    env = config.env or "ENV"
    where = [f"./{result.run}" if str(result.run).startswith("-") else str(result.run)]
    where += ["--env", env] if ":" in env or (env == "ENV" and not identity.has_own_env) else []
    where += ["--rom", rom or "FILE"] if config.rom_sha256 else []
    where += [f"--part={part}" for part in parts]
    program = os.environ.get("ATARI_DQN_COMMAND", "atari-dqn")
    go_on = shlex.join([program, "resume", *where])
    say(f"{result.status.capitalize()} at step {result.step:,}, saved in {result.run}.")
    if result.status != "finished":
        say("To go on, run the same command again.")
        if "online" in identity.traits:
            say("Or:", go_on)
    elif config.target_score is not None and (config.budget or result.step < config.steps):
        say("It reached its --target-score. To train on, add: --target-score none")
    elif "online" in identity.traits:
        say("To train it for longer:", go_on, "--budget 30m")
    so_far = "" if result.status == "finished" else " with what it has learned so far"
    if identity.spaces.frames:
        say(f"To watch it play{so_far} (--window shows it live):")
        where += ["--video", "play.mp4"]
    else:
        say(f"To score it{so_far} (and with --video play.mp4 or --window, to watch it play):")
    say(" ", shlex.join([program, "evaluate", *where]))
    return exit_status(result)


def exit_status(result: Result) -> int:
    if result.status == "finished":
        return 0
    return 128 + result.signal if result.signal else PAUSED
