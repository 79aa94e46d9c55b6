import pytest

from gkat.tasks.pairs import link_parts


@pytest.fixture(autouse=True, scope="module")
def few_views():
    """Three folds teach these small graphs as much as thirty."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(link_parts, "_MOST_VIEWS", 3)
        yield
