import numpy as np
import pytest
from scipy.spatial import KDTree
from scipy.stats import entropy

from sgn_tf._util.errors import SgnError
from sgn_tf.estimates.opinions import Opinions
from sgn_tf.kinds.arrays.encoder import ArrayEncoder
from sgn_tf.kinds.arrays.inputs import Arrays
from sgn_tf.methods import SGN, EpochContext, safeguards
from sgn_tf.runs.settings import Schedule, Task
from sgn_tf.training.spacing import neighbour_spacing
from tests import oracles
from tests.methods.eager import FakeContext, assert_agrees, evaluate, random_outputs


def test_a_trusted_label_gets_plain_regression_and_a_rare_class_more_weight():
    method, rng = SGN(alpha=0.9, trust_interval=1, class_balance=0.5), np.random.default_rng(0)
    outputs, teacher = (random_outputs(method, rng, 4, 3) for _ in range(2))
    classes, doubt, weights = [0, 0, 2, 2], np.array([[0], [1], [0], [1]]), np.array([1, 1, 3])
    state = {"rows": {"doubt": doubt}, "shared": {"weights": weights}}
    ctx = FakeContext(4, epoch=5, answer=lambda *_: teacher, **state)

    def oracle(row, mean, factor):
        label = oracles.smoothed(np.eye(3)[classes[row]], 0.001)
        alpha, factor = (0.9, factor) if doubt[row] else (1, 0 * factor)
        return label @ weights * oracles.sgn(label, mean, factor, teacher["mean"][row], alpha, 5)

    assert_agrees(evaluate(method, outputs, np.eye(3)[classes], ctx), oracle, **outputs)


def test_the_first_shift_moves_a_target_and_the_teacher_moves_it_as_far_as_it_is_doubted():
    method, rng = SGN(alpha=0.9, first_shift=True), np.random.default_rng(0)
    outputs, teacher = (random_outputs(method, rng, 4, 3) for _ in range(2))
    labels, (predicted, beliefs) = np.array([0, 0, 2, 1]), rng.dirichlet(np.ones(3), (2, 4))
    rows = method.refresh(EpochContext(0, 0, labels, None, None, (predicted, beliefs))).rows
    rows = {name: np.float32(values) for name, values in rows.items()}
    ctx = FakeContext(4, epoch=5, answer=lambda *_: teacher, rows=rows)

    def oracle(row, mean, factor):
        def target(probabilities):
            return oracles.ilr(oracles.smoothed(probabilities, 0.001))

        open_share = entropy(predicted, axis=1).mean() / entropy(predicted.mean(axis=0))
        believed = beliefs[row] @ [*map(target, np.eye(3))]
        first = open_share * target(predicted[row]) + (1 - open_share) * believed
        doubt = 1 - beliefs[row, labels[row]]
        shift = doubt * (1 - 0.9**5) * (first - teacher["mean"][row])
        return oracles.gaussian_nll(first, mean + shift, doubt * factor)

    assert_agrees(evaluate(method, outputs, np.eye(3)[labels], ctx), oracle, **outputs)


def test_the_first_shift_replaces_trust_and_balance_only_where_there_are_learners():
    def chosen(teachable, **settings):
        task = Task(rows=100, num_classes=2, input_shape=(4,), teachable=teachable)
        found = SGN(**settings).scheduled(
            Schedule(epochs=10, steps_per_epoch=5, batch_size=20, task=task)
        )
        return found.first_shift, found.trust_interval, found.class_balance

    assert chosen(True) == (True, 0, 0)
    assert chosen(False) == chosen(True, first_shift=False) == (False, 2, 0.5)
    assert not chosen(True, trust_interval=0)[0] and not chosen(True, label_correction=False)[0]
    with pytest.raises(SgnError, match="needs the learners"):
        chosen(False, first_shift=True)


@pytest.mark.parametrize(("rows", "inputs", "noise"), [(100, 4, 0), (100, 20, 1), (5000, 20, 0.1)])
def test_input_noise_needs_many_inputs_and_fades_with_rows(rows, inputs, noise):
    task = Task(rows=rows, num_classes=2, input_shape=(inputs,), spacing=1.0)
    assert safeguards.default_input_noise(task) == pytest.approx(noise)


def test_only_the_student_sees_input_noise_and_it_follows_each_inputs_scale():
    method, rng, rows = SGN(alpha=0.9, input_noise=0.5), np.random.default_rng(0), 77
    outputs, inputs = random_outputs(method, rng, rows, 2), np.ones((rows, 200, 2))
    ctx = FakeContext(rows, answer=lambda *_: outputs)
    ctx.input_deviation = np.array([1, 10], "float32")
    noise = evaluate(method, outputs, np.eye(2)[[0] * rows], ctx, [inputs]).batch.inputs - inputs
    assert (ctx.asked[0].inputs == inputs).all()
    np.testing.assert_allclose(np.std(noise, axis=(0, 1)), [0.5, 5], rtol=0.05)
    assert np.abs(np.corrcoef(noise[:, :, 0]) - np.eye(rows)).max() < 0.35


def test_class_weights_raise_only_small_classes_and_are_bounded():
    labels = np.repeat([0, 1, 2, 3], [349, 25, 25, 1])
    np.testing.assert_allclose(safeguards.class_weights(labels, 4, 0.5), [1, 2, 2, 5])


def test_clean_looking_validation_rows_restore_all_but_the_most_disputed_labels():
    def opinions(leads):
        return Opinions.of([np.stack([0 * leads, leads], axis=1)], np.zeros(len(leads), int))

    leads = np.linspace(-7, 3, 100)
    training, clean = opinions(leads), opinions(-np.ones(196))
    assert (safeguards.trusted_rows(training, None) == (leads < 0)).all()
    assert np.flatnonzero(~safeguards.trusted_rows(training, clean)).tolist() == [96, 97, 98, 99]


def test_spacing_is_the_median_distance_to_a_neighbour():
    values = np.random.default_rng(0).normal(size=(150, 4)) * [1, 10, 100, 1000]
    standard = (values - values.mean(axis=0)) / values.std(axis=0)
    distances = KDTree(standard).query(standard, k=2)[0][:, 1]
    spacing = neighbour_spacing(Arrays(values), ArrayEncoder.fit(Arrays(values)))
    assert spacing == pytest.approx(np.median(distances) / 2, abs=0.006)
