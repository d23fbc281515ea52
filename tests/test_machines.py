"""Terminals, devices and installs as people have them."""

import errno
import os
import re
import resource
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from helpers import LIGHT, ROOT, Corridor, flags, launch, logged_step, plain, train, wait_for

import atari_dqn
from atari_dqn import InputError, RunError
from atari_dqn.agents import runtime
from atari_dqn.envs.atari import snapshots
from atari_dqn.envs.game import Shot
from atari_dqn.evaluation.video import Video
from atari_dqn.plumbing import machine, startup
from atari_dqn.runs.status import run_info
from atari_dqn.spaces import STACK_SHAPE, Spaces

import keras  # isort: skip

COMMAND = str(Path(sys.executable).with_name("atari-dqn"))


def test_a_closed_terminal_saves_and_exits_129(tmp_path):
    Path("cloudpickle.py").write_text("open('imported', 'w')")  # a stranger's file, which no worker may run
    ours, terminal = os.openpty()
    command = [COMMAND, "train", "CartPole-v1", "--run", "run", *flags(steps="1M", workers=1)]
    process = subprocess.Popen(command, stdout=terminal, stderr=terminal, start_new_session=True)
    try:
        wait_for(lambda: logged_step(tmp_path / "run") > 0)
        os.close(ours), os.close(terminal)
        reached = logged_step(tmp_path / "run")
        time.sleep(1)  # the display meets the dead terminal, as after `disown`
        os.killpg(process.pid, signal.SIGHUP)
        assert process.wait(60) == 129
    finally:
        process.kill()
    assert run_info("run")["step"] > reached and not Path("imported").exists()


def test_under_nohup_a_hang_up_changes_nothing():
    previous = signal.signal(signal.SIGHUP, signal.SIG_IGN)
    try:
        result = train("run", steps=10, extras={"callbacks": [lambda _: signal.raise_signal(signal.SIGHUP)]})
    finally:
        signal.signal(signal.SIGHUP, previous)
    assert result.status == "finished"


def test_a_broken_pipe_costs_nothing(cli, monkeypatch):
    reader, writer = os.pipe()
    os.close(reader)
    monkeypatch.setattr("atari_dqn.plumbing.terminal.LINE_SECONDS", 1e-3)
    with open(writer, "w") as broken, monkeypatch.context() as patch:  # noqa: PTH123
        patch.setattr(sys, "stdout", broken)
        status = cli("train", "CartPole-v1", "--run", "run", *flags(steps=30))[0]
    assert (status, run_info("run")["step"]) == (0, 30)


HANGING = """
import gymnasium, helpers, os, pathlib, time
class Hanging(helpers.Corridor):
    def step(self, action):
        if pathlib.Path("run/metrics.csv").exists():
            pathlib.Path("pid.partial").write_text(str(os.getpid()))
            os.rename("pid.partial", "pid")
            time.sleep(600)
        return super().step(action)
gymnasium.register("Hanging-v0", Hanging)
"""


def test_a_worker_that_hangs_does_not_outlive_a_killed_trainer():
    Path("hanging.py").write_text(HANGING)
    process = launch("train", "hanging:Hanging-v0", "--run", "run", *flags(workers=1))
    wait_for(Path("pid").exists)
    process.kill()
    status = Path("/proc", Path("pid").read_text(), "status")
    wait_for(lambda: "sleeping" not in subprocess.getoutput(f"cat {status}"), 30)


def test_sigterm_ends_a_run_whose_environment_hangs(monkeypatch):
    class Hanging(Corridor):
        def step(self, action):
            if Path("run/metrics.csv").exists():
                signal.raise_signal(signal.SIGTERM)
                time.sleep(600)
            return super().step(action)

    monkeypatch.setattr("atari_dqn.training.stopping.PATIENCE_SECONDS", 0.2)
    with pytest.raises(RunError, match="seems to hang"):
        train("run", "", extras={"env_factory": Hanging})
    assert run_info("run")["status"] == "paused"


@pytest.mark.parametrize("seconds", [0.15, 0.3, 0.5])
def test_an_early_ctrl_c_prints_no_traceback(seconds):
    def default_signals():
        signal.signal(signal.SIGINT, signal.SIG_DFL)  # a test runner in the background has it ignored

    process = subprocess.Popen([COMMAND, "train", "pong"], stderr=subprocess.PIPE, preexec_fn=default_signals)
    wait_for(lambda: "numpy" in Path(f"/proc/{process.pid}/maps").read_text())  # Python itself has started
    time.sleep(seconds - 0.15)
    process.send_signal(signal.SIGINT)
    assert b"Traceback" not in process.communicate()[1] and process.returncode in (130, -signal.SIGINT)


@pytest.mark.parametrize("name", ["a.webm", "a.mp4", "a.gif"])
def test_a_video_on_a_full_disk_is_an_error_and_the_old_file_stays(name):
    Path(name).write_text("old")
    noise = np.random.default_rng(0).integers(256, size=(10, 64, 64, 3), dtype=np.uint8)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (2000, limits[1]))
    try:
        with pytest.raises(RunError, match=f"Cannot write {name}"):
            Video(name).write(map(Shot, noise), 10)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert [file.read_text() for file in Path().iterdir()] == ["old"]


