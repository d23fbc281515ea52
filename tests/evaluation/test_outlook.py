"""Whether a run is going well: evaluations, the progress line, `info`, following, and notebooks."""

import shutil
from pathlib import Path

import gymnasium
import nbformat
import numpy as np
import pytest
from helpers import ROOT, assert_same_run, files, stop_at, train
from nbclient import NotebookClient

import atari_dqn
from atari_dqn.agents.policy import Policy
from atari_dqn.evaluation.outlook import outlook
from atari_dqn.runs.log_files import read_log

PRETRAINED = ROOT / "saved_models/pretrained"


@pytest.fixture
def early(monkeypatch):
    monkeypatch.setattr("atari_dqn.training.evaluator.FIRST_STEP", 40)
    return {"eval_every": "auto", "eval_episodes": 1}


@pytest.mark.slow
def test_evaluations_come_early_and_then_ever_more_rarely_and_resume_exactly(early):
    for run, steps in ("straight", 300), ("resumed", 70), ("resumed", 300):
        train(run, **early, steps=steps, max_episode_steps=6)
    assert [row["step"] for row in read_log(Path("straight"), "evaluations")] == [40, 70, 106, 160, 240]
    assert_same_run(Path("straight"), Path("resumed"))


def test_an_evaluation_that_would_outlast_all_training_is_given_up(early):
    train("run", "Acrobot-v1", **early, steps=250, max_episode_steps=100)
    assert [row["step"] for row in read_log(Path("run"), "evaluations")] == [240]


def test_the_progress_line_ends_on_the_last_policy_beside_its_references(capsys):
    settings = {"envs": 1, "steps": 4, "eval_every": 3, "eval_episodes": 1, "final_episodes": 0, "threads": 1}
    atari_dqn.train(atari_dqn.Config(env="breakout", optimizer="adam", **settings), "run")
    assert "at step 4, random 1.70, human 30.5" in capsys.readouterr().out.splitlines()[-1]


def test_info_leads_with_the_score_and_what_more_time_would_buy(cli):
    lines = cli("info", "seaquest")[1].splitlines()
    assert lines[0].split(maxsplit=1)[1] == "2,006 (final, 10 episodes), random 68.4, human 42,055"
    facts = outlook(PRETRAINED / "seaquest").facts
    assert facts["curve"].startswith("▁") and "IQN after 1,000,000 steps" in facts["as good as"]
    assert "likely to pay" in facts["more time"] and "stall" not in facts


@pytest.mark.parametrize(
    "last, advice, stall",
    [
        ("300,0,0.5", "It is likely", None),
        ("200,0,0.5", "unlikely", "never fire"),
        ("200,9,0", "unlikely", "time limit"),
    ],
)
def test_the_gain_of_the_last_doubling_and_a_stall(last, advice, stall):
    run = shutil.copytree(PRETRAINED / "seaquest", Path("run"))
    (run / "final.json").unlink()
    rows = ["step,seconds,episodes,mean,capped,dormant", "100,1,10,200,0,0", f"200,2,10,{last}"]
    (run / "evaluations.csv").write_text("\n".join(rows) + "\n")
    facts = outlook(run).facts
    assert facts["last doubling"].startswith(f"{(float(last[:3]) - 68.4) / (200 - 68.4):.2f} times")
    assert advice in facts["more time"] and (stall in facts["stall"] if stall else "stall" not in facts)


def test_following_takes_up_each_new_policy_and_changes_nothing(monkeypatch, capsys):
    settings = {"max_episode_steps": 4, "steps": 60, "grow_at": 40}
    train("run", "pong", stop_at(30), **settings)
    train(shutil.copytree("run", Path("later")), "pong", **settings)
    pictures, before, depths, play = [], {}, [], Policy.play
    monkeypatch.setattr(
        Policy, "play", lambda self, seen: depths.append("block1" in self.source.layers) or play(self, seen)
    )

    class Window:
        open = True

        def show(self, picture, per_second):
            pictures.append(picture)
            if len(pictures) == 20:
                shutil.copy("later/model.keras", "run/model.keras")
                before.update(files("run"))
            self.open = len(pictures) < 40

        def close(self):
            pass

    monkeypatch.setattr("atari_dqn.evaluation.evaluate.Window", Window)
    monkeypatch.setattr("atari_dqn.evaluation.evaluate.require_display", lambda: None)
    assert atari_dqn.evaluate("run", window=True, follow=True).lengths == [4] and files("run") == before
    told = [line for line in capsys.readouterr().out.splitlines() if line.startswith("Playing")]
    assert told == ["Playing the policy of step 30.", "Playing the policy of step 60."]
    assert (depths[0], depths[-1]) == (False, True)


def test_few_episodes_take_a_small_batch_and_the_same_actions(monkeypatch):
    policy, env = atari_dqn.load_agent("pong"), gymnasium.make("ALE/Pong-v5")
    player, (screen, _), seen = atari_dqn.load_player("pong", env), env.reset(seed=1), []
    for _ in range(100):
        screen, *_ = env.step(player.act(screen))
        seen.append(player.observation)
    tens = np.reshape(seen, (10, 10, 84, 84, 4))
    assert [policy.play(each[None])[0] for each in seen] == np.concatenate([*map(policy.act, tens)]).tolist()
    rounding = np.abs(policy.q_values(tens[-1][:2]) - policy.q_values(tens[-1])[:2]).max()
    assert rounding < 1e-5 * np.abs(policy.q_values(tens[-1])).max()
    # Here a small batch would break a near tie the other way.
    monkeypatch.setattr(
        policy, "_forward", lambda batch: np.tile([1, 1 + 1e-6 * (5 - len(batch))], (len(batch), 1))
    )
    assert policy.play(tens[0][:1]).tolist() == [0]


def test_python_names_for_logs_and_looking_inside(pong_run):
    logs = atari_dqn.read_logs(pong_run)
    assert logs.evaluations.step.tolist() == [60] and logs.episodes.length.tolist() == [30, 30]
    heat = atari_dqn.load_agent("pong").grad_cam(np.full((84, 84, 4), 80, np.uint8), action=2)
    assert heat.shape == (84, 84) and 0 <= heat.min() < heat.max() <= 1
    assert {"train", "read_logs"} <= set(dir(atari_dqn)) and not {"Any", "import_module"} & set(
        dir(atari_dqn)
    )
    assert "<table>" in atari_dqn.report(pong_run, "out")._repr_html_()


@pytest.mark.slow
def test_the_example_notebook_runs_in_a_real_kernel():
    notebook = nbformat.read(ROOT / "scripts/examples/first_agent.ipynb", 4)
    assert not any(cell.get("outputs") for cell in notebook.cells)
    small = "steps=80, keep_every=40, envs=2, warmup_steps=30, batch_size=4, "
    small += 'max_episode_steps=8, optimizer="adam"'
    for cell in notebook.cells:
        cell.source = cell.source.replace('steps="100k", keep_every="50k"', small).replace('"45s"', "0.001")
        cell.source = cell.source.replace("video_seconds=20", "video_seconds=1, max_episode_steps=8")
    NotebookClient(notebook, timeout=300).execute()
    shown = "".join(
        out.get("data", {}).get("text/html", "") for cell in notebook.cells for out in cell.get("outputs", ())
    )
    assert (shown.count("<video"), shown.count('alt="scores by step"')) == (
        2,
        3,
    ) and "Finished at step 80" in shown
