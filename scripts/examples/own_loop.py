"""A training loop of your own, from the public parts. Run it again with more steps, and it goes on.

own_loop.py FILE.npz STEPS
"""

import sys
from pathlib import Path

from atari_dqn import DQN, Config, Environments, ReplayBuffer, build_network, load_state, save_state

file, last_step = Path(sys.argv[1]), int(sys.argv[2])
config = Config(env="pong", preset="fast", warmup_steps=400)
envs = Environments(config)
replay = ReplayBuffer(config, envs.spaces)
agent = DQN(config, envs.spaces, build_network(config, envs.spaces))
parts, step = {"envs": envs, "replay": replay, "agent": agent}, 0
if file.exists():
    saved = load_state(file)
    step = saved["step"]
    for name, part in parts.items():
        part.restore(saved[name])

while step < last_step:
    replay.add(envs.step(agent.act(envs.observations, step)))
    step += config.envs
    if step > config.warmup_steps:
        batch = replay.sample(config.batch_size, step)
        update = agent.learn(batch, step)
        replay.update_priorities(batch.rows, update.td_errors)
    if step % config.target_every < config.envs:
        agent.sync_target()
    for episode in envs.finished:
        print(f"step {step}: score {episode.score}")

save_state(file, {"step": step} | {name: part.save() for name, part in parts.items()})
