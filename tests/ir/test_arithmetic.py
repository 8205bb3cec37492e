from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from s3t_deploy.ir.arithmetic import VOLTAGE_LIMIT, decay, split_bias
from s3t_deploy.ir.neurons import FixedLif
from tests.graphs import drive

ENGINES = pytest.mark.parametrize("backend", ["reference", "native", "lava"], indirect=True)


@given(st.integers(-VOLTAGE_LIMIT, VOLTAGE_LIMIT), st.integers(1, 4095))
def test_decay_rounds_towards_zero(voltage, keep):
    assert decay(np.array(voltage), keep) == int(Fraction(voltage * keep, 4096))


@given(st.integers(-4095 * 128, 4095 * 128))
def test_a_bias_takes_the_smallest_exponent_and_the_nearest_mantissa(bias):
    mantissa, exponent = map(int, split_bias(np.array(bias), 13))
    assert abs(mantissa) <= 4095
    assert abs((mantissa << exponent) - bias) <= 2**exponent / 2
    assert exponent == 0 or abs(bias) > 4095 << exponent - 1


@ENGINES
@pytest.mark.parametrize(
    ("bias", "expected"), [(0, [0, 0, 1]), (1, [0, 1, 1])], ids=["lava's rule", "with the tie bias"]
)
def test_one_neuron_below_at_and_above_its_threshold(backend, bias, expected):
    currents = np.zeros((1, 2, 20))
    currents[0, 0, :3] = 99, 100, 101  # in one step
    currents[0, :, 3:6] = [60, 60, 60], [69, 70, 71]  # and in two: 60 / 2 + 70
    spikes = drive(FixedLif(2048, 100, np.array([bias], np.int32)), currents, backend)[0]
    assert spikes[0, :6].tolist() == [*expected, 0, 0, 0]
    assert spikes[1, :6].tolist() == [0, 0, 0, *expected]


@pytest.mark.parametrize("backend", ["native", "lava"], indirect=True)
def test_a_saturated_voltage_does_not_wrap(backend):
    currents = np.full((2, 24, 20), 32767)
    currents[:, :12] = -np.linspace(0, 32767, 20).astype(int)
    neuron = FixedLif(4000, 1000, np.array([-4095 << 7], np.int32))
    expected = drive(neuron, currents, "reference")
    assert not expected[:, :12].any()
    assert expected[:, -1].all()
    assert_array_equal(drive(neuron, currents, backend), expected)


@given(st.integers(1, 4095), st.integers(0, 2000), st.integers(-4095, 4095), st.integers(0, 2**31))
def test_native_follows_the_reference_for_any_neuron(keep, threshold, bias, seed):
    currents = np.random.default_rng(seed).integers(-3000, 3000, (2, 12, 20))
    neuron = FixedLif(keep, threshold, np.array([bias], np.int32))
    expected = drive(neuron, currents, "reference")
    assert 0 < expected.mean() < 1
    assert_array_equal(drive(neuron, currents, "native"), expected)
