"""An Atari game under a user's Gymnasium wrappers. They see ALE's usual environment, and we drive it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from statistics import mode
from typing import Any

import gymnasium
import numpy as np
from ale_py.env import AtariEnv

from atari_dqn.config.groups import EnvSettings
from atari_dqn.envs import names
from atari_dqn.envs.atari.emulator import FRAMES_PER_STEP, MAX_FRAMES, AtariGame
from atari_dqn.envs.game import Feedback, Shot
from atari_dqn.envs.gym.game import GymGame
from atari_dqn.plumbing.errors import InputError, blame_environment
from atari_dqn.plumbing.hyperparameters import bound

OBSERVE = {"rgb": "color", "grayscale": "gray", "ram": "ram"}
TRIES = 4  # of each action, since a wrapper may now and then pass on another


class UnfitWrapper(InputError):
    """With it, the game cannot be trained as Atari."""


@dataclass(frozen=True)
class Wrapping:
    """Stands in for an `env_factory`: the user's `wrapper`, around what that would have made."""

    wrapper: Callable[[gymnasium.Env], gymnasium.Env]
    factory: Callable[..., gymnasium.Env] | None = None

    def __call__(self, env: gymnasium.Env, own: dict[str, Any]) -> gymnasium.Env:
        try:
            wrapped = bound(self.wrapper, own)(env)
        except Exception as error:
            blame_environment(error, "Your wrapper")
            raise
        if not isinstance(wrapped, gymnasium.Env):
            raise InputError(f"`wrapper` must return a gymnasium.Env, not {type(wrapped).__name__}.")
        return wrapped


def own_env(factory: Any, wrapper: Any) -> Any:
    """The two parts as one."""
    return Wrapping(wrapper, factory) if wrapper else factory


def atari_env(settings: EnvSettings) -> AtariEnv:
    return AtariEnv(
        settings.env,
        obs_type="ram" if settings.observe == "ram" else "rgb",
        frameskip=1,  # so that a wrapper may skip them; otherwise the console does
        repeat_action_probability=settings.sticky,
        full_action_space=settings.full_action_space,
    )


def settings_under(env: gymnasium.Env) -> dict[str, Any]:
    """Those of the emulator at the bottom, if there is one. A subclass may step in its own way."""
    bottom: Any = env.unwrapped
    if type(bottom) is not AtariEnv or bottom.continuous or bottom.sound_obs:
        return {}
    return {
        "wrapped": bottom._game,
        "sticky": round(bottom.ale.getFloat("repeat_action_probability"), 6),
        "full_action_space": list(bottom._action_set) != list(bottom.ale.getMinimalActionSet()),
        "mode": bottom._game_mode,
        "difficulty": bottom._game_difficulty,
    } | names.needs(bottom._game)


class Console(gymnasium.Wrapper):
    """Lies directly on ALE's environment, and plays in its place, so that an episode can be repeated."""

    def __init__(self, bottom: AtariEnv, settings: EnvSettings, rendering: bool) -> None:
        super().__init__(bottom)
        own = {"env": settings.wrapped, "observe": OBSERVE[bottom._obs_type]}
        self.game = AtariGame(settings.model_copy(update=own), rendering, bottom.ale)
        self.score, self.resets = 0.0, 0
        self.steps: list[tuple[int, Feedback, list[Shot]]] = []  # until they are cleared

    def reset(self, *, seed: int | None = None, options: Any = None) -> Any:
        gymnasium.Env.reset(self.unwrapped, seed=seed)  # seeds the generator that wrappers draw from
        self.game.reset(int(self.np_random.integers(2**32)) if seed is None else seed)
        self.score, self.resets = 0.0, self.resets + 1
        return self.game.unshrunk(), self._info()

    def step(self, action: Any) -> Any:
        feedback = self.game.step(action)
        self.score += feedback.reward
        self.steps.append((int(action), feedback, self.game.shots()))
        return self.game.unshrunk(), feedback.reward, feedback.terminated, False, self._info()

    def _info(self) -> Any:
        return self.unwrapped._get_info()  # type: ignore[attr-defined]


