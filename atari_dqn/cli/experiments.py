"""`sweep` and `report`."""

from argparse import Namespace
from typing import Any

from atari_dqn.cli import arguments as common
from atari_dqn.runs.status import PAUSED


def add_commands(commands: Any) -> None:
    parser = common.add_command(commands, "sweep", sweep)
    parser.add_argument(
        "file",
        metavar="FILE.toml",
        help="games, seeds, [settings], [variants.NAME] or [factors.NAME], [slurm]",
    )
    parser.add_argument("--out", metavar="DIR", help="where the runs go [saved_models/FILE]")
    parser.add_argument("--jobs", type=int, metavar="N", help="local runs at once [as the cores allow]")
    parser.add_argument("--slurm", action="store_true", help="run as a Slurm job array")
    parser.add_argument(
        "--no-wait", dest="wait", action="store_false", help="with --slurm: submit and return"
    )

    parser = common.add_command(commands, "report", report)
    parser.add_argument(
        "paths", nargs="+", metavar="DIR", help="run folders, folders of runs, or results.csv"
    )
    parser.add_argument("--out", metavar="FOLDER", help="where the page, plots and tables go [nowhere]")
    parser.add_argument("--plots", default="png", metavar="FORMAT", help="also save the plots as svg or pdf")


def sweep(arguments: Namespace) -> int:
    """Train many runs, with variants or factors. The same command again continues."""
    from atari_dqn.experiments.sweep import sweep

    result = sweep(**common.picked(arguments, "file out slurm jobs wait"))
    if result.signal:
        return 128 + result.signal
    states = result.states.values()
    return 1 if "failed" in states else PAUSED if "paused" in states else 0


def report(arguments: Namespace) -> int:
    """Say which ideas help, and write a page of curves, final scores and statistics."""
    from atari_dqn.experiments.report import write_report
    from atari_dqn.experiments.results import read_runs
    from atari_dqn.experiments.verdicts import verdicts

    runs = read_runs(arguments.paths)
    page = arguments.out and write_report(runs, arguments.out, arguments.plots)
    print("\n".join(map(str, verdicts(runs))) or "There is one variant, so there is nothing to compare.")
    if page:
        print(f"The report is in {page}.")
    return 0
