import numpy as np
import pytest

from gridgym.core import lane_math, lanes
from gridgym.core.compiled import kernel
from gridgym.core.lanes import LANES, load, store


@kernel
def _arithmetic(z, x, mask):
    a, b, scale = load(z, 0), load(z, 1), load(x, 0)
    store(z, 2, (a * lane_math.conj(b) - 2j * scale + 1) / scale)
    store(x, 1, lanes.where(load(mask, 0) & ~(scale > 1.0), lanes.sqrt(scale), -abs(scale - 1)))
    store(mask, 1, scale <= 1.0)
    return lanes.any_lane(scale > 9.0)


@kernel
def _log_and_exp(x, logs, exps):
    for item in range(len(x)):
        store(logs, item, lane_math.log(load(x, item)))
        store(exps, item, lane_math.exp(load(x, item)))


def test_operators_agree_with_numpy():
    rng = np.random.default_rng(0)
    z, x = rng.normal(size=(3, 2, LANES)), rng.uniform(0.5, 1.5, (2, LANES))
    mask = rng.random((2, LANES)) < 0.6
    assert not _arithmetic(z, x, mask)
    a, b, result = z[:, 0] + 1j * z[:, 1]
    assert result == pytest.approx((a * b.conj() - 2j * x[0] + 1) / x[0], rel=1e-14)
    assert (x[1] == np.where(mask[0] & (x[0] <= 1), np.sqrt(x[0]), -abs(x[0] - 1))).all()
    assert (mask[1] == (x[0] <= 1)).all()


def test_log_and_exp_meet_their_stated_accuracy():
    x = np.linspace(0.5, 2, 50 * LANES).reshape(-1, LANES)
    logs, exps = np.empty_like(x), np.empty_like(x)
    _log_and_exp(x, logs, exps)
    assert np.abs(logs - np.log(x)).max() < 1e-10
    assert np.abs(exps / np.exp(x) - 1).max() < 1e-12


def test_zeros_start_on_a_cache_line():
    assert all(lanes.zeros(size, 2).ctypes.data % 64 == 0 for size in range(1, 9))
