"""What this process may really use, and what makes its arithmetic differ from another machine's."""

import ctypes
import math
import os
import platform
import subprocess
import sys
from contextlib import suppress
from importlib import metadata
from pathlib import Path

from atari_dqn.plumbing.startup import ONEDNN

CGROUP, MEMBERSHIP, CPUINFO = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup"), Path("/proc/cpuinfo")
PACKAGES = ("tensorflow", "keras", "numpy", "ale-py", "gymnasium")
CORES_VARIABLE = "ATARI_DQN_CORES"
PROCESS_BYTES = 10**9  # roughly what TensorFlow and the networks take


def keep_freed_memory() -> None:
    """Every tick frees megabytes and asks for them again. By default, glibc hands them back to the
    system in between, and the page faults take a fifth of the time."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_threshold = -1, -3  # names in malloc.h
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(trim_threshold, 128 * 2**20)
        mallopt(mmap_threshold, 32 * 2**20)


def usable_cores() -> int:
    """Respects Slurm's grant, the affinity, a container's CPU quota, and the share that a sweep gives."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    quotas = _limits("cpu", "cpu.max") + _limits("cpu", "cpu.cfs_quota_us", "cpu.cfs_period_us")
    shares = filter(None, map(_number_in, (CORES_VARIABLE, "SLURM_CPUS_PER_TASK", "SLURM_CPUS_ON_NODE")))
    return min([cores, *shares, *(math.ceil(quota / period) for quota, period in quotas)])


def _number_in(variable: str) -> int:
    """0 if it is not set. To Slurm too, 0 means no limit."""
    text = os.environ.get(variable, "")
    return int(text) if text.isdecimal() else 0


def _limits(controller: str, *files: str) -> list[list[int]]:
    """The numbers in these files of each control group that limits this process, of version 1 or 2.

    A group is bound by every group above it. In a container, only the top of that path may be there.
    """
    limits = []
    for line in MEMBERSHIP.read_text().splitlines() if MEMBERSHIP.exists() else ():
        _, controllers, path = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            group = Path(path.lstrip("/"))
            for folder in (CGROUP / (controllers and controller) / each for each in (group, *group.parents)):
                with suppress(OSError, ValueError):  # no limit is "max" or -1
                    numbers = [int(word) for file in files for word in (folder / file).read_text().split()]
                    limits += [numbers] * (numbers[0] > 0)
    return limits


def usable_memory() -> int:
    """In bytes: the machine's memory, or the limit of the container or Slurm job."""
    limits = _limits("memory", "memory.max") + _limits("memory", "memory.limit_in_bytes")
    memory = min([os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES"), *(limit for (limit,) in limits)])
    cpus = _number_in("SLURM_CPUS_PER_TASK") or _number_in("SLURM_CPUS_ON_NODE") or 1
    megabytes = _number_in("SLURM_MEM_PER_NODE") or cpus * _number_in("SLURM_MEM_PER_CPU")
    return min(memory, megabytes * 2**20 or memory)


def possible_threads(wanted: int) -> int:
    """TensorFlow's thread count cannot change once it has run an operation, as in a notebook."""
    if not (tensorflow := sys.modules.get("tensorflow")):
        return wanted
    with suppress(RuntimeError):
        tensorflow.config.threading.set_intra_op_parallelism_threads(wanted)
    return tensorflow.config.threading.get_intra_op_parallelism_threads() or usable_cores()


def _cpu_facts() -> dict[str, str]:
    """Linux's description of the first core."""
    with suppress(OSError):
        lines = CPUINFO.read_text().partition("\n\n")[0].splitlines()
        return {name.strip(): value.strip() for name, _, value in (line.partition(":") for line in lines)}
    return {}


def cpu_name() -> str:
    return _cpu_facts().get("model name", platform.machine())


def cpu_flags() -> set[str]:
    """The optional instructions that an x86 processor has."""
    return set(_cpu_facts().get("flags", "").split())


def cpu_kind() -> str:
    """Arm processors have no name, and virtual machines give one name to several generations."""
    if sys.platform == "darwin":
        return subprocess.getoutput("/usr/sbin/sysctl -n machdep.cpu.brand_string")
    facts = _cpu_facts()
    telling = ("vendor_id", "cpu family", "model", "CPU implementer", "CPU variant", "CPU part")
    return " ".join(facts[name] for name in telling if name in facts)


def arithmetic(device: str, threads: int) -> dict[str, str]:
    """A resumed run is bit-identical as long as none of this changes."""
    hardware = {"cpu": cpu_name(), "cpu kind": cpu_kind(), "device": device, "threads": str(threads)}
    return hardware | {ONEDNN: os.environ.get(ONEDNN, "unset")} | package_versions()


def package_versions() -> dict[str, str]:
    from atari_dqn.plumbing.opencv import cv2  # its two builds have different package names

    return {name: metadata.version(name) for name in PACKAGES} | {"opencv": cv2.__version__}
