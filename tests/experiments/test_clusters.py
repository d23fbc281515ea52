"""What a sweep asks of Slurm and of GPUs, against stand-ins for their commands."""

import os
import signal
from pathlib import Path

import pytest
import tomli_w
from helpers import TINY, launch, logged_step, wait_for

from atari_dqn.experiments import local
from atari_dqn.experiments.grid import SweepFile, expand
from atari_dqn.experiments.slurm import job_parameters
from atari_dqn.runs.status import run_info


@pytest.fixture
def commands(monkeypatch, tmp_path):
    scripts = {
        "sbatch": 'cp "$1" job.sh; env > job.env; echo Submitted batch job 7',
        "squeue": 'echo "$@" > squeue.arguments',
        "srun": "",
        "nvidia-smi": "echo GPU-a; echo GPU-b",
    }
    Path("bin").mkdir()
    for name, script in scripts.items():
        Path("bin", name).write_text(f"#!/bin/sh\n{script}\n")
        Path("bin", name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}/bin:{os.environ['PATH']}")
    Path("grid.toml").write_text('games = "CartPole-v1"\n[slurm]\ncpus_per_task = 3\n')


@pytest.mark.parametrize(
    "time, minutes",
    [
        ("1-00:00:00", 1440),
        ("2-0", 2880),
        ("30:00", 30),
        ("1-2:30", 1590),
        ("1:30:01", 91),
        (45, 45),
        ("8h", 480),
    ],
)
def test_times_as_sbatch_takes_them(time, minutes):
    assert job_parameters({"time": time})["time"] == minutes


def test_a_sweep_from_inside_an_allocation(commands, cli, monkeypatch):
    for name in ("SLURM_JOB_ID", "SLURM_MEM_PER_CPU", "SLURM_CONF"):
        monkeypatch.setenv(name, "1")
    cli("sweep", "grid.toml", "--slurm", "--no-wait")
    srun = next(line for line in Path("job.sh").read_text().splitlines() if line.startswith("srun"))
    assert "--cpus-per-task=3" in srun and " -P " in srun
    assert [line for line in Path("job.env").read_text().split() if line.startswith("SLURM")] == [
        "SLURM_CONF=1"
    ]
    assert "--all" in Path("squeue.arguments").read_text().split()  # or hidden partitions would look empty


@pytest.mark.parametrize("out, table", [("a\ntouch b", ""), ("runs-%j", ""), ("runs", 'comment = "a\\nb"')])
def test_text_that_slurm_would_read_is_refused(out, table, commands, cli):
    Path("grid.toml").write_text(f'games = "CartPole-v1"\n[slurm]\n{table}')
    assert cli("sweep", "grid.toml", "--slurm", "--out", out)[0] == 2
    assert not Path("job.sh").exists() and not Path(out).exists()


def test_local_runs_are_spread_over_the_gpus(commands, monkeypatch, tmp_path):
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    Path("python").write_text("#!/bin/sh\necho $CUDA_VISIBLE_DEVICES; exec sleep 60\n")
    Path("python").chmod(0o755)
    monkeypatch.setattr(local.sys, "executable", "./python")
    runner, cells = (
        local.LocalRunner(tmp_path, 3),
        expand(SweepFile(games="CartPole-v1", seeds=[0, 1, 2]), tmp_path),
    )
    runner.submit(cells)
    runner.active()
    wait_for(lambda: all(runner.log_file(cell).read_text() for cell in cells))
    runner.leave()
    assert [runner.log_file(cell).read_text().strip() for cell in cells] == ["GPU-a", "GPU-b", "GPU-a"]


@pytest.mark.slow
def test_a_sweep_saves_on_a_hang_up_and_imports_nothing_from_beside_it():
    Path("random.py").write_text("open('imported', 'w')")
    Path("grid.toml").write_text(tomli_w.dumps({"games": "CartPole-v1", "settings": TINY | {"steps": "1M"}}))
    process, run = launch("sweep", "grid.toml"), Path("saved_models/grid/CartPole-v1-default-0")
    wait_for(lambda: logged_step(run) > 0)
    os.killpg(process.pid, signal.SIGHUP)
    process.join()
    assert (process.exitcode, run_info(run)["status"]) == (129, "paused")
    assert run_info(run)["step"] > 0 and not Path("imported").exists()
