"""`play`."""

import statistics
from argparse import Namespace
from pathlib import Path
from typing import Any

from atari_dqn.cli import arguments as common
from atari_dqn.config.config import Config, flag
from atari_dqn.evaluation.pretrained import located
from atari_dqn.evaluation.scores import reference_scores, written
from atari_dqn.plumbing.errors import InputError
from atari_dqn.runs.folder import PolicyFolder
from atari_dqn.runs.status import final_score

SETTINGS = ("seed", "sticky", "mode", "difficulty", "frame_skip", "max_episode_steps", "rom")
MODELS = Path("saved_models")


def add_commands(commands: Any) -> None:
    parser = common.add_command(commands, "play", play)
    parser.add_argument("env", metavar="GAME", help="an Atari game")
    parser.add_argument("--games", type=int, default=1, metavar="N", help="how many to play [1]")
    parser.add_argument("--record", metavar="DIR", help="a new folder for the games, as logged data")
    parser.add_argument("--agent", metavar="DIR", help=f"the run to compare with [the best in {MODELS}]")
    for name in SETTINGS:
        parser.add_argument(flag(name), metavar="X", help=Config.model_fields[name].description)


def play(arguments: Namespace) -> int:
    """Play a game yourself, and compare your score with an agent's."""
    from atari_dqn.offline.data.play import best_agent, play, settings_for

    if arguments.games < 1:
        raise InputError(f"--games must be 1 or more, not {arguments.games}.")
    config = settings_for(common.given_settings(arguments))
    agent = _named_agent(arguments.agent, config) if arguments.agent else best_agent(config, MODELS)
    record = Path(arguments.record).expanduser() if arguments.record else None
    results = play(config, arguments.games, record)
    if not results:
        print("No game was played.")
        return 0
    whole = [result.score for result in results if result.whole]
    yours = statistics.fmean(whole or [result.score for result in results])
    rows = {"you" if whole else "you, not to the end": yours}
    rows |= {f"the agent in {agent[0]}": agent[1]} if agent else {}
    if config.mode is None and not (config.difficulty or config.rom or config.max_episode_steps):
        labels = {"human": "the human reference", "random": "random play"}
        rows |= {labels[name]: score for name, score in reversed(reference_scores(config.env).items())}
    common.print_table([{"player": name, "mean score": written(score)} for name, score in rows.items()])
    if not agent:
        print(f"No agent in {MODELS} has a final score under these rules. Train one, or give --agent.")
    if record:
        print(
            f"The games are in {record}. To learn from them: offline train {record} --method clone --run DIR"
        )
    return 0


def _named_agent(path: str, config: Config) -> tuple[Path, float]:
    folder = PolicyFolder(located(path))
    if folder.config().game != config.env or not (final := final_score(folder)):
        raise InputError(f"{path} has no final score on {config.env}. Give a finished run on that game.")
    return folder.path, final["mean"]
