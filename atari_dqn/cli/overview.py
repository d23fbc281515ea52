"""What there is: `info` and `list`."""

from argparse import Namespace
from pathlib import Path
from typing import Any

from atari_dqn.cli import arguments as common
from atari_dqn.config.config import Config
from atari_dqn.config.files import describe_preset, preset_names
from atari_dqn.envs.names import games
from atari_dqn.evaluation.outlook import outlook
from atari_dqn.evaluation.pretrained import located, pretrained
from atari_dqn.evaluation.scores import Protocol, human_normalized, marked, written
from atari_dqn.plumbing.errors import InputError
from atari_dqn.plumbing.terminal import clock_time, steps_of
from atari_dqn.runs.changes import describe_change
from atari_dqn.runs.folder import PolicyFolder, RunFolder, runs_in
from atari_dqn.runs.status import final_score, run_info

DETAILS = (
    "steps_per_second",
    "updates",
    "episodes",
    "replay_size",
    "replay_bytes",
    "exact",
    "format",
    "weights_sha256",
)
TIMES = {"seconds": "time used", "seconds_left": "time left"}


def add_commands(commands: Any) -> None:
    parser = common.add_command(commands, "info", info)
    parser.add_argument("run", metavar="DIR", help="a run, a policy's folder, a folder of them, or a game")
    common.add_json_argument(parser)

    parser = common.add_command(commands, "list", list_names)
    parser.add_argument("kind", choices=["games", "presets", "pretrained"], type=str.lower)


def info(arguments: Namespace) -> int:
    """Show how a run is going, also a live one, or a table of the runs in a folder."""
    folder = RunFolder(located(arguments.run))
    if not folder.identity_file.exists() and (runs := runs_in(folder.path)):
        return _table({run.path.name: _info_or_fault(run.path) for run in runs}, arguments.json)
    facts = run_info(folder.path)
    if arguments.json:
        common.print_json(facts)
        return 0
    lines = outlook(folder.path).facts | {
        "status": f"{facts['status']}, on {facts['env'] or 'your environment'}"
    }
    if facts["step"] is not None:
        lines["step"] = steps_of(facts["step"], facts["steps"])
    lines |= {words: clock_time(facts[name]) for name, words in TIMES.items() if facts[name] is not None}
    for name in DETAILS:
        if (value := facts[name]) is not None:
            lines[name] = f"{value:,}" if type(value) is int else str(value)
    for name, text in [*lines.items(), *(("steered", describe_change(each)) for each in facts["changes"])]:
        print(f"{name:17} {text}")
    return 0


def _info_or_fault(path: Path) -> dict[str, Any]:
    try:
        return run_info(path)
    except InputError as error:
        return {"status": "damaged", "error": str(error)}


def _table(runs: dict[str, dict[str, Any]], as_json: bool) -> int:
    if as_json:
        common.print_json({"runs": runs})
        return 0
    common.print_table(
        [
            {
                "run": name,
                "status": facts["status"],
                "step": "" if facts.get("step") is None else steps_of(facts["step"], facts["steps"]),
                "time left": clock_time(facts["seconds_left"]) if facts.get("seconds_left") else "",
                "recent score": written(facts.get("recent_score")),
                "final score": marked(facts.get("final_score"), facts.get("final_capped")),
            }
            for name, facts in runs.items()
        ]
    )
    return 0


def list_names(arguments: Namespace) -> int:
    """List the Atari games, the presets, or the pretrained agents."""
    if arguments.kind == "games":
        print(*games(), sep="\n")
    elif arguments.kind == "presets":
        _list_presets()
    else:
        _list_pretrained()
    return 0


def _list_pretrained() -> None:
    folders = pretrained()
    common.print_table([_describe_pretrained(game, folder) for game, folder in folders.items()])
    finals = filter(None, map(final_score, folders.values()))
    # Serving is one rule for all games; those without a FIRE action just have no use for it.
    protocols = dict.fromkeys(str(Protocol(**final["protocol"] | {"auto_serve": True})) for final in finals)
    print(f"Protocol: {'; or '.join(protocols)}. `evaluate GAME` plays by the same one.")
    print("Random play has a normalised score of 0, and a human tester 1. To watch: evaluate GAME --window")


def _describe_pretrained(game: str, folder: PolicyFolder) -> dict[str, str]:
    facts = run_info(folder.path)
    score, config = facts["final_score"], folder.config()
    normalized = None if score is None else human_normalized(game, score)
    return {
        "game": game,
        "score": marked(score, facts["final_capped"]),
        "normalised": "" if normalized is None else f"{normalized:.2f}",
        "preset": config.preset,
        "steps": f"{config.steps:,}",
    }


def _list_presets() -> None:
    common.print_table(
        [
            {"preset": name, "steps": f"{Config(preset=name).steps:,}", "for": describe_preset(name)}
            for name in preset_names()
        ]
    )
