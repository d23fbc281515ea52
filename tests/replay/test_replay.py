import numpy as np
import pytest
from helpers import plain
from scipy.stats import chisquare, gmean

from atari_dqn import InputError, ReplayBuffer, load_state, save_state
from atari_dqn.replay.chains import chain_starts
from atari_dqn.replay.sum_tree import SumTree
from atari_dqn.spaces import STACK_SHAPE, Spaces
from atari_dqn.transitions import Steps

VECTORS, FRAMES = Spaces((1,), ("a", "b")), Spaces(STACK_SHAPE, ("a", "b"))


def add(replay, before, reward, after, terminated=False, truncated=False, life_lost=False):
    values = [before], 0, reward, [after], terminated, truncated, life_lost
    replay.add(Steps(*(np.array([value]) for value in values)))


def transition(replay, row, step=0):
    batch = replay.gather(np.array([row]), np.ones(1), step)
    return (
        batch.observations.item(),
        batch.returns.item(),
        batch.discounts.item(),
        batch.next_observations.item(),
    )


def naive_discount(step, config):
    penalized = step["life_lost"] and config.life_loss_terminal
    return 0 if step["terminated"] else config.gamma * (config.life_loss_discount[0][1] if penalized else 1)


def is_terminal(step, config):
    return not naive_discount(step, config)


def naive_window(history, config, row):
    """From a plain list of whole steps."""
    steps = []
    for step in history[row :: config.envs][: config.n_step]:
        steps.append(step)
        if is_terminal(step, config) or step["truncated"] or step.get("cut"):
            break
    return steps


def naive(history, config, row):
    typical = gmean([abs(step["rewards"]) for step in history])
    total, discount = 0, 1
    for step in naive_window(history, config, row):
        reward = step["rewards"]
        if config.clip_rewards:
            reward = np.sign(reward) * abs(reward / typical) ** config.reward_power
        total, discount = total + discount * reward, discount * naive_discount(step, config)
    return total, discount, step["next_observations"]


@pytest.mark.parametrize("seed", range(20))
def test_every_transition_equals_a_naive_reference_through_wraps_cuts_and_restores(seed):
    rng, spaces = np.random.default_rng(seed), FRAMES if seed % 2 else VECTORS
    envs, n_step = int(rng.choice([1, 3, 8])), int(rng.integers(1, 6))
    switches = {name: bool(rng.integers(2)) for name in ("clip_rewards", "life_loss_terminal", "prioritized")}
    switches |= {name: rng.choice([0, 0.5]) for name in ("reward_power", "life_loss_discount")}
    size = (n_step + 1) * envs + int(rng.integers(20))
    config = plain(envs=envs, n_step=n_step, replay_size=size, gamma=0.9, window_steps=n_step, **switches)

    def following(previous=None):
        if not spaces.frames:
            return rng.random(1, np.float32)
        frame = np.tile(rng.integers(256, size=(1, 84, 1), dtype=np.uint8), (84, 1, 1))
        return np.repeat(frame, 4, axis=2) if previous is None else np.dstack([previous[..., 1:], frame])

    replay, history, seen = ReplayBuffer(config, spaces), [], [following() for _ in range(envs)]
    batch = None
    for tick in range(70):
        flags = rng.random((3, envs)) < 0.12
        reached = np.stack([following(each) for each in seen])
        steps = Steps(np.stack(seen), rng.integers(2, size=envs), rng.normal(size=envs), reached, *flags)
        replay.add(steps)
        history += [{name: column[env] for name, column in steps._asdict().items()} for env in range(envs)]
        seen = [following() if flags[0, env] or flags[1, env] else reached[env] for env in range(envs)]
        if tick % 11 == 10:
            save_state("replay.npz", replay.save())
            replay = ReplayBuffer(config, spaces)
            replay.restore(load_state("replay.npz"))
            replay.cut([0])
            history[-envs]["cut"], seen[0] = True, following()
        assert len(replay) == min(size, len(history))
        if batch:  # drawn a tick ago, as the loop does
            np.testing.assert_equal(replay.gather(batch.rows, batch.weights), batch)
            replay.update_priorities(batch.rows, rng.normal(size=8))
        if tick + 1 < n_step:
            continue
        batch = replay.sample(8)
        for index, row in enumerate(batch.rows):
            assert len(history) - size <= row < len(history) - (n_step - 1) * envs
            total, discount, last = naive(history, config, row)
            assert (batch.returns[index], batch.discounts[index]) == pytest.approx(
                (total, discount), abs=1e-5
            )
            assert batch.actions[index] == history[row]["actions"]
            assert np.array_equal(batch.observations[index], history[row]["observations"])
            assert np.array_equal(batch.next_observations[index], last)
            window, steps = batch.window, naive_window(history, config, row)
            assert window.valid[index].tolist() == [1] * len(steps) + [0] * (n_step - len(steps))
            assert window.actions[index, : len(steps)].tolist() == [step["actions"] for step in steps]
            before = np.cumprod([1, *window.discounts[index, :-1]])
            assert window.rewards[index] @ before == pytest.approx(total, abs=1e-5)
            assert window.discounts[index, : len(steps)].prod() == pytest.approx(discount)
            for seen_then, step in zip(window.observations[1:], steps + steps[-1:] * n_step, strict=False):
                assert np.array_equal(seen_then[index], step["next_observations"])


