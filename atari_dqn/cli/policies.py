"""What can be done with a saved policy: `evaluate`, `inspect`, `timeline` and `export`."""

import sys
from argparse import BooleanOptionalAction, Namespace
from contextlib import redirect_stdout
from typing import Any

import atari_dqn
from atari_dqn.cli import arguments as common

PARTS = ("env_factory", "wrapper", "network")  # those that playing needs


def add_commands(commands: Any) -> None:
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
    parser.add_argument("--frame-skip", metavar="N", help="frames for which an action is held [as trained]")
    parser.add_argument("--frame-pool", metavar="N", help="frames whose maximum is seen [as trained]")
    parser.add_argument("--rom", metavar="FILE", help="a patched copy of the game")
    common.add_part_argument(parser, PARTS)
    parser.add_argument("--baseline", action="store_true", help="also score a random policy")
    common.add_video_arguments(parser, "the best episode")
    parser.add_argument("--window", action="store_true", help="show the play live; Q closes the window")
    parser.add_argument(
        "--follow", action="store_true", help="with --window: always play a live run's newest policy"
    )
    common.add_json_argument(parser)

    parser = common.add_command(commands, "inspect", inspect)
    common.add_policy_arguments(parser)
    common.add_video_arguments(parser, "an episode with Grad-CAM, Q-values and the state's value")
    common.add_play_arguments(parser)
    common.add_json_argument(parser)

    parser = common.add_command(commands, "timeline", timeline)
    parser.add_argument(
        "paths", nargs="+", metavar="PATH", help="several policies, or one run with --keep-every"
    )
    common.add_video_arguments(parser, "up to eight policies", required=True)
    common.add_play_arguments(parser)

    parser = common.add_command(commands, "export", export)
    common.add_policy_arguments(parser)
    parser.add_argument("--out", required=True, metavar="FILE", help="a new .keras, .onnx or .tflite file")
    parser.add_argument("--env", metavar="ENV", help="the game, for a bare model.keras")


def evaluate(arguments: Namespace) -> int:
    """Score the greedy policy, and watch it play."""
    protocol = common.picked(arguments, "path which episodes seed epsilon sticky max_episode_steps env")
    protocol |= common.picked(arguments, "env_args mode difficulty auto_serve frame_skip frame_pool rom")
    protocol |= {kind: part for kind, part in common.given_parts(arguments).items() if kind in PARTS}
    with redirect_stdout(sys.stderr):  # a user's environment may print
        result = atari_dqn.evaluate(
            **protocol, **common.picked(arguments, "video video_seconds window follow")
        )
        protocol["epsilon"] = 1.0
        baseline = atari_dqn.evaluate(**protocol) if arguments.baseline else None
    policy = {"policy": common.chosen_policy(arguments)}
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


def inspect(arguments: Namespace) -> int:
    """List a policy's layers, and film what it looks at."""
    from atari_dqn.evaluation.inspection import inspect

    with redirect_stdout(sys.stderr):
        layers = inspect(**common.picked(arguments, "path which seed epsilon env video video_seconds"))
    if arguments.json:
        common.print_json({"layers": layers, "policy": common.chosen_policy(arguments)})
        return 0
    rows = [{**layer, "shape": " x ".join(map(str, layer["shape"]))} for layer in layers]
    print(f"The layers of {common.chosen_policy(arguments)}:")
    common.print_table(rows)
    if arguments.video:
        print(f"The video is in {arguments.video}.")
    return 0


def timeline(arguments: Namespace) -> int:
    """Film several agents side by side, or a run's kept policies, to watch it learn."""
    film = atari_dqn.timeline(**common.picked(arguments, "paths video video_seconds seed epsilon env"))
    print(f"The video is in {arguments.video}. It shows:", *film.captions, sep="\n")
    return 0


def export(arguments: Namespace) -> int:
    """Write a policy as one file."""
    out = atari_dqn.export(**common.picked(arguments, "path out which env"))
    print(f"The policy {common.chosen_policy(arguments)} is in {out}.")
    return 0
