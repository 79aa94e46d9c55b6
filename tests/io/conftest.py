import pytest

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
