"""How many processes environments get when the user has not said."""

import gymnasium

from atari_dqn.config.groups import EnvSettings
from atari_dqn.envs import names
from atari_dqn.envs.environment import EnvFactory
from atari_dqn.plumbing.machine import PROCESS_BYTES, usable_cores, usable_memory

BUSY_CORES = 2  # the learner's, and the main thread's
MOST_WORKERS, WORKER_BYTES = 16, 10**8
FEWEST_ENVS = 3  # of a worker, or its messages would take about as long as its steps
SLOW_TO_START = 16  # environments
SLOW_PACKAGES = ("gymnasium.envs.box2d.car_racing", "gymnasium.envs.mujoco")


def spreads(settings: EnvSettings, factory: EnvFactory | None) -> bool:
    """Users' own environments stay here: they may share state with a script, which no check could see."""
    if factory or settings.isolate or settings.wrapped or settings.rom:
        return False
    spec = gymnasium.registry.get(settings.env)
    if spec and str(spec.entry_point).startswith(SLOW_PACKAGES):  # and not a script's own name for one
        return str(spec.entry_point).endswith((f":{spec.name}", f":{spec.name}Env"))
    return names.is_atari(names.canonical({"env": settings.env})["env"])


def affordable(workers: int) -> int:
    """They may take a quarter of the memory that TensorFlow leaves."""
    return max(0, min(workers, MOST_WORKERS, (usable_memory() - PROCESS_BYTES) // 4 // WORKER_BYTES))


def spare_workers() -> int:
    """Beside training. They get half the cores, since the learner wants the others."""
    return affordable(usable_cores() // 2) if usable_cores() > BUSY_CORES else 0


def count_workers(settings: EnvSettings, factory: EnvFactory | None) -> int:
    if settings.workers != "auto":
        return min(settings.workers, settings.envs)
    # With no core to spare, one worker takes turns with the main thread. It starts while TensorFlow loads.
    workers = spare_workers() or affordable(
        int(usable_cores() == BUSY_CORES and settings.envs >= SLOW_TO_START)
    )
    return min(workers, settings.envs // FEWEST_ENVS) if spreads(settings, factory) else 0