class WrappedGame(GymGame):
    """Its rewards are the wrappers', and `score` is the game's own."""

    cut_short = False  # whether the wrappers ended the episode before the game was over

    def __init__(self, env: gymnasium.Env, settings: EnvSettings, rendering: bool) -> None:
        found = settings_under(env)
        if found.get("wrapped") != settings.wrapped:
            raise InputError(
                f"This run is on {settings.wrapped}, and its environment is no longer that game."
            )
        if found["full_action_space"] != settings.full_action_space:
            raise InputError("The wrappers were made for other actions. Leave out --full-action-space.")
        bottom: Any = env.unwrapped
        cap = bottom.ale.getInt("max_num_frames_per_episode") or MAX_FRAMES
        self._console = Console(bottom, settings, rendering)
        self.atari = self._console.game
        super().__init__(_on_top_of(self._console, env), settings)

        repeats, reached = self._try_actions()
        own_skip = repeats * bottom._frameskip if isinstance(bottom._frameskip, int) else 1
        skip = settings.frame_skip if "frame_skip" in settings.model_fields_set else None
        self.frame_skip = skip or (own_skip if own_skip > 1 else FRAMES_PER_STEP)
        if self.frame_skip % repeats:
            raise InputError(f"A wrapper repeats each action {repeats} times. Make --frame-skip a multiple.")
        # A wrapper that skips frames takes their maximum too.
        self.atari.set_frames(self.frame_skip // repeats, settings.frame_pool if repeats == 1 else 1)

        self.max_steps = cap // self.frame_skip
        self.pictures_per_second = self.atari.pictures_per_second
        self.steps_per_second = self.pictures_per_second / self.frame_skip
        self.description += f", from {settings.wrapped} under your wrappers"
        if self.spaces.discrete:
            self.spaces = replace(
                self.spaces, action_names=tuple(self.atari.spaces.action_names[i] for i in reached)
            )
            serve = self.atari.serve_action
            self.serve_action = reached.index(serve) if serve in reached else None

    def _try_actions(self) -> tuple[int, list[int]]:
        """How many of the console's steps make one, and which of its actions each one becomes."""
        rng, repeats, reached = np.random.default_rng(0), [], []
        self.reset(1)
        for action in range(self.spaces.outputs):
            firsts = []
            for _ in range(TRIES):
                feedback = self.step(
                    np.asarray(action) if self.spaces.discrete else self.spaces.random_action(rng)
                )
                repeats.append(len(self._console.steps))
                firsts += [step[0] for step in self._console.steps[:1]]
                if feedback.terminated or feedback.truncated:
                    self.reset(1)
            reached.append(mode(firsts or [0]))
        self.reset(1)  # in mid-game, as a run's first one is
        return max(1, mode(repeats)), reached

    @property
    def score(self) -> float:
        return self._console.score

    def reset(self, seed: int) -> None:
        resets = self._console.resets
        super().reset(seed)
        if self._console.resets == resets:
            raise UnfitWrapper(
                "A wrapper's reset does not start a new game, as happens with EpisodicLifeEnv. Remove it: "
                "the Atari presets learn from each life apart anyway, and score whole games."
            )

    def step(self, action: np.ndarray) -> Feedback:
        self._console.steps.clear()
        feedback = super().step(action)
        self.cut_short = feedback.terminated and not any(step[1].terminated for step in self._console.steps)
        return feedback._replace(life_lost=any(step[1].life_lost for step in self._console.steps))

    def render(self) -> np.ndarray:
        return self._console.game.render()

    def shots(self) -> list[Shot]:
        return [shot for _, _, shots in self._console.steps for shot in shots]


def _on_top_of(console: Console, env: gymnasium.Env) -> gymnasium.Env:
    if not isinstance(env, gymnasium.Wrapper):
        return console
    env.env = _on_top_of(console, env.env)
    return env
