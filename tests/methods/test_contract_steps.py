"""What every method promises about a training step. A new method is covered without being named."""

from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sgn_tf import methods
from sgn_tf.methods.base import METHODS
from tests.methods.eager import (
    BUILT_IN,
    FakeContext,
    evaluate,
    random_outputs,
    schedule,
    tensors,
)
from tests.methods.ordering import lost_orderings
from tests.support import Stepper, blobs

EPOCHS = 4
# Each batch as two replicas' shares: even, uneven, then a short one that leaves a replica empty.
BATCHES = [([0, 5, 7, 9], [1, 2, 4, 15]), ([3, 6, 8, 14], [10, 13, 17]), ([11, 12, 16], [])]


def three_to_one():
    inputs, labels = blobs(18, classes=4)
    return inputs, (labels == 3).astype(int)


def train(stepper, epochs=range(EPOCHS)):
    """Each step's rows and sums, with the state before and after it."""
    steps = []
    for epoch in epochs:
        stepper.start_epoch(epoch)
        for first, second in BATCHES:
            before, is_alone = stepper.state(), stepper.strategy.num_replicas_in_sync == 1
            sums = stepper.step(first + second) if is_alone else stepper.step(first, second)
            after = stepper.state()
            steps.append(
                SimpleNamespace(rows=first + second, sums=sums, before=before, after=after)
            )
    return steps


def assert_same_training(two, expected):
    for step, alone in zip(train(two), expected, strict=True):
        assert step.sums == pytest.approx(alone.sums, rel=1e-4, abs=1e-4)
        for name, value in alone.after.items():
            np.testing.assert_allclose(step.after[name], value, rtol=1e-4, atol=1e-5, err_msg=name)
    np.testing.assert_equal(two.state(replica=1), two.state(replica=0))
    assert not lost_orderings(two.graph)


@pytest.fixture(scope="module", params=BUILT_IN)
def run(request):
    """A whole short run, so that it passes every warm-up."""
    method = METHODS[request.param]()
    stepper = Stepper(method, *three_to_one(), epochs=EPOCHS)
    return SimpleNamespace(method=method, stepper=stepper, steps=train(stepper))


def test_unbalanced_binary_data_moves_every_network_and_keeps_it_finite(run):
    start, end = run.steps[0].before, run.steps[-1].after
    assert all(np.isfinite(value).all() for value in end.values())
    for number in range(run.method.num_networks):
        first = f"network{number}/dense/kernel/0"
        assert not np.allclose(end[first], start[first], atol=1e-4)


def test_only_the_batchs_rows_change(run):
    for step in run.steps:
        assert step.sums["examples"] == len(step.rows)
        for name, after in step.after.items():
            if name.startswith("shared"):
                np.testing.assert_array_equal(after, step.before[name])
            elif name.startswith("rows"):
                changed = {row for row, *_ in np.argwhere(after != step.before[name])}
                assert changed <= set(step.rows), name


def test_teachers_move_by_averaging_alone(run):
    trainer = run.stepper.trainer
    assert len(trainer.teachers) == run.method.has_teacher * run.method.num_networks
    for count, step in enumerate(run.steps, 1):
        for name in (name for name in step.after if name.startswith("teacher")):
            decay = float(trainer.method.teacher_decay(tensors(count)))
            student = step.after[name.replace("teacher", "network")]
            expected = decay * step.before[name] + (1 - decay) * student
            np.testing.assert_allclose(step.after[name], expected, atol=1e-6, err_msg=name)


def test_a_checkpoint_holds_all_that_later_steps_depend_on(run):
    run.stepper.restore(run.steps[2 * len(BATCHES) - 1].after)
    np.testing.assert_equal(train(run.stepper, range(2, EPOCHS))[-1].after, run.steps[-1].after)


def test_no_variable_can_change_before_it_is_read(run):
    assert not lost_orderings(run.stepper.graph)


def test_two_replicas_train_as_one(run, two_replicas):
    assert_same_training(
        Stepper(run.method, *three_to_one(), two_replicas, epochs=EPOCHS), run.steps
    )


@pytest.mark.parametrize(
    ("method", "options"),
    [(methods.SGN(mixup=0.8), {"batch_norm": True}), (methods.Coteaching(), {"optimizer": "adam"})],
    ids=["batch-norm-and-mixup", "adam"],
)
def test_two_replicas_also_train_as_one_with(method, options, two_replicas):
    one, two = (
        Stepper(method, *three_to_one(), strategy, epochs=EPOCHS, **options)
        for strategy in (None, two_replicas)
    )
    assert not lost_orderings(one.graph)
    assert_same_training(two, train(one))


@pytest.mark.parametrize("name", BUILT_IN)
@settings(max_examples=8)
@given(classes=st.sampled_from([2, 10]), epoch=st.sampled_from([0, 49.5]), seed=st.integers(0, 99))
def test_extreme_outputs_give_finite_losses_gradients_and_rows(name, classes, epoch, seed):
    method, rng = METHODS[name]().scheduled(schedule(50, classes)), np.random.default_rng(seed)
    labels = np.arange(16) % classes
    shapes = {
        key: value.shape[1:] for key, value in random_outputs(method, rng, 1, classes).items()
    }

    def extreme(inputs, *_):
        return {key: rng.choice([-100.0, 100.0], (len(inputs), *s)) for key, s in shapes.items()}

    state = method.init_state(labels, classes, rng)
    ctx = FakeContext(len(labels), epoch, rows=state.rows, shared=state.shared, answer=extreme)
    outputs = extreme(np.tile(labels, method.num_views))
    result = evaluate(method, outputs, np.eye(classes)[labels], ctx)
    assert result.losses.shape == labels.shape
    values = [result.losses, *result.gradients.values(), *result.step.rows.values()]
    assert all(np.isfinite(value).all() for value in [*values, method.logits(tensors(outputs))])


@pytest.mark.parametrize(("threshold", "labelled"), [(1.0, 0), (0.0, 1)], ids=["none", "all"])
def test_dividemix_survives_an_empty_partition(threshold, labelled):
    """Equal inputs with equal labels have equal losses, which no mixture can divide."""
    inputs, labels = np.ones((18, 6), "float32"), np.ones(18, int)
    steps = train(Stepper(methods.DivideMix(warmup_epochs=0, threshold=threshold), inputs, labels))
    assert {step.sums["labelled_share"] / len(step.rows) for step in steps} == {labelled}
    assert all(np.isfinite(value).all() for value in steps[-1].after.values())
