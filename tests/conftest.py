import pytest
from pages import browser, show  # noqa: F401 (fixtures)

pytest.register_assert_rewrite("support")


@pytest.fixture(scope="session")
def example(tmp_path_factory):
    from support import simulated

    return simulated(tmp_path_factory.mktemp("example"), "data-loader", "sync", name="simulated.json")
