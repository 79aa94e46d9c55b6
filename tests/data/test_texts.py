import sys

import numpy as np
import polars as pl
import pytest
import torch
from sklearn.feature_extraction.text import TfidfVectorizer

import gkat
from gkat.data import Encoder
from gkat.data.origin import Origin
from gkat.data.preprocessing import texts
from gkat.runs import fingerprint
from gkat.training.trainer import Trainer

SIZE = 200
RNG = np.random.default_rng(0)
WORDS = ["red", "green", "blue", "big", "small", "old", "new", "fast", "slow"]
GOOD = RNG.random(SIZE) < 0.5
REVIEWS = [" ".join([*RNG.choice(WORDS, 5), "Great" if good else "awful"]) for good in GOOD]
NODES = pl.DataFrame({"id": range(SIZE), "review": REVIEWS, "y": GOOD})
EDGES = pl.DataFrame({"source": [0, 1], "target": [1, 2]})
QUICK = {"epochs": 8, "progress": False, "settings": {"layers": 1, "attention": 0, "smoothing": 0}}


def read(nodes=NODES, **options):
    return gkat.read(nodes=nodes, edges=EDGES, **options)


@pytest.fixture
def folder(tmp_path):
    """A sentence-transformers model with random weights, so that nothing is downloaded."""
    library = pytest.importorskip("sentence_transformers")
    from tokenizers import Tokenizer, models, pre_tokenizers

    def save(name="model", seed=0):
        vocabulary = {word: i for i, word in enumerate(["?", *WORDS, "Great", "awful"])}
        tokenizer = Tokenizer(models.WordLevel(vocabulary, unk_token="?"))
        tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
        weights = torch.randn(12, 16, generator=torch.Generator().manual_seed(seed))
        from sentence_transformers.models import StaticEmbedding

        module = StaticEmbedding(tokenizer, weights)
        library.SentenceTransformer(modules=[module]).save(
            str(tmp_path / name), create_model_card=False
        )
        return str(tmp_path / name)

    return save


def test_the_rows_are_tf_idf_of_words_and_pairs():
    found = texts.Text.fit(NODES["review"]).encode(NODES["review"], Origin()).toarray()
    counts = TfidfVectorizer(ngram_range=(1, 2), min_df=2, use_idf=False, norm=None)
    counts = counts.fit_transform(REVIEWS).toarray()
    wanted = np.log1p(counts) * (1 + np.log(SIZE / (counts > 0).sum(axis=0)))
    wanted *= 4 / np.linalg.norm(wanted, axis=1, keepdims=True)
    np.testing.assert_allclose(found @ found.T, wanted @ wanted.T, atol=0.01)


@pytest.mark.parametrize(
    ("cells", "kinds"),
    [
        (REVIEWS, ["text"]),
        ([None if i % 3 else cell for i, cell in enumerate(REVIEWS)], ["text"]),
        ([f"这个产品{'很好' if good else '不行'}{i}" for i, good in enumerate(GOOD)], ["text"]),
        ([f"a.b{i}@example.org" for i in range(SIZE)], []),
        ([f"user_{i}" for i in range(SIZE)], []),
        ([f"a{i} b{i}" for i in range(SIZE)], []),
        ([f"one of three phrases {i % 3}" for i in range(SIZE)], ["category"]),
    ],
)
def test_which_columns_are_text(cells, kinds):
    encoder, _ = Encoder.fit(read(NODES.with_columns(review=pl.Series(cells)), target="y"), 0)
    assert [column.kind for column in encoder.node_columns] == kinds


def test_both_members_learn_from_text_and_no_word_is_stored(tmp_path):
    model = gkat.fit(read(target="y"), out=tmp_path, **QUICK)
    assert all(own["test"]["accuracy"] > 0.9 for own in model.metrics["blend"].values())
    assert b"awful" not in b"".join(path.read_bytes() for path in tmp_path.iterdir())
    assert gkat.load(tmp_path).predict(read()).equals(model.predict(read()))
    with pytest.warns(UserWarning, match="reads the text of column 'review'"):
        assert len(model.predict(read(NODES.drop("review")))) == SIZE


def test_a_run_that_began_before_text_was_read_goes_on_without_it(tmp_path, monkeypatch):
    options, learn = {"out": tmp_path, "resume": True, **QUICK}, Trainer.learn

    def stopping(self, epoch):
        if epoch == 2:
            raise KeyboardInterrupt
        return learn(self, epoch)

    with monkeypatch.context() as earlier:
        earlier.setattr(fingerprint, "_EDITION", {"defaults": 2})
        earlier.setattr(texts.Text, "fit", lambda column: None)
        wanted = gkat.fit(read(target="y"), model="gkat", **QUICK).predict(read())
        earlier.setattr(Trainer, "learn", stopping)
        with pytest.raises(KeyboardInterrupt):
            gkat.fit(read(target="y"), model="gkat", **options)
    assert gkat.fit(read(target="y"), **options).predict(read()).equals(wanted)


def test_a_text_model_is_used_found_again_and_checked(folder):
    model = gkat.fit(read(target="y"), text_model=folder(), model="trees", progress=False)
    assert model.metrics["test"]["accuracy"] > 0.9
    wanted = model.predict(read())
    assert model.predict(read(text_model=folder("moved"))).equals(wanted)
    with pytest.raises(gkat.InputError, match="other embeddings than in training"):
        model.predict(read(text_model=folder("another", seed=1)))


def test_many_phrases_that_recur_are_categories_and_text():
    nodes = {
        "id": range(600),
        "c": [f"the old mill road{i % 150}" for i in range(600)],
        "y": [0, 1] * 300,
    }
    encoder, _ = Encoder.fit(read(pl.DataFrame(nodes), target="y"), 0)
    assert [column.kind for column in encoder.node_columns] == ["category", "text"]


def test_another_text_model_is_not_resumed(folder, tmp_path):
    options = {"model": "trees", "out": tmp_path / "run", "resume": True, "progress": False}
    gkat.fit(read(target="y"), text_model=folder(), **options)
    with pytest.raises(gkat.InputError, match="--text-model was"):
        gkat.fit(read(target="y"), text_model=folder("another", seed=1), **options)


def test_a_text_model_that_cannot_serve_is_refused(folder, tmp_path, monkeypatch):
    def refused(words, model, nodes=NODES):
        with pytest.raises(gkat.InputError, match=words):
            Encoder.fit(read(nodes, target="y", text_model=model), 0)

    refused("no input is free text", folder(), NODES.drop("review"))
    (tmp_path / "empty").mkdir()
    refused("cannot be loaded", tmp_path / "empty")
    (tmp_path / "model" / "model.safetensors").rename(tmp_path / "model" / "pytorch_model.bin")
    refused("is a pickle", tmp_path / "model")
    monkeypatch.setitem(sys.modules, "sentence_transformers", None)
    refused(r"gkat\[text\]", "any")