def test_keras_global_settings_change_nothing_or_are_refused(monkeypatch):
    spaces, config = Spaces(STACK_SHAPE, ("a", "b")), plain(**LIGHT | {"hidden": 4})

    def q_values():
        network = atari_dqn.build_network(config, spaces)
        network.get_layer("advantages").kernel.assign(np.eye(4, 2))
        network.save("model.keras")
        frames = np.random.default_rng(0).integers(256, size=STACK_SHAPE)
        return atari_dqn.DQN(config, spaces, network).policy.q_values(frames).tolist()

    expected = q_values()
    try:
        keras.config.set_image_data_format("channels_first"), keras.config.set_dtype_policy("mixed_float16")
        assert q_values() == expected and expected[0] != expected[1]
        assert keras.config.image_data_format() == "channels_first"
        keras.config.set_floatx("float64")
        with pytest.raises(InputError, match="floatx is float64"):
            q_values()
    finally:
        keras.config.set_image_data_format("channels_last"), keras.config.set_dtype_policy("float32")
        keras.config.set_floatx("float32")
    command, jax = [COMMAND, "train", "CartPole-v1"], os.environ | {"KERAS_BACKEND": "jax"}
    assert b"error: KERAS_BACKEND is jax" in subprocess.run(command, env=jax, capture_output=True).stderr


def test_another_arm_cpu_or_gpu_model_is_not_exact(monkeypatch, caplog):
    monkeypatch.setattr(machine, "CPUINFO", Path("cpuinfo"))
    monkeypatch.setattr("atari_dqn.launch.wiring.device_model", lambda _: runtime.device_model("GPU:0"))
    monkeypatch.setattr("tensorflow.config.list_physical_devices", lambda kind: ["a card"])
    monkeypatch.setattr("atari_dqn.launch.wiring.start_tensorflow", lambda *_: (1, "CPU:0"))
    for steps, part, gpu in [(2, "0xd0c", "A100"), (4, "0xd40", "H100")]:
        Path("cpuinfo").write_text(f"processor\t: 0\nCPU implementer\t: 0x41\nCPU part\t: {part}\n\n")
        monkeypatch.setattr(
            "tensorflow.config.experimental.get_device_details", {"a card": {"device_name": gpu}}.get
        )
        train("run", steps=steps)
    assert "0xd0c and is 0x41 0xd40" in caplog.text and "gpu was A100 and is H100" in caplog.text
    assert not run_info("run")["exact"]


SECOND_DEVICE = """
import atari_dqn, helpers, tensorflow as tf
from atari_dqn import offline
from atari_dqn.agents import compiled, runtime
from atari_dqn.offline import supervised

supervised.MOST_EPOCHS = 1
cpu, = tf.config.list_physical_devices("CPU")
tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * 2)
start, call, devices = runtime.start_tensorflow, compiled.Compiled.__call__, set()
runtime.start_tensorflow = lambda *arguments: (start(*arguments)[0], "CPU:1")

def watched(function, *tensors):
    devices.update(variable.device[-5:] for variable in function._traced.variables)
    return call(function, *tensors)

compiled.Compiled.__call__ = watched
envs = {"cartpole-v3": "CartPole-v1", "continuous-v2": "Pendulum-v1", "fast-v3": "pong", "classic": "pong"}
for family, env in envs.items():
    settings = helpers.TINY | {"xla": env != "pong"}  # once for each kind of agent
    settings |= {"steps": 28, "target_every": 4, "max_episode_steps": 5, "final_episodes": 1}
    atari_dqn.train(atari_dqn.Config(env=env, preset=family, **settings), family, quiet=True)
offline.train("fast-v3", "frames", steps=1, hidden=4, quiet=True)
offline.train("cartpole-v3", "sale", method="sale", steps=50, hidden=4, xla=False, quiet=True)
offline.evaluate("sale", "cartpole-v3", iterations=10)
assert devices == {"CPU:1"}, devices
"""


@pytest.mark.slow
def test_every_kind_of_agent_and_offline_job_runs_on_a_second_device():
    environment = os.environ | {"PYTHONPATH": str(ROOT / "tests")}
    result = subprocess.run(
        [sys.executable, "-c", SECOND_DEVICE], env=environment, capture_output=True, text=True
    )
    assert result.returncode == 0, result.stderr[-3000:]


def test_xla_is_refused_where_a_gpu_has_no_exact_gradient():
    spaces = Spaces(STACK_SHAPE, ("a", "b"))
    pooled, light = (
        atari_dqn.build_network(plain(architecture=each), spaces) for each in ("pooled", "light")
    )
    runtime.refuse_inexact_xla(pooled, "CPU:0"), runtime.refuse_inexact_xla(light, "GPU:0")
    with pytest.raises(InputError, match="max pooling"):
        runtime.refuse_inexact_xla(pooled, "GPU:0")


