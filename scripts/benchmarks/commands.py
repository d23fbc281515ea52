"""How long users wait for each command, and for its twin in a Python session that has loaded TensorFlow.

    commands.py                    prints the table of docs/performance.md
    commands.py TREE [ROUNDS]      compares scoring and starting with the checkout of another version

Run it on an idle machine.
"""

import contextlib
import os
import resource
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import atari_dqn as dqn
from atari_dqn import Config, offline

ROOT = Path(__file__).parents[2]
PRETRAINED, TABLE = ROOT / "saved_models/pretrained", ROOT / "docs/data/atari26.csv"
SWEEP = 'games = "CartPole-v1"\nseeds = [0, 1]\nsettings = { steps = "2k" }'
TWINS = {
    "list pretrained": None,
    "info breakout": lambda: dqn.read_logs("breakout"),
    "train CartPole-v1 --steps 5k --run small": lambda: dqn.train(
        Config(env="CartPole-v1", steps="5k"), "small"
    ),
    "train alien --steps 10k --run large": lambda: dqn.train(Config(env="alien", steps="10k"), "large"),
    "resume large --steps 11k": lambda: dqn.resume("large", steps="11k"),
    "evaluate small": lambda: dqn.evaluate("small"),
    "evaluate alien --episodes 1": lambda: dqn.evaluate("alien", episodes=1),
    "evaluate alien --episodes 30": lambda: dqn.evaluate("alien", episodes=30),
    "evaluate alien --episodes 1 --video a.mp4": lambda: dqn.evaluate("alien", episodes=1, video="a.mp4"),
    "inspect alien --video b.mp4 --video-seconds 10": None,
    "timeline alien hero --video c.mp4 --video-seconds 10": lambda: dqn.timeline(
        ["alien", "hero"], "c.mp4", video_seconds=10
    ),
    "export alien --out a.onnx": lambda: dqn.export("alien", "a.onnx"),
    "sweep two.toml": lambda: dqn.sweep("two.toml"),
    "report atari26.csv": lambda: dqn.verdict("atari26.csv"),
    "report pretrained --out page": lambda: dqn.report("pretrained", "page"),
    "offline collect small --out data": lambda: offline.collect("small", "data"),
    "offline train data --run off --steps 10k": lambda: offline.train("data", "off", steps="10k"),
    "offline evaluate off --data data": lambda: offline.evaluate("off", "data"),
}
AT_ONCE = """
import os, shutil
def leave(progress):
    if progress.updates:
        shutil.rmtree("saved_models"), os._exit(0)
"""
COMPARED = {
    "CPU time of one episode": ["-m", "atari_dqn", "evaluate", "breakout", "--epsilon=0.01", "--episodes=1"],
    "CPU time of ten": ["-m", "atari_dqn", "evaluate", "breakout", "--epsilon=0.01"],
    "time to the first update": ["-m", "atari_dqn", "train", "breakout", "--part=callback=at_once:leave"],
}


def timed(words: list[str], tree: Path = ROOT) -> tuple[float, float]:
    """Seconds on the clock, and of CPU time."""
    start, cpu = time.perf_counter(), sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    variables = os.environ | {"PYTHONPATH": str(tree)}
    subprocess.run([sys.executable, *words], env=variables, check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - start, sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - cpu


@contextlib.contextmanager
def scratch():
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        Path("pretrained").symlink_to(PRETRAINED)
        shutil.copy(TABLE, "."), Path("two.toml").write_text(SWEEP)
        Path("at_once.py").write_text(AT_ONCE)
        yield


def table() -> None:
    with scratch():
        seconds = {command: timed(["-m", "atari_dqn", *command.split()])[0] for command in TWINS}
    dqn.load_agent("pong")
    with scratch():
        for command, twin in TWINS.items():
            start = time.perf_counter()
            with contextlib.redirect_stdout(sys.stderr):
                warm = twin and (twin(), f"{time.perf_counter() - start:.1f}")[1]
            print(f"| `{command}` | {seconds[command]:.1f} | {warm or ''} |", flush=True)


def compare(tree: Path, rounds: int) -> None:
    with scratch():
        for name, words in COMPARED.items():
            pairs = [[timed(words, each)["CPU" in name] for each in (tree, ROOT)] for _ in range(rounds)]
            theirs, ours = map(statistics.median, zip(*pairs, strict=True))
            print(
                f"{name}: {ours:.1f} s against {theirs:.1f}; ratios",
                *(f"{b / a:.2f}" for a, b in pairs),
                flush=True,
            )


if __name__ == "__main__":
    compare(Path(sys.argv[1]).resolve(), int((sys.argv[2:] or [3])[0])) if sys.argv[1:] else table()
