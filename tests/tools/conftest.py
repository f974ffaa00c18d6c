import pytest
from fake_machine import Machine


@pytest.fixture
def bare_machine(tmp_path):
    """It has no solver, no Python and no GPU."""
    return Machine(tmp_path)


@pytest.fixture
def machine(bare_machine):
    bare_machine.add_solver()
    return bare_machine
