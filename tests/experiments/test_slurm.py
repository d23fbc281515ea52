"""On a real single-node Slurm that listens on loopback only: `scripts/test -m slurm`, as root.

Needs Debian's slurmctld, slurmd and slurm-client.
"""

import json
import socket
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import tomli_w
from helpers import TINY, assert_same_run, logged_step, wait_for

from atari_dqn.runs.folder import RunFolder
from atari_dqn.runs.status import run_info

pytestmark = pytest.mark.slurm

CONFIGURATION = """
ClusterName=test
SlurmctldHost={host}(127.0.0.1)
SlurmctldPort={ports[0]}
SlurmdPort={ports[1]}
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
AuthType=auth/none
CredType=cred/none
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
SlurmUser=root
ReturnToService=2
StateSaveLocation={folder}
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
NodeName={host} NodeAddr=127.0.0.1 CPUs=2 State=UNKNOWN
PartitionName=main Nodes={host} Default=YES State=UP
"""


def slurm(*command):
    return subprocess.run(command, capture_output=True, text=True).stdout.strip()


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


@pytest.fixture
def cluster(tmp_path, monkeypatch):
    folder, host = tmp_path / "slurm", socket.gethostname().split(".")[0]
    (folder / "spool").mkdir(parents=True)
    (folder / "slurm.conf").write_text(
        CONFIGURATION.format(host=host, folder=folder, ports=[free_port(), free_port()])
    )
    monkeypatch.setenv("SLURM_CONF", str(folder / "slurm.conf"))
    daemons = [subprocess.Popen([name, "-D"]) for name in ("slurmctld", "slurmd")]
    try:
        wait_for(lambda: slurm("sinfo", "--noheader", "--format=%t") == "idle", 60)
        yield
    finally:
        slurm("scancel", "--partition=main")
        for daemon in daemons:
            daemon.terminate()
            daemon.wait()


def test_requeued_and_timed_out_jobs_end_like_the_local_sweep(cluster, cli):
    grid = {
        "games": ["pong", "breakout"],
        "seeds": [0, 1],
        "settings": TINY | {"steps": 1500, "sticky": 0.25},
    }
    grid["slurm"] = {"partition": "main", "time": "10m", "cpus_per_task": 1, "array_parallelism": 2}
    Path("grid.toml").write_text(tomli_w.dumps(grid))
    for _ in range(2):
        assert cli("sweep", "grid.toml", "--out", "cluster", "--slurm", "--no-wait")[0] == 0
    assert len(slurm("squeue", "--noheader", "--array").splitlines()) == 4
    jobs = json.loads(Path("cluster/logs/slurm-jobs.json").read_text())

    def no_delay():
        pending = slurm("squeue", "--noheader", "--array", "--states=PENDING", "--format=%i").split()
        time.sleep(2 * bool(pending))  # Slurm drops a job that starts in the very second of its requeueing
        for job in pending:
            slurm("scontrol", "update", f"jobid={job}", "StartTime=now")

    def interrupt(name, *command):
        run = Path("cluster", name)
        before = run_info(run)["step"] if RunFolder(run).exists() else 0
        wait_for(lambda: no_delay() or logged_step(run) > before, 600)
        subprocess.run([*command, jobs[name]], check=True)
        wait_for(lambda: not RunFolder(run).is_live())
        assert before < run_info(run)["step"] < 1500

    with ThreadPoolExecutor() as pool:
        requeued = pool.submit(interrupt, "breakout-default-0", "scontrol", "requeue")
        for _ in range(4):
            interrupt("pong-default-0", "scancel", "--signal=USR2")
        requeued.result()
    wait_for(lambda: no_delay() or not slurm("squeue", "--noheader"), 600)
    assert [run_info(Path("cluster", name))["status"] for name in jobs] == ["finished"] * 4

    assert cli("sweep", "grid.toml", "--out", "cluster", "--slurm")[0] == 0
    assert cli("sweep", "grid.toml", "--out", "local")[0] == 0
    for name in jobs:
        assert_same_run(Path("cluster", name), Path("local", name))
