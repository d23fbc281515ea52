"""What must happen before the slow imports."""

import gc
import os
import platform
import signal
import sys
from importlib import import_module

ONEDNN, VISIBLE_GPUS = "TF_ENABLE_ONEDNN_OPTS", "CUDA_VISIBLE_DEVICES"
# Keras imports these if it can, for plots and sound. A command saves a second without them.
UNUSED_BY_US = ("matplotlib", "scipy.signal", "IPython")


def prepare_for_tensorflow() -> None:
    """It reads these variables once, as it loads."""
    if "tensorflow" in sys.modules:
        return
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "2")
    os.environ.setdefault("KERAS_BACKEND", "tensorflow")
    if platform.machine() == "x86_64":
        # TensorFlow leaves oneDNN off on older CPUs, where its convolutions are still much faster.
        os.environ.setdefault(ONEDNN, "1")


def load_tensorflow(device: str) -> None:
    """CUDA reads this variable once, as TensorFlow looks for GPUs. Afterwards it has opened them all."""
    before, collecting = os.environ.get(VISIBLE_GPUS), gc.isenabled()
    gc.disable()  # the import makes millions of objects that stay, and looking through them takes a second
    if device == "cpu":
        os.environ[VISIBLE_GPUS] = ""
    hidden = [name for name in UNUSED_BY_US if is_command() and name not in sys.modules]
    sys.modules.update(dict.fromkeys(hidden))  # type: ignore[arg-type]
    try:
        # The import leaves tracebacks that are never collected. A generator cuts their link to our
        # callers, whose emulators would otherwise outlive the exit, of which ale-py complains.
        list(import_module(name) for name in ["atari_dqn.agents"])  # noqa: C400
    finally:
        for name in hidden:
            del sys.modules[name]
        if is_command():
            gc.freeze()  # or they would be looked through later, and again at the exit
        if collecting:
            gc.enable()
        os.environ.pop(VISIBLE_GPUS, None)
        os.environ.update({} if before is None else {VISIBLE_GPUS: before})


def is_command() -> bool:
    return sys.argv[0].endswith("/atari-dqn") or (sys.argv[0] == "-m" and "atari_dqn" in sys.orig_argv[:4])


if is_command() and signal.getsignal(signal.SIGINT) is signal.default_int_handler:
    # Until `main` takes over, Ctrl-C just ends the command. Inside an import it would print a traceback.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
