import re

import pytest

from gkat.errors import InputError
from gkat.io import read


@pytest.fixture(scope="session")
def tables(tmp_path_factory):
    """Write the given text or bytes as files, and read them."""

    def write_and_read(nodes=None, edges="source,target\n", features=None, **options):
        folder = tmp_path_factory.mktemp("t")
        for name, content in (
            ("nodes.csv", nodes),
            ("edges.csv", edges),
            ("features.json", features),
        ):
            if content is not None:
                path = folder / name
                path.write_bytes(content.encode() if isinstance(content, str) else content)
                options[path.stem] = path
        return read(**options)

    return write_and_read


@pytest.fixture
def files(tmp_path):
    """Write each keyword's text as a CSV file of that name, and give the paths."""

    def write(**texts):
        for name, text in texts.items():
            (tmp_path / f"{name}.csv").write_text(text)
        return [tmp_path / f"{name}.csv" for name in texts]

    return write


@pytest.fixture
def advised():
    """Read what is refused, and then again with the flags that the message offers."""

    def follow(reader, *args, offer=0, **options):
        with pytest.raises(InputError) as refusal:
            reader(*args, **options)
        offers = re.findall(r"--edge-source (\w+) --edge-target (\w+)", str(refusal.value))
        return reader(*args, **options, edge_source=offers[offer][0], edge_target=offers[offer][1])

    return follow
