"""The `export` job: a policy as one file, for Keras or for runtimes without TensorFlow."""

from __future__ import annotations

import io
from contextlib import redirect_stdout
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

from atari_dqn.evaluation.saved import SavedPolicy
from atari_dqn.plumbing.errors import InputError
from atari_dqn.plumbing.state import write_bytes
from atari_dqn.plumbing.stderr import silenced
from atari_dqn.runs.policy_file import with_description

if TYPE_CHECKING:
    from atari_dqn.agents.networks import NetworkFactory
    from atari_dqn.agents.policy import Policy


def export(
    path: str | Path,
    out: str | Path,
    *,
    which: str | int | None = None,
    env: str | None = None,
    network: NetworkFactory | None = None,
) -> Path:
    """Writes the policy at `path` to `out`, whose ending says how: .keras, .onnx or .tflite."""
    out, saved = Path(out).expanduser(), SavedPolicy.find(path, which, env)
    kind = out.suffix.lower()
    if kind != ".keras" and kind not in CONVERTERS:
        raise InputError(f"--out must end in .keras, .onnx or .tflite, unlike {out}.")
    if kind == ".keras" and out.suffix != kind:
        raise InputError(f"Keras opens a file only if it ends in .keras in lower case, unlike {out}.")
    if out.exists() or not out.parent.is_dir():
        raise InputError(f"Cannot write {out}. Name a new file in a folder that exists.")
    if kind == ".onnx" and not find_spec("tf2onnx"):
        raise InputError("ONNX needs the extra `export`. Install it; in a clone: scripts/setup export")
    policy = saved.load(network)
    if kind == ".keras":
        write_bytes(
            out, with_description(saved.file.read_bytes(), saved.config, saved.identity, saved.origin)
        )
    else:
        with silenced(), redirect_stdout(io.StringIO()):  # the converters print every pass
            content = CONVERTERS[kind](_function(policy))
        write_bytes(out, content)
    return out


def _function(policy: Policy) -> Any:
    """A batch of `observations` in, and `outputs` out: Q-values with the action mask applied, or actions."""
    import tensorflow as tf

    from atari_dqn.agents.networks import as_layers

    # Earlier releases saved layers in bfloat16, which neither runtime has.
    for layer in policy.network.layers:
        layer.dtype_policy = layer.variable_dtype
    spaces = policy.spaces
    network = as_layers(policy.source, policy.network)
    observations = tf.TensorSpec((None, *spaces.observation_shape), spaces.observation_dtype, "observations")
    return tf.function(
        lambda observations: {"outputs": network(network.pack(observations))},
        input_signature=[observations],
    )


def _to_onnx(function: Any) -> bytes:
    import tf2onnx

    model, _ = tf2onnx.convert.from_function(function, function.input_signature)
    return model.SerializeToString()


def _to_tflite(function: Any) -> bytes:
    import tensorflow as tf

    return tf.lite.TFLiteConverter.from_concrete_functions([function.get_concrete_function()]).convert()


CONVERTERS = {".onnx": _to_onnx, ".tflite": _to_tflite}
