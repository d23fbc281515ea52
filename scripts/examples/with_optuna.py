"""Lets Optuna choose a learning rate, and stop the trials that lag. `pip install optuna` first."""

import optuna

import atari_dqn


def objective(trial):
    def lags(progress):
        if progress.evaluation:
            trial.report(progress.evaluation.mean, progress.step)
        return bool(progress.evaluation) and trial.should_prune()

    rate = trial.suggest_float("learning_rate", 1e-5, 1e-2, log=True)
    config = atari_dqn.Config(env="CartPole-v1", steps=5_000, learning_rate=rate)
    result = atari_dqn.train(config, f"saved_models/optuna/{rate}", callbacks=[lags], quiet=True)
    if result.signal:
        raise KeyboardInterrupt
    if result.status == "stopped":
        raise optuna.TrialPruned
    return result.final_score


study = optuna.create_study(direction="maximize", pruner=optuna.pruners.MedianPruner(n_startup_trials=2))
study.optimize(objective, n_trials=6)
print(study.best_params, study.best_value)
