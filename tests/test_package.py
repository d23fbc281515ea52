import ast
import graphlib
import runpy
import subprocess
import sys

import numpy as np
import pytest
from helpers import ROOT

import atari_dqn
from atari_dqn.config.config import Config

LAYERS = [
    {"plumbing"},
    {"seeds", "spaces", "transitions"},
    {"config"},
    {"runs", "agents", "replay", "envs"},
    {"evaluation"},
    {"training"},
]
LAYERS += [{"launch"}, {"experiments", "offline"}, {"cli"}]


def imports():
    """Each module's imports from the package, also those inside functions and those for types."""
    files = {
        ".".join(file.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): file
        for file in (ROOT / "atari_dqn").rglob("*.py")
    }
    found = {module: set() for module in files}
    for module, file in files.items():
        for node in ast.walk(ast.parse(file.read_text())):
            if isinstance(node, ast.Import):
                found[module] |= {alias.name for alias in node.names} & files.keys()
            elif isinstance(node, ast.ImportFrom) and node.module in files:
                named = (f"{node.module}.{alias.name}" for alias in node.names)
                found[module] |= {name if name in files else node.module for name in named}
    return found


def test_imports_point_one_way_and_make_no_circle():
    rank = {room: number for number, layer in enumerate(LAYERS) for room in layer}
    graphlib.TopologicalSorter(found := imports()).prepare()
    for module in found.keys() - {"atari_dqn", "atari_dqn.__main__"}:
        room = module.split(".")[1]
        for other in (each.split(".")[1] for each in found[module] - {"atari_dqn"}):
            assert other == room or rank[other] < rank[room] or rank[other] == rank[room] == 1, (
                module,
                other,
            )


def test_info_and_refusals_do_not_load_tensorflow(cartpole_run):
    code = f"""
import sys
from atari_dqn import Environments, ReplayBuffer
from atari_dqn.cli.main import main
assert main(["info", "{cartpole_run}"]) == main(["resume", "{cartpole_run}"]) == 0
assert main(["train", "pong", "--noise", "0.1"]) == 2
assert "tensorflow" not in sys.modules
"""
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_a_command_that_played_a_game_ends_without_a_complaint_from_the_emulator():
    words = "-m", "atari_dqn", "evaluate", "pong", "--episodes=1", "--max-episode-steps=5"
    done = subprocess.run([sys.executable, *words], capture_output=True, text=True)
    assert done.returncode == 0 and "leaked" not in done.stderr


def test_every_public_name_resolves_and_is_documented():
    manual = (ROOT / "docs/python.md").read_text()
    for name in atari_dqn.__all__:
        assert getattr(atari_dqn, name).__name__ == name
        assert f"`{name}" in manual


def test_every_setting_is_documented():
    manual = (ROOT / "docs/settings.md").read_text()
    assert [name for name in Config.model_fields if f"`{name}`" not in manual] == []


@pytest.mark.slow
def test_the_example_loop_saves_and_resumes_exactly(monkeypatch):
    for file, steps in [("straight.npz", 480), ("resumed.npz", 440), ("resumed.npz", 480)]:
        monkeypatch.setattr(sys, "argv", ["own_loop.py", file, str(steps)])
        runpy.run_path(str(ROOT / "scripts/examples/own_loop.py"))
    straight = atari_dqn.load_state("straight.npz")
    assert straight["agent"]["updates"] == 1
    np.testing.assert_equal(atari_dqn.load_state("resumed.npz"), straight)


def test_the_example_loop_cuts_lost_episodes_and_follows_update_every(monkeypatch):
    source = (ROOT / "scripts/examples/own_loop.py").read_text()
    source = source.replace("warmup_steps=400", "warmup_steps=40, update_every=3, hidden=4, batch_size=2")
    source = source.replace("envs=8,", 'envs=8, anneal_steps=0, n_step=1, optimizer="adam",')
    monkeypatch.setattr("atari_dqn.envs.environment.Environment.restore", lambda *_: False)
    for steps in ("48", "64"):
        monkeypatch.setattr(sys, "argv", ["own_loop.py", "state.npz", steps])
        exec(source, {})
    state = atari_dqn.load_state("state.npz")
    assert state["agent"]["updates"] == (64 - 40) // 3
    assert state["replay"]["tail"]["columns"]["ages"][::8].tolist() == [0, 1, 2, 3, 4, 5, 0, 1]


def test_a_state_file_never_unpickles():
    np.savez("evil.npz", tree=np.frombuffer(b'{"a": {"$array": "0"}}', np.uint8), **{"0": np.array([{}])})
    with pytest.raises(atari_dqn.InputError, match="damaged"):
        atari_dqn.load_state("evil.npz")