@pytest.mark.parametrize("seed", range(8))
def test_a_chain_holds_the_transitions_that_follow_each_other_in_one_episode(seed):
    rng, envs, n_step, chain = np.random.default_rng(seed), 1 + seed % 3, 1 + seed % 4, 3
    lives = {"life_loss_terminal": True, "life_loss_discount": 0.5 * (seed % 2), "prioritized": seed > 3}
    config = plain(envs=envs, n_step=n_step, chain=chain, replay_size=16 * envs, gamma=0.9, **lives)
    replay, history, seen = ReplayBuffer(config, VECTORS), [], rng.random((envs, 1), np.float32)
    fillers = 0
    for tick in range(80):
        flags, (reached, fresh) = rng.random((3, envs)) < 0.1, rng.random((2, envs, 1), np.float32)
        steps = Steps(seen, rng.integers(2, size=envs), rng.normal(size=envs), reached, *flags)
        replay.add(steps)
        history += [{name: column[env] for name, column in steps._asdict().items()} for env in range(envs)]
        seen = np.where((flags[0] | flags[1])[:, None], fresh, reached)
        if tick + 1 < chain * n_step:
            continue
        batch = replay.sample_chains(4 * chain, 0)
        np.testing.assert_equal(replay.gather_chains(batch.rows, batch.weights, 0), batch)
        replay.update_priorities(batch.rows, rng.normal(size=4 * chain))
        reached = np.hstack([batch.observations.reshape(4, chain)[:, 1:], batch.chain_ends]).ravel()
        for first in range(0, 4 * chain, chain):
            row = batch.rows[first]
            assert row < len(history) - (chain * n_step - 1) * envs
            for index in range(first, first + chain):
                total, discount, last = naive(history, config, row)
                share = 1 if batch.discounts[first + chain - 1] else 1 + index - first
                assert (batch.rows[index], batch.weights[index]) == (row, share * batch.weights[first])
                assert (batch.returns[index], batch.discounts[index]) == pytest.approx(
                    (total, discount), abs=1e-5
                )
                assert (batch.observations[index], reached[index]) == (history[row]["observations"], last)
                assert batch.actions[index] == history[row]["actions"]
                taken = naive_window(history, config, row)
                if taken[-1]["terminated"] or taken[-1]["truncated"]:
                    assert not batch.weights[index + 1 : first + chain].any()
                    fillers += first + chain - index - 1
                    break
                row += len(taken) * envs
    assert fillers


@pytest.mark.parametrize("ending", ["terminated", "life_lost"])
def test_a_chain_leads_up_to_the_drawn_step_and_a_death_weighs_as_much_as_any_step(ending):
    config = plain(chain=3, n_step=2, life_loss_terminal=True)
    replay = ReplayBuffer(config, VECTORS)
    for step in range(30):
        add(replay, step, 0, step + 1, **{ending: step == 15})
    starts = chain_starts(replay._store, config, np.arange(20))
    assert starts.tolist() == [0, 1, 0, 1, *range(12), 16, 17, 16, 17]
    batch = replay.gather_chains(starts.repeat(3), np.ones(60, np.float32), 0)
    assert np.bincount(batch.rows, batch.weights)[6:16].tolist() == [3] * 10


