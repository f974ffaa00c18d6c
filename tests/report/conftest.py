import pytest
from browser import PROGRAM, Browser


@pytest.fixture(scope="session")
def browser(tmp_path_factory):
    if PROGRAM is None:
        pytest.skip("there is no chromium on the PATH")
    opened = Browser(tmp_path_factory.mktemp("chromium"))
    yield opened
    opened.close()