def test_on_the_cpu_tensorflow_loads_without_seeing_a_gpu(monkeypatch):
    seen = []
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "3")
    monkeypatch.setattr(startup, "import_module", lambda _: seen.append(os.environ["CUDA_VISIBLE_DEVICES"]))
    train("run", steps=2, device="cpu"), startup.load_tensorflow("auto")
    assert seen == ["", "3"]


@pytest.mark.parametrize(
    "membership, limits",
    [
        (
            "0::/job/step",
            {"job/cpu.max": "50000 100000", "job/step/cpu.max": "max 100000", "job/memory.max": "5000"},
        ),
        (
            "4:cpu,cpuacct:/docker/a\n3:memory:/docker/a",
            {
                "cpu/cpu.cfs_quota_us": "100",
                "cpu/cpu.cfs_period_us": "100",
                "memory/docker/a/memory.limit_in_bytes": "5000",
            },
        ),
    ],
    ids=["nested", "version 1"],
)
def test_the_limits_of_control_groups(membership, limits, monkeypatch):
    for name, text in (limits | {"membership": membership}).items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text + "\n")
    (
        monkeypatch.setattr(machine, "CGROUP", Path()),
        monkeypatch.setattr(machine, "MEMBERSHIP", Path("membership")),
    )
    assert (machine.usable_cores(), machine.usable_memory()) == (1, 5000)


@pytest.mark.parametrize(
    "variables, cores, megabytes",
    [
        ({"MEM_PER_NODE": 0}, 64, None),
        ({"MEM_PER_NODE": 300, "CPUS_PER_TASK": 4, "CPUS_ON_NODE": 8}, 4, 300),
        ({"MEM_PER_CPU": 100, "CPUS_PER_TASK": 4, "CPUS_ON_NODE": 8}, 4, 400),
        ({"MEM_PER_CPU": 100, "CPUS_ON_NODE": 2}, 2, 200),
    ],
)
def test_what_slurm_grants(variables, cores, megabytes, monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64))
    monkeypatch.setattr(machine, "MEMBERSHIP", Path("none"))
    whole = machine.usable_memory()
    for name, value in variables.items():
        monkeypatch.setenv(f"SLURM_{name}", str(value))
    assert (machine.usable_cores(), machine.usable_memory()) == (
        cores,
        megabytes * 2**20 if megabytes else whole,
    )


def test_only_the_user_can_read_the_signing_key(monkeypatch, tmp_path):
    monkeypatch.delenv("ATARI_DQN_KEY"), monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))
    key, file = snapshots._key(), tmp_path / "atari-dqn/key"
    assert key and file.stat().st_mode & 0o777 == 0o600
    file.chmod(0o644)
    assert snapshots._key() == key and file.stat().st_mode & 0o777 == 0o600


def test_a_full_disk_and_a_long_name_are_told_with_the_file(cli, cartpole_run, monkeypatch):
    status, _, error = cli("export", cartpole_run, "--out", "a" * 300 + ".keras")
    assert status == 2 and "aaa.keras: File name too long" in error

    def full(*_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(os, "fsync", full)
    error = cli("export", cartpole_run, "--out", "a.keras")[2]
    assert "a.keras: No space left on device" in error and "Errno" not in error


@pytest.mark.slow
def test_a_part_that_loads_tensorflow_prints_only_its_own_words():
    Path("idea.py").write_text(
        "import sys, tensorflow\nprint('hello', file=sys.stderr)\nreward = lambda a, b: b"
    )
    command = [COMMAND, "train", "CartPole-v1", "--part", "reward=idea:reward", *flags(steps=2)]
    assert subprocess.run(command, capture_output=True).stderr == b"hello\n"


def test_the_requirements_allow_only_what_works():
    requirements = (ROOT / "setup.cfg").read_text()
    assert "keras>=3.16," in requirements and re.search(r"(?i)box2d.*platform_machine", requirements)
    assert "nvidia-cudnn-cu12<9.11" in requirements and re.search(r"numpy>=.*,<2\.6", requirements)


def test_setup_names_an_unsupported_python_and_rebuilds_a_failed_environment():
    Path("scripts").mkdir(), shutil.copy(ROOT / "scripts/setup", "scripts"), Path("setup.cfg").touch()
    shutil.copy(ROOT / ".python-version", ".")
    Path("new").write_text("#!/bin/sh\necho Python 3.15.1\n")
    Path("good").write_text(  # makes an environment whose pip fails until there is a file `online`
        "#!/bin/sh\necho Python 3.14.0\n"
        '[ "$2" = venv ] && rm -rf "$4" && mkdir -p "$4/bin" && cp good "$4/bin/python" &&\n'
        'cp good "$4/bin/pip"\n[ "$2" != pip ] || [ -e online ]\n'
    )
    Path("new").chmod(0o755), Path("good").chmod(0o755)

    def setup(python):
        return subprocess.run(
            "scripts/setup", env=os.environ | {"PYTHON": python}, capture_output=True, text=True
        )

    assert "needs Python 3.14," in setup("./new").stderr and not Path(".venv").exists()
    assert setup("./good").returncode == 1
    Path(".venv/half-installed").touch(), Path("online").touch()
    assert setup("./good").returncode == 0 and not Path(".venv/half-installed").exists()
