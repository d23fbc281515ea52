"""Makes MinAtar and MiniGrid ready for `train other_envs:ID`. See docs/environments.md."""

import gymnasium
from minatar.gym import BaseEnv
from minigrid.wrappers import ImgObsWrapper


class MinAtar(BaseEnv):
    def reset(self, seed=None, options=None):
        # MinAtar can repeat the last action of the episode before, which would make a resume inexact.
        self.game.last_action = 0
        return super().reset(seed, options)


def empty_room(render_mode: str | None = None) -> gymnasium.Env:
    """The wrapper keeps what the agent sees, and drops the mission, which is text."""
    return ImgObsWrapper(gymnasium.make("MiniGrid-Empty-5x5-v0", render_mode=render_mode))


gymnasium.register(
    "MinAtar/Breakout-v1", MinAtar, kwargs={"game": "breakout", "use_minimal_action_set": True}
)
gymnasium.register("MiniGrid-Empty-View-v0", empty_room)
