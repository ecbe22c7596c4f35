"""One chaos round for each kind of disturbance. `make chaos` plays many more."""
import pytest

from tests.chaos.disturbances import DISTURBANCES
from tests.chaos.run import pool_for, run_round


@pytest.fixture(scope="module")
def rounds():
    """Futures of the outcomes. Rounds mostly sleep, so they run side by side."""
    with pool_for(4) as pool:
        yield {name: pool.submit(run_round, seed) for seed, name in enumerate(DISTURBANCES)}


@pytest.mark.parametrize("disturbance", DISTURBANCES)
def test_nothing_is_lost_in_silence(rounds, disturbance):
    outcome = rounds[disturbance].result()
    assert not outcome.problems, str(outcome)
