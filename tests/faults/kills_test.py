"""SIGKILL at any moment loses nothing. CANDOR_KILLS is the number of kills over all recipes."""

import os

import pytest
from kills import survive_kills
from small_runs import RECIPES


@pytest.mark.usefixtures("work")
@pytest.mark.parametrize("recipe", RECIPES)
def test_every_resume_ends_with_the_bytes_of_an_unbroken_run(recipe):
    kills = int(os.environ.get("CANDOR_KILLS", "15")) // len(RECIPES)
    hits = survive_kills(recipe, kills, seed=list(RECIPES).index(recipe))
    print(recipe, dict(hits))
    assert hits.total() == kills
