"""`inspect`, `sweep` and `report`."""

import sys
from argparse import Namespace
from contextlib import redirect_stdout
from typing import Any

from atari_dqn.cli import arguments as common


def add_commands(commands: Any) -> None:
    parser = common.add_command(commands, "inspect", inspect)
    common.add_policy_arguments(parser)
    common.add_video_arguments(parser, "an episode with Grad-CAM, Q-values and the state's value")
    common.add_play_arguments(parser)
    common.add_json_argument(parser)

    parser = common.add_command(commands, "sweep", sweep)
    parser.add_argument(
        "file", metavar="FILE.toml", help="games, seeds, [settings], [variants.NAME], [slurm]"
    )
    parser.add_argument("--out", metavar="DIR", help="where the runs go [saved_models/FILE]")
    parser.add_argument("--jobs", type=int, metavar="N", help="local runs at once [as the cores allow]")
    parser.add_argument("--slurm", action="store_true", help="run as a Slurm job array")
    parser.add_argument(
        "--no-wait", dest="wait", action="store_false", help="with --slurm: submit and return"
    )

    parser = common.add_command(commands, "report", report)
    parser.add_argument("paths", nargs="+", metavar="DIR", help="run folders, or folders of runs")
    parser.add_argument("--out", required=True, metavar="FOLDER", help="where the page, plots and table go")


def inspect(arguments: Namespace) -> int:
    """List a policy's layers, and film what it looks at."""
    from atari_dqn.evaluation.inspection import inspect

    with redirect_stdout(sys.stderr):
        layers = inspect(**common.picked(arguments, "path which seed epsilon env video video_seconds"))
    if arguments.json:
        common.print_json({"layers": layers})
        return 0
    rows = [{**layer, "shape": " x ".join(map(str, layer["shape"]))} for layer in layers]
    common.print_table(rows)
    if arguments.video:
        print(f"The video is in {arguments.video}.")
    return 0


def sweep(arguments: Namespace) -> int:
    """Train games x seeds x variants. The same command again continues."""
    from atari_dqn.experiments.sweep import sweep

    return sweep(**common.picked(arguments, "file out slurm jobs wait"))


def report(arguments: Namespace) -> int:
    """Write a page of curves, final scores and statistics."""
    from atari_dqn.experiments.report import report

    print(f"The report is in {report(arguments.paths, arguments.out)}.")
    return 0
