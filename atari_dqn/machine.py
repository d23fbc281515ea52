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

from atari_dqn.startup import ONEDNN

CGROUP, CPUINFO = Path("/sys/fs/cgroup"), Path("/proc/cpuinfo")
PACKAGES = ("tensorflow", "keras", "numpy", "ale-py", "gymnasium")


def keep_freed_memory() -> None:
    """Every tick frees megabytes and asks for them again. By default, glibc hands them back to the
    system in between, and the page faults take a fifth of the time."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_threshold = -1, -3  # names in malloc.h
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(trim_threshold, 128 * 2**20)
        mallopt(mmap_threshold, 32 * 2**20)


def usable_cores() -> int:
    """Respects Slurm's and taskset's affinity, and a container's CPU quota."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    with suppress(OSError, ValueError):
        quota, period = (CGROUP / "cpu.max").read_text().split()
        cores = min(cores, math.ceil(int(quota) / int(period)))
    return cores


def usable_memory() -> int:
    """In bytes: the machine's memory, or the limit of the container or Slurm job."""
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    with suppress(OSError, ValueError):
        memory = min(memory, int((CGROUP / "memory.max").read_text()))
    with suppress(KeyError, ValueError):
        memory = min(memory, int(os.environ["SLURM_MEM_PER_NODE"]) * 2**20)
    return memory


def _cpu_facts() -> dict[str, str]:
    """Linux's description of the first core."""
    with suppress(OSError):
        lines = CPUINFO.read_text().partition("\n\n")[0].splitlines()
        return {name.strip(): value.strip() for name, _, value in (line.partition(":") for line in lines)}
    return {}


def cpu_name() -> str:
    return _cpu_facts().get("model name", platform.machine())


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
    from atari_dqn.opencv import cv2  # its two builds have different package names

    return {name: metadata.version(name) for name in PACKAGES} | {"opencv": cv2.__version__}