@pytest.mark.parametrize("size", [7, 100])
def test_a_buffer_of_another_size_takes_the_newest_steps_with_their_priorities(size):
    def fill(replay, steps):
        for step in steps:
            before, after = (np.full((1, *STACK_SHAPE), step + lag, np.uint8) for lag in (0, 1))
            replay.add(Steps(before, np.zeros(1), np.array([step]), after, *np.zeros((3, 1), bool)))

    first, second = (ReplayBuffer(plain(replay_size=each, prioritized=True), FRAMES) for each in (20, size))
    fill(first, range(50))
    first.update_priorities(np.array([47]), np.array([1e4]))
    second.restore(first.save())
    assert len(second) == min(size, 20) and np.median(second.sample(99).rows) == 47
    fill(second, range(50, 200))
    batch = second.sample(3000)
    assert set(batch.rows) == set(range(200 - size, 200))
    assert (batch.observations[:, 0, 0] == batch.returns[:, None] + np.arange(-3, 1)).all()


def test_a_time_limit_bootstraps_from_the_episodes_last_observation():
    replay = ReplayBuffer(plain(n_step=3, gamma=0.5), VECTORS)
    add(replay, 0, 1, 1)
    add(replay, 1, 4, 2, truncated=True)
    add(replay, 50, 100, 51)
    add(replay, 51, 100, 52)
    assert [transition(replay, 0), transition(replay, 1)] == [(0, 3, 0.25, 2), (1, 4, 0.5, 2)]


@pytest.mark.parametrize("now, through_it", [(0, (6, 0)), (50, (6.5, 0.0625)), (900, (7, 0.125))])
def test_a_lost_life_ends_or_discounts_the_return_but_does_not_end_the_episode(now, through_it):
    lives = {"life_loss_terminal": True, "life_loss_discount": "0:0,100:1"}
    replay = ReplayBuffer(plain(n_step=3, gamma=0.5, warmup_steps=0, **lives), VECTORS)
    for step in range(5):
        add(replay, step, 4, step + 1, life_lost=step == 1)
    assert [transition(replay, 0, now)[1:3], transition(replay, 2)] == [through_it, (2, 7, 0.125, 5)]


def test_an_episode_of_t_steps_gives_t_transitions():
    replay = ReplayBuffer(plain(), VECTORS)
    with pytest.raises(InputError, match="no whole transition"):
        replay.sample(1)
    for step in (0, 1, 2, 10):
        add(replay, step, 0, step + 1, terminated=step == 2)
    assert set(replay.sample(200).observations.ravel()) == {0, 1, 2, 10}


def test_draws_follow_priorities_and_weights_undo_them():
    config = plain(prioritized=True, priority_exponent=0.5, importance_exponent="0:0,100:1", warmup_steps=0)
    replay, errors = ReplayBuffer(config, VECTORS), np.arange(1.0, 40.0)
    for step in range(39):
        add(replay, step, 0, step + 1)
    replay.update_priorities(np.arange(39), -errors)
    add(replay, 39, 0, 40)  # enters at the highest priority
    priorities = np.sqrt([*errors, 39])
    batch = replay.sample(100_000, step=100)
    assert chisquare(np.bincount(batch.rows), 100_000 * priorities / priorities.sum()).pvalue > 0.01
    assert np.ptp(batch.weights * priorities[batch.rows]) < 0.01
    assert np.ptp(replay.sample(50, step=0).weights) == 0


def test_the_tree_does_not_drift_and_never_draws_an_empty_slot():
    tree, rng = SumTree(5_000), np.random.default_rng(0)
    for _ in range(1_000):
        tree.set(
            rng.integers(5_000, size=1_000), 10.0 ** rng.uniform(-8, 8, 1_000) * rng.integers(2, size=1_000)
        )
    assert tree.total == pytest.approx(tree.leaves.sum(), rel=1e-13)
    masses = np.concatenate([rng.random(10_000) * tree.total, [0, tree.total], tree.leaves.cumsum()])
    assert tree.leaves[tree.find(masses)].all()


def test_memory_is_flat_once_full():
    replay, sizes = ReplayBuffer(plain(replay_size=40), FRAMES), []
    stack = np.zeros((1, *STACK_SHAPE), np.uint8)
    for _ in range(500):
        replay.add(Steps(stack, np.zeros(1), np.zeros(1), stack, *np.zeros((3, 1), bool)))
        sizes.append(replay.nbytes)
    assert max(sizes[400:]) == max(sizes[100:200])
