"""`offline collect`, `train`, `evaluate` and `compare`."""

from argparse import Namespace
from dataclasses import asdict
from typing import Any

import numpy as np

from atari_dqn import offline
from atari_dqn.cli import arguments as common
from atari_dqn.cli.runs import conclude, exit_status
from atari_dqn.config.config import Config
from atari_dqn.config.values import parse_count
from atari_dqn.evaluation.saved import SavedPolicy
from atari_dqn.offline.data.dataset import Dataset
from atari_dqn.offline.train import FLOOR, FOLDS, METHODS
from atari_dqn.plumbing.errors import InputError

DATA = "a run folder, a Minari data set, or an .npz, .hdf5 or .csv file"


def count(text: str) -> int:
    """Named for argparse's message: "invalid count value"."""
    return parse_count(text)


def add_commands(commands: Any) -> None:
    group = commands.add_parser("offline", help="Learn and judge policies from logged data.")
    commands = group.add_subparsers(required=True, metavar="COMMAND")

    parser = common.add_command(commands, "collect", collect)
    common.add_policy_arguments(parser)
    parser.add_argument("--out", required=True, metavar="DIR", help="a new folder for the data set")
    parser.add_argument("--episodes", default=100, metavar="N", help="how many to log [100]")
    common.add_play_arguments(parser, epsilon=0.1)

    parser = common.add_command(commands, "train", train)
    parser.add_argument("--run", required=True, metavar="DIR", help="the run's folder")
    parser.add_argument("--method", type=str.lower, choices=METHODS, help="[cautious]")
    _add_learning_arguments(parser)

    parser = common.add_command(commands, "evaluate", evaluate)
    common.add_policy_arguments(parser)
    parser.add_argument("--data", required=True, help=DATA)
    parser.add_argument("--gamma", metavar="X", help="discount per step [the policy's own]")
    parser.add_argument("--seed", default=0, metavar="N", help="of the subset and the fit [0]")
    _add_iterations(parser)
    _add_subset_arguments(parser)
    common.add_json_argument(parser)

    parser = common.add_command(commands, "compare", compare)
    parser.add_argument("--out", required=True, metavar="DIR", help="where policies, table and plots go")
    parser.add_argument("--outer-folds", type=count, default=2, metavar="K", help="held out for scoring [2]")
    parser.add_argument(
        "--episodes", type=count, default=100, metavar="N", help="real ones, with --env [100]"
    )
    _add_iterations(parser)
    _add_learning_arguments(parser)


def _add_iterations(parser: common.Parser) -> None:
    parser.add_argument("--iterations", type=count, metavar="N", help="of fitted Q evaluation [from gamma]")


def _add_subset_arguments(parser: common.Parser) -> None:
    parser.add_argument("--trajectories", type=count, metavar="N", help="use only this many [all]")
    parser.add_argument("--pick", type=str.lower, choices=("random", "best"), help="which ones [random]")


def _add_learning_arguments(parser: common.Parser) -> None:
    parser.add_argument("data", metavar="DATA", help=DATA)
    parser.add_argument("--actions", type=count, metavar="N", help="their number [the highest logged + 1]")
    _add_subset_arguments(parser)
    parser.add_argument("--env", metavar="ENV", help="where the policies can play [that of the data]")
    parser.add_argument("--folds", type=count, default=FOLDS, metavar="K", help=f"of dml and sale [{FOLDS}]")
    parser.add_argument(
        "--floor", type=float, default=FLOOR, metavar="X", help=f"least b(a|s) in sale [{FLOOR}]"
    )
    parser.add_argument(
        "--clip", type=float, metavar="X", help="largest correction in sale; 0 is off [four times the median]"
    )
    parser.add_argument("--config", metavar="FILE.toml", help="settings, over the preset and under the flags")
    common.add_settings(parser, traits=["dqn"])


def _dataset(arguments: Namespace, actions: int | None, seed: Any) -> Dataset:
    if arguments.pick and arguments.trajectories is None:
        raise InputError("--pick chooses among trajectories. Say how many with --trajectories.")
    dataset = offline.load_data(arguments.data, actions=actions)
    if arguments.trajectories is None:
        return dataset
    return dataset.subset(arguments.trajectories, arguments.pick or "random", Config(seed=seed).seed)


def _learning(arguments: Namespace) -> dict[str, Any]:
    settings = Config(**common.given_settings(arguments)).given()
    data = _dataset(arguments, arguments.actions, settings.get("seed", 0))
    return settings | common.picked(arguments, "folds floor clip") | {"data": data}


def collect(arguments: Namespace) -> int:
    """Log episodes of a saved policy as a Minari data set."""
    out = offline.collect(**common.picked(arguments, "path out which episodes epsilon seed env"))
    print(f"The data is in {out}. It was played by {common.chosen_policy(arguments)}.")
    return 0


def train(arguments: Namespace) -> int:
    """Learn a policy from logged data. A step is one update. The same command again continues."""
    return conclude(offline.train(run=arguments.run, method=arguments.method, **_learning(arguments)))


def evaluate(arguments: Namespace) -> int:
    """Estimate a saved policy's value from logged data, by fitted Q evaluation."""
    spaces = SavedPolicy.find(arguments.path, arguments.which).identity.spaces
    data = _dataset(arguments, len(spaces.action_names) or None, arguments.seed)
    estimate = offline.evaluate(data=data, **common.picked(arguments, "path which gamma iterations seed"))
    if arguments.json:
        common.print_json(asdict(estimate) | {"policy": common.chosen_policy(arguments)})
        return 0
    marks = np.linspace(0, len(estimate.curve) - 1, 10).round().astype(int)
    common.print_table([{"iteration": mark + 1, "value": f"{estimate.curve[mark]:.5g}"} for mark in marks])
    print(
        f"{common.chosen_policy(arguments)}: "
        f"value {estimate.value:.5g} (greedy policy, raw rewards, gamma {estimate.gamma:g}, "
        f"{len(data.start_rows):,} start states; {estimate.agreement:.0%} of the logged actions are its own)"
    )
    return 0


def compare(arguments: Namespace) -> int:
    """Compare offline DQN, dml and sale at every kept step. The same command again continues."""
    result = offline.compare(
        **common.picked(arguments, "out outer_folds episodes iterations"), **_learning(arguments)
    )
    if result.status == "finished":
        print(f"The table is {result.run / 'compare.csv'}, and the plots are beside it.")
    else:
        print(f"{result.status.capitalize()}. To go on, run the same command again.")
    return exit_status(result)
