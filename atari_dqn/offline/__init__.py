"""Learning and judging policies from logged data. See docs/offline.md."""

from atari_dqn.offline.compare import compare
from atari_dqn.offline.data.collect import collect
from atari_dqn.offline.data.sources import load_data
from atari_dqn.offline.evaluate import evaluate
from atari_dqn.offline.train import train

__all__ = ["load_data", "collect", "train", "evaluate", "compare"]
