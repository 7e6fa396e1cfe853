"""What the ranker and the outlook share."""

import numpy as np
import pytest

from onsep.learning.fits import code_digest
from onsep.learning.layers import backward, forward, smooth_relu

CODE = '''"""A model."""

RATE = 0.1  # a guess


def fit(state):
    """Learn."""
    if not state["weights"]:
        raise InputError("There is nothing to learn # from.")
    return RATE
'''


@pytest.mark.parametrize(
    ("old", "new", "matters"),
    [
        ("nothing to learn", "no log to learn", True),
        ("# a guess", "# chosen on validation splits", False),
        ('"""Learn."""', '"""Learn.\n\n    Slowly.\n    """', False),
        ("def fit", "#A comment\ndef fit", False),
        ("0.1", "0.2", True),
        ('"weights"', '"bias"', True),
        ("    return RATE", "        return RATE", True),
    ],
)
def test_a_fits_key_follows_the_code_and_not_its_comments(write, old, new, matters):
    assert old in CODE
    assert (code_digest(write("a.py", CODE)) != code_digest(write("b.py", CODE.replace(old, new)))) == matters


def test_gradients_match_finite_differences():
    rng = np.random.default_rng(0)
    shapes = {"weights0": (5, 6), "bias0": 6, "weights1": (6, 4), "bias1": 4, "weights2": (4, 2)}
    parameters = {name: rng.normal(size=shape) for name, shape in shapes.items()}
    inputs, context, weights = rng.normal(size=(3, 7, 5)), rng.normal(size=(3, 1, 6)), rng.normal(size=(3, 7, 2))

    def loss():
        return (forward(parameters, inputs, smooth_relu, context).outputs * weights).sum()

    found = backward(parameters, forward(parameters, inputs, smooth_relu, context), weights)
    pairs = [(value, found.parameters[name]) for name, value in parameters.items()]
    for value, gradient in [*pairs, (context, found.first_sums.sum(axis=1, keepdims=True))]:
        before, direction = loss(), 1e-7 * rng.normal(size=value.shape)
        value += direction
        assert loss() - before == pytest.approx((gradient * direction).sum(), rel=1e-3)
