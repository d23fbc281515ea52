"""The `offline compare` job. Every policy and score is a file, so the same call again goes on."""

import math
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

from atari_dqn.config.config import Config, applicable
from atari_dqn.envs import names
from atari_dqn.evaluation.arena import Arena, episode_seeds
from atari_dqn.evaluation.saved import SavedPolicy
from atari_dqn.launch.jobs import Result
from atari_dqn.offline.comparison_report import write_report
from atari_dqn.offline.data.sources import Data, load_data
from atari_dqn.offline.evaluate import PolicyEvaluator
from atari_dqn.offline.learners import Learners, Unfinished
from atari_dqn.offline.plan import resolve_offline
from atari_dqn.offline.train import FLOOR, FOLDS, keep_recipe
from atari_dqn.plumbing.errors import InputError
from atari_dqn.plumbing.state import read_json, write_json
from atari_dqn.plumbing.terminal import say
from atari_dqn.runs.folder import RunFolder
from atari_dqn.seeds import Purpose

PER_LAUNCH = ("max_time", "device", "threads", "log_every", "checkpoint_seconds")


def compare(
    data: Data,
    out: str | Path,
    *,
    folds: int = FOLDS,
    outer_folds: int = 2,
    floor: float = FLOOR,
    clip: float | None = None,
    iterations: int | None = None,
    episodes: int = 100,
    quiet: bool = False,
    **settings: Any,
) -> Result:
    """Scores the base DQN, each fold's DQN, `dml` and `sale` at every kept step and the last.

    They are trained outside each outer fold and judged inside it. If the setting `env` is given, each
    method also plays `episodes` real episodes, shared among the outer folds.
    """
    given, out = names.canonical(Config(**settings).given()), Path(out).expanduser()
    whole = Learners(load_data(data), given, folds, floor, clip, quiet=True)
    config, _ = resolve_offline(whole.dataset, given)
    splits = whole.dataset.folds(outer_folds, config.seed)
    studies = [replace(whole, dataset=training) for training, _ in splits]
    for _, held_out in splits:
        PolicyEvaluator(held_out, config.gamma, iterations, config.seed)  # refuses what it cannot judge
    if any(len(others.dataset) < 2 for study in studies for others, _ in study.cross_fitting()):
        raise InputError(f"{len(whole.dataset)} trajectories are too few for these folds. Use more.")
    if not outer_folds <= episodes <= 10**5:
        raise InputError(f"--episodes must be from --outer-folds ({outer_folds}) to 100,000.")

    with ExitStack() as stack:
        arena = stack.enter_context(Arena(config)) if "env" in given else None
        recipe = {
            name: value for name, value in applicable(config, ["dqn"]).items() if name not in PER_LAUNCH
        }
        recipe |= {"data": whole.dataset.sha256, "folds": folds, "outer_folds": outer_folds, "floor": floor}
        recipe |= {"clip": clip, "iterations": iterations, "episodes": episodes if arena else 0}
        kept = keep_recipe(RunFolder(out), "compare.json", recipe)
        studies = [replace(study, clip=kept["clip"]) for study in studies]
        evaluators = [
            PolicyEvaluator(each, config.gamma, kept["iterations"], config.seed) for _, each in splits
        ]
        stack.enter_context(RunFolder(out).locked())

        seeds, scores = episode_seeds(config.seed, Purpose.ON_REQUEST, episodes), []
        total = outer_folds * (folds + 3) * math.ceil(config.steps / (config.keep_every or config.steps))
        try:
            for outer, (study, evaluator) in enumerate(zip(studies, evaluators, strict=True)):
                folder = out / f"outer-{outer}"
                _say(
                    quiet,
                    f"Outer fold {outer}: training {1 + folds} agents for {config.steps:,} updates each.",
                )
                for step, method, saved in _policies(study, folder):
                    file = folder / f"score-{method}-{step}.json"
                    if not file.exists():
                        write_json(file, _score(saved, evaluator, arena, seeds[outer::outer_folds]))
                    scores.append({"outer_fold": outer, "step": step, "method": method} | read_json(file))
                    _say(
                        quiet,
                        f"[{len(scores)}/{total}] {method} at step {step:,}: value {scores[-1]['value']:.4g}",
                    )
        except Unfinished as unfinished:
            return replace(unfinished.result, run=out)
        write_report(scores, out)
    return Result(out, "finished", config.steps, {})


def _policies(study: Learners, folder: Path) -> Iterator[tuple[int, str, SavedPolicy]]:
    agents = {"base": study.dqn(folder / "base")}
    for number, (others, _) in enumerate(study.cross_fitting()):
        agents[f"fold-{number}"] = others.dqn(folder / f"fold-{number}")
    last = agents["base"].step
    for step in sorted({*RunFolder(folder / "base").kept_policies(), last}):
        for method, agent in agents.items():
            yield step, method, SavedPolicy.find(agent.run, "latest" if step == last else step)
        for method in ("dml", "sale"):
            path = study.advantage(folder / f"{method}-{step}", method == "sale", folder, step)
            yield step, method, SavedPolicy.find(path)


def _score(
    saved: SavedPolicy, evaluator: PolicyEvaluator, arena: Arena | None, seeds: list[int]
) -> dict[str, Any]:
    policy = saved.load()
    estimate = evaluator(policy)
    played = arena.evaluate(policy.play, seeds, saved.epsilon) if arena else None
    return {
        "value": estimate.value,
        "warnings": estimate.warnings,
        "returns": played.scores if played else [],
        "capped": sum(played.capped) if played else 0,
        "protocol": str(played.protocol) if played else "",
    }


def _say(quiet: bool, text: str) -> None:
    if not quiet:
        say(text)
