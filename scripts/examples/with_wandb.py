"""Sends a run's curves to Weights & Biases, as one run however often it is resumed. `pip install wandb`.

atari-dqn train breakout --part callback=with_wandb:log
"""

import uuid

import wandb


def log(progress):
    if wandb.run is None:
        run_id = progress.metadata.setdefault("wandb_id", uuid.uuid4().hex)  # saved with the checkpoints
        wandb.init(project="atari-dqn", id=run_id, resume="allow")
        # After a kill some steps come twice, and wandb's own counter refuses to go back.
        wandb.define_metric("*", step_metric="step")
    row = {name: value for name, value in (progress.metrics or {}).items() if value is not None}
    if progress.evaluation:
        row["evaluation"] = progress.evaluation.mean
    if row:
        wandb.log(row | {"step": progress.step})
