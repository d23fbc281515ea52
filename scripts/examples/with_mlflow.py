"""Sends a run's settings, curves and score to MLflow. `pip install mlflow`, and see it with `mlflow ui`."""

import mlflow

import atari_dqn


def log(progress):
    if progress.metrics:
        known = {name: value for name, value in progress.metrics.items() if value is not None}
        mlflow.log_metrics(known, step=progress.step)
    if progress.evaluation:
        mlflow.log_metric("evaluation", progress.evaluation.mean, step=progress.step)


settings = {"env": "CartPole-v1", "steps": 5_000}
with mlflow.start_run():
    mlflow.log_params(settings)
    result = atari_dqn.train(atari_dqn.Config(**settings), "saved_models/mlflow", callbacks=[log])
    mlflow.log_metric("final_score", result.final_score)
