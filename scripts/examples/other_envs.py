"""Makes MinAtar and MiniGrid ready for `train other_envs:ID`. See docs/environments.md."""

import gymnasium
import minatar.gym
from minigrid.wrappers import ImgObsWrapper

minatar.gym.register_envs()


def empty_room(render_mode: str | None = None) -> gymnasium.Env:
    """The wrapper keeps what the agent sees, and drops the mission, which is text."""
    return ImgObsWrapper(gymnasium.make("MiniGrid-Empty-5x5-v0", render_mode=render_mode))


gymnasium.register("MiniGrid-Empty-View-v0", empty_room)
