"""A training loop of your own, from the public parts. Run it again with more steps, and it goes on.

own_loop.py FILE.npz STEPS
"""

import sys
from pathlib import Path

from atari_dqn import DQN, Config, Environments, ReplayBuffer, build_network, load_state, save_state

file, last_step = Path(sys.argv[1]), int(sys.argv[2])
config = Config(env="pong", envs=8, warmup_steps=400)
envs = Environments(config)
replay = ReplayBuffer(config, envs.spaces)
agent = DQN(config, envs.spaces, build_network(config, envs.spaces))
step = 0
if file.exists():
    saved = load_state(file)
    step = saved["step"]
    agent.restore(saved["agent"])
    replay.restore(saved["replay"])
    replay.cut(envs.restore(saved["envs"]))  # an episode that cannot be played again ends here


def due(period: int) -> int:
    """How many periods, counted from the end of the warm-up, ended in the steps just taken."""
    learned = step - config.warmup_steps
    return max(0, learned) // period - max(0, learned - config.envs) // period


while step < last_step:
    replay.add(envs.step(agent.act(envs.observations, step)))
    step += config.envs
    for _ in range(due(config.update_every)):
        batch = replay.sample(config.batch_size, step)
        update = agent.learn(batch, step)
        replay.update_priorities(batch.rows, update.td_errors)
    for _ in range(due(config.target_every)):
        agent.sync_target()
    for episode in envs.finished:
        print(f"step {step}: score {episode.score}")

save_state(file, {"step": step, "envs": envs.save(), "replay": replay.save(), "agent": agent.save()})
