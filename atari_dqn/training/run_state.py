"""All that a run remembers, on its way to its folder and back."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from atari_dqn.agents.files import keras_file
from atari_dqn.agents.network import Network
from atari_dqn.config.config import applicable, differences, steerable_settings, stored_config
from atari_dqn.plumbing.errors import InputError
from atari_dqn.plumbing.state import State, write_bytes
from atari_dqn.runs.changes import changes_between, describe_change
from atari_dqn.runs.checkpoints import Checkpoint, Checkpoints
from atari_dqn.runs.folder import Run
from atari_dqn.runs.logs import Logs
from atari_dqn.runs.migration import current_state
from atari_dqn.runs.policy_file import Origin, with_description
from atari_dqn.runs.status import Work, final_score, is_trained, work_left
from atari_dqn.training.evaluator import Evaluator
from atari_dqn.training.loop import Loop
from atari_dqn.training.marks import changed_parts
from atari_dqn.training.observers import checked_metadata
from atari_dqn.training.pace import Pace
from atari_dqn.training.recorder import Recorder
from atari_dqn.training.stopping import Interrupted, StopRequests
from atari_dqn.training.structure import structure_mark

log = logging.getLogger("atari_dqn")


class RunState:
    def __init__(
        self,
        run: Run,
        loop: Loop,
        recorder: Recorder,
        evaluator: Evaluator,
        logs: Logs,
        pace: Pace,
        machine: dict[str, Any],
        say: Callable[[str], None],
    ) -> None:
        self._run, self._config, self._folder, self._identity = run, run.config, run.folder, run.identity
        self._loop, self._recorder, self._evaluator = loop, recorder, evaluator
        self._logs, self._say = logs, say
        self._watchers: dict[str, Any] = {
            "recorder": recorder,
            "evaluator": evaluator,
            "logs": logs,
            "pace": pace,
        }
        self._clock = pace.clock
        self._checkpoints = Checkpoints(run.folder.path)
        self._circumstances: State = {"machine": machine, "marks": run.identity.marks}
        if "network" in run.identity.custom_parts:
            self._circumstances["structure"] = structure_mark(loop.agent.policy.network)
        self._exact, self._begun = "irreproducible" not in run.identity.traits, not run.new
        # A launch that trains nothing leaves the loop unrestored, and saves these again as it found them.
        self._found: tuple[State, State | None, dict[str, Any]] | None = None
        self._saved_config = run.config
        self.metadata: dict[str, Any] = {}
        self.dropping_replay = False

    @property
    def trained(self) -> bool:
        return is_trained(self._config, self._standing())

    def end_budget(self) -> None:
        """From here on it is a run of so many steps, which its config.toml repeats."""
        self._config = self._config.replace(steps=self._loop.step)

    def work_left(self) -> Work:
        return work_left(self._folder, self._config, self._summary())

    def _standing(self) -> dict[str, Any]:
        return {
            "step": self._loop.step,
            "evaluation_score": self._evaluator.last_score,
            "training_score": self._recorder.training_score,
        }

    @property
    def _saves_replay(self) -> bool:
        return self._loop.replay is not None and self._config.replay and not self.dropping_replay

    def _summary(self) -> dict[str, Any]:
        agent, replay, size = self._loop.agent, self._loop.replay, {"replay_size": 0, "replay_bytes": 0}
        if self._saves_replay and self._found:
            size = {name: self._found[2][name] for name in size}
        elif self._saves_replay and replay is not None:
            size = {"replay_size": len(replay), "replay_bytes": replay.nbytes}
        return self._standing() | {
            "updates": agent.updates,
            "episodes": self._recorder.episodes,
            "seconds": self._recorder.seconds,
            "cpu_seconds": self._recorder.cpu_seconds,
            "cpu": " ".join(
                filter(None, map(self._circumstances["machine"].get, ("cpu", "cpu kind", "gpu")))
            ),
            **size,
            "weights_sha256": agent.weights_sha256(),
            "best_score": self._evaluator.best_score,
            "competed": self._evaluator.competed,
            "evaluation_due": self._evaluator.due or bool(self._evaluator.pending),
            "exact": self._exact,
            "metadata": checked_metadata(self.metadata),
        }

    def write_checkpoint(self) -> None:
        loop, replay = self._loop, None
        state = {name: part.save() for name, part in self._watchers.items()} | self._circumstances
        state |= {
            "agent": loop.agent.save(),
            "loop": self._found[0] if self._found else loop.save(),
            "settings": applicable(self._config, self._identity.traits),
            "changes": self._identity.changes,
        }
        if self._saves_replay and loop.replay is not None:
            replay = self._found[1] if self._found else loop.replay.save()
        if self._begun:  # until then, a model.keras in the folder could be taken for ours
            self._write_policy_and_logs()
        if self._config != self._saved_config:
            self._write_config()
        self._checkpoints.save(self._summary(), state, replay, self.dropping_replay)

    def policy_file(self, network: Network | None = None, step: int | None = None) -> Callable[[], bytes]:
        """The policy of this moment, or an earlier one. A full disk may delay the writing."""
        loop = self._loop
        network, typical_reward = network or loop.agent.published.source, None
        if self._found:
            typical_reward = self._found[0].get("typical_reward")
        elif loop.replay is not None:
            typical_reward = loop.replay.typical_reward.save()
        weights, origin = network.weights(), Origin(loop.step if step is None else step, typical_reward)
        config = replace(self._run, config=self._config).lasting
        return lambda: with_description(keras_file(network.model, weights), config, self._identity, origin)

    def _write_policy_and_logs(self) -> None:
        write_bytes(self._folder.model_file, self.policy_file()())
        self._logs.flush()

    def _write_config(self) -> None:
        self._folder.write_config(replace(self._run, config=self._config).lasting, self._identity.traits)
        self._saved_config = self._config

    def create(self, save: Callable[[], None]) -> None:
        if self._folder.exists():
            raise InputError(f"Another process has just started a run in {self._folder.path}.")
        self._folder.write_identity(self._identity)
        save()
        self._write_config()
        self._begun = True
        self._clock.keep_in(self._folder.path)
        self._write_policy_and_logs()

    def restore(self, stop: StopRequests) -> bool:
        """Says whether this launch steers the run, by other settings than the checkpoint has."""
        config, folder = self._config, self._folder
        with self._abandoning(stop):
            checkpoint = self._checkpoints.newest(with_replay=config.replay)
            state, summary = current_state(checkpoint), checkpoint.summary
            saved = stored_config(state["settings"])
            fixed = config.model_dump(include=state["settings"].keys() - steerable_settings())
            if edits := differences(saved, fixed):
                raise InputError(f"{folder.config_file} was edited: {'; '.join(edits)}. Undo that.")
            steering = changes_between(saved, config, summary["step"])
            self._loop.agent = self._loop.agent_at(summary["step"])
            self._loop.agent.restore(state["agent"])
            if work_left(folder, config, summary) & (Work.TRAIN | Work.EVALUATE):
                replay = self._restore_loop(checkpoint, state, [change["setting"] for change in steering])
                stop.restored()
            else:
                replay = self._keep_loop(checkpoint, state)
        self._identity = replace(self._identity, changes=state["changes"] + steering)
        # First, so that from here on an older version refuses the folder instead of misreading it.
        folder.write_identity(self._identity)
        self._clock.keep_in(folder.path, summary["seconds"])
        for name, part in self._watchers.items():
            part.restore(state[name])
        if (final := final_score(folder)) and final["step"] > summary["step"]:
            folder.final_file.unlink()  # its weights are lost, and those steps may go another way now
        self._checkpoints.continue_from(checkpoint, replay)
        self._write_config()
        self.metadata = summary["metadata"]
        for change in steering:
            self._say(f"Steering the run: {describe_change(change)}.")
        return bool(steering)

    @contextmanager
    def _abandoning(self, stop: StopRequests) -> Iterator[None]:
        """A stop may end the restore, but a new length or steering still holds for the next launch."""
        try:
            with stop.abandoning():
                yield
        except Interrupted:
            self._folder.write_identity(self._identity)
            self._write_config()
            raise

    def _restore_loop(self, checkpoint: Checkpoint, state: State, steered: list[str]) -> Checkpoint | None:
        """Returns the checkpoint that gave the replay."""
        summary = checkpoint.summary
        self._say(f"Restoring step {summary['step']:,}.")
        replay = self._checkpoints.with_replay(checkpoint) if self._config.replay else None
        replay_state = replay.replay_state() if replay else None
        # A launch without the replay may have saved this step again, and changed nothing.
        same_step = replay is not None and replay.summary["step"] == summary["step"] and summary["exact"]
        same_play = self._loop.restore(state["loop"], replay_state, replay is checkpoint or same_step)
        machine = self._circumstances["machine"]
        causes = [
            f"{name} was {was} and is {machine.get(name)}"
            for name, was in state["machine"].items()
            if was != machine.get(name) and name not in steered
        ]
        if "structure" in state and state["structure"] != self._circumstances["structure"]:
            causes.append("its network had other layers")
        if causes := causes + changed_parts(state.get("marks", {}), self._identity.marks):
            log.warning("The run goes on, but is no longer bit-identical: %s.", "; ".join(causes))
        self._exact = summary["exact"] and same_play and not causes
        return replay

    def _keep_loop(self, checkpoint: Checkpoint, state: State) -> Checkpoint | None:
        replay = checkpoint if self._config.replay and checkpoint.has_replay else None
        replay_state = replay.replay_state() if replay else None
        if replay_state:  # they stay on disk
            replay_state["sealed"] = checkpoint.manifest["segments"]
        self._found = state["loop"], replay_state, checkpoint.summary
        self._circumstances = {name: state[name] for name in self._circumstances if name in state}
        self._loop.step, self._exact = checkpoint.summary["step"], checkpoint.summary["exact"]
        return replay
