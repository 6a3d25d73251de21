"""The equations that no other test isolates, and the page that lists them all."""

import ast
import re
from pathlib import Path

import numpy as np
import pytest

from sgn_tf import methods
from sgn_tf.ops.gaussian import closed_form_nll
from sgn_tf.ops.simplex import smooth
from tests import oracles
from tests.methods.eager import FakeContext, assert_agrees, assert_close, evaluate

DOCS = Path(__file__).parents[2] / "docs"
HALF_LOG_2PI = np.log(2 * np.pi) / 2


def draws(*shape):
    return np.random.default_rng(0).normal(size=shape)


def sgn_losses(labels, mean, factor, teacher, alpha, epoch):
    ctx = FakeContext(len(labels), epoch=epoch, answer=lambda *_: {"mean": teacher})
    targets, outputs = np.eye(mean.shape[1] + 1)[labels], {"mean": mean, "factor": factor}
    return evaluate(methods.SGN(alpha=alpha), outputs, targets, ctx).losses


def targets_of(labels, classes):
    return np.array([oracles.ilr(oracles.smoothed(y, 0.001)) for y in np.eye(classes)[labels]])


def test_smoothing_mixes_in_the_uniform():
    assert_close(smooth(np.eye(4)[:1], 0.2), [[0.85, 0.05, 0.05, 0.05]], 1e-12)


def test_variance_divides_the_squared_error():
    labels, (mean, factor, teacher) = [0, 1, 1], draws(3, 3, 1)
    variance = (1 + factor**2) ** 2
    expected = (targets_of(labels, 2) - mean) ** 2 / (2 * variance) + np.log(variance) / 2
    assert_close(sgn_losses(labels, mean, factor, teacher, 0.9, 0) - HALF_LOG_2PI, expected[:, 0])


def test_a_shift_changes_the_label():
    labels, (mean, factor, teacher) = [0, 3, 1], draws(3, 3, 4)
    target = targets_of(labels, 5)
    corrected = target - 0.75 * (target - teacher)
    expected = [*map(oracles.scipy_gaussian_nll, corrected, mean, factor)]
    assert_close(sgn_losses(labels, mean, factor, teacher, 0.5, 2), expected)


def test_the_full_shift_leaves_only_the_teacher():
    mean, factor, teacher = draws(3, 3, 4)
    expected = [*map(oracles.scipy_gaussian_nll, teacher, mean, factor)]
    for labels in ([0, 3, 1], [2, 2, 4]):
        assert_close(sgn_losses(labels, mean, factor, teacher, 0.5, 100), expected)


def test_the_inverse_and_the_determinant():
    residual, factor = np.float32(draws(2, 1, 5))
    scale = np.eye(5) + factor.T @ factor
    at_mean, away = (np.array(closed_form_nll(d, 0 * d, factor)) for d in (0 * residual, residual))
    assert_close(np.exp(at_mean - 5 * HALF_LOG_2PI), np.linalg.det(scale))
    assert_close(2 * (away - at_mean), np.sum((residual @ np.linalg.inv(scale)) ** 2))


@pytest.mark.parametrize("alpha", [0.6, -0.7])
def test_bc_and_ls_add_the_loss_of_every_class(alpha):
    logits, labels = draws(2, 4), np.eye(4)[[2, 0]]
    cases = [(methods.BC, 1 / (1 - alpha), -alpha), (methods.LS, 1 - alpha, alpha / (1 - alpha))]
    for kind, factor, share in cases:

        def oracle(row, logits, factor=factor, share=share):
            of_all = sum(oracles.ce(label, logits) for label in np.eye(4))
            return factor * (oracles.ce(labels[row], logits) + share / 4 * of_all)

        result = evaluate(kind(alpha=alpha), {"logits": logits}, labels)
        assert_agrees(result, oracle, logits=logits)


def source_of(path, dotted):
    text = (DOCS / path).read_text("utf-8")
    node = ast.parse(text)
    for name in dotted.split("."):
        node = next((part for part in node.body if getattr(part, "name", "") == name), None)
        assert node, f"{path} has no {dotted}"
    return ast.get_source_segment(text, node)


def test_the_page_has_every_equation_with_code_that_cites_it_and_a_test():
    page = (DOCS / "equations.md").read_text("utf-8")
    rows = re.findall(r"^\| (\d+) \|.*\|(.*)\|(.*)\|$", page, re.MULTILINE)
    assert [int(row[0]) for row in rows] == [*range(1, 14), *range(1, 11)]
    for number, *cells in rows:
        code, tests = (re.findall(r"\[`([\w.]+)`\]\((.*?)\)", cell) for cell in cells)
        assert code and tests, number
        for name, path in code:
            assert re.search(rf"Eq\. {number}\b", source_of(path, name)), (name, number)
        for name, path in tests:
            assert source_of(path, name).startswith("def test_")
