"""What one default run scores at three lengths, and after a Ctrl-C. Prints a JSON line per score.

    any_length.py GAME FOLDER [--episodes 30]

The run is asked for 150,000 steps, and extended to 300,000. On the way it gets SIGINT at 290,000, and
`evaluate` picks the policy. Then it is extended to 600,000. FOLDER-300k keeps a copy for going_on.py.
"""

import argparse
import json
import shutil
import signal
from pathlib import Path
from typing import Any

import atari_dqn

INTERRUPT_AT = 290_000  # just before an evaluation, when best.keras is oldest


def interrupt(progress: Any) -> None:
    if progress.step >= INTERRUPT_AT:
        signal.raise_signal(signal.SIGINT)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("game")
    parser.add_argument("folder", type=Path)
    parser.add_argument("--episodes", type=int, default=30)
    game, run, episodes = vars(parser.parse_args()).values()

    def report(how: str, step: int, score: float | None) -> None:
        print(
            json.dumps({"game": game, "how": how, "steps": step, "episodes": episodes, "score": score}),
            flush=True,
        )

    config = atari_dqn.Config(env=game, seed=100, threads=1, steps=150_000, final_episodes=episodes)
    result = atari_dqn.train(config, run, quiet=True)
    report("asked for", result.step, result.final_score)
    result = atari_dqn.resume(run, steps=300_000, callbacks=[interrupt], quiet=True)
    report("Ctrl-C", result.step, atari_dqn.evaluate(run, episodes=episodes, epsilon=0.01, quiet=True).mean)
    result = atari_dqn.resume(run, quiet=True)
    report("extended", result.step, result.final_score)
    shutil.copytree(run, f"{run}-300k")
    result = atari_dqn.resume(run, steps=600_000, eval_every=0, quiet=True)
    report("extended", result.step, result.final_score)


if __name__ == "__main__":
    main()
