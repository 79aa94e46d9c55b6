"""Encoders for a column of free text. Their fields are stored with a model: never rename one."""

import functools
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np
import polars as pl
from scipy.sparse import csr_array, diags_array

from gkat.data.origin import Origin
from gkat.data.parse.text import as_text
from gkat.errors import InputError
from gkat.words import shown

# Scripts that are written without spaces go by the character, so a pair of those is about a word.
_UNSPACED = "\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff"
_WORD = rf"[{_UNSPACED}]|(?:[^\W_{_UNSPACED}]|[\u0900-\u0dff])+"
_BUCKETS, _MOST_GRAMS, _FEWEST_ROWS = 1 << 20, 8192, 2
_SAMPLE = 50_000  # cells
_LENGTH = 4.0
"""Of a cell's row, which then weighs as much as 16 standardised columns."""
_PROBE, _PROBED = "The quick brown fox.", 8


def usual_words(column: pl.Series) -> float:
    """The median number of words in a cell. An address such as `a.b@c.org` is one."""
    counts = as_text(column).str.count_matches(
        rf"[{_UNSPACED}]|[^\s{_UNSPACED}]*\pL[^\s{_UNSPACED}]*"
    )
    return float(np.median(counts.drop_nulls().to_numpy()))


@dataclass(frozen=True)
class Text:
    """TF-IDF of the hashed words and pairs of words that recur most. No word itself is stored."""

    name: str
    buckets: list[int]
    weights: list[float]
    kind: Literal["text"] = "text"

    @classmethod
    def fit(cls, column: pl.Series) -> "Text | None":
        """None if no word recurs."""
        cells = as_text(column).drop_nulls().sort()
        counts = _counted(cells.gather_every(len(cells) // _SAMPLE + 1))
        buckets, rows = np.unique(counts.indices, return_counts=True)
        kept = np.sort(np.argsort(-rows, kind="stable")[:_MOST_GRAMS])
        kept = kept[(rows[kept] >= _FEWEST_ROWS) & (rows[kept] < counts.shape[0])]
        weights = (1 + np.log(counts.shape[0] / rows[kept])).round(3)
        return cls(column.name, buckets[kept].tolist(), weights.tolist()) if len(kept) else None

    @property
    def width(self) -> int:
        return len(self.buckets)

    def encode(self, column: pl.Series, origin: Origin) -> csr_array:
        rows = _counted(as_text(column))[:, self.buckets].log1p() @ diags_array(self.weights)
        lengths = np.sqrt((rows * rows).sum(axis=1)).clip(1e-9)
        return csr_array(diags_array(_LENGTH / lengths) @ rows, dtype=np.float32).sorted_indices()


def _counted(cells: pl.Series) -> csr_array:
    from sklearn.feature_extraction.text import HashingVectorizer

    options = {"n_features": _BUCKETS, "alternate_sign": False, "norm": None}
    hashing = HashingVectorizer(token_pattern=_WORD, ngram_range=(1, 2), **options)
    return csr_array(hashing.transform(cells.fill_null("").str.normalize("NFKC")))


@dataclass(frozen=True)
class Sentences:
    """The embedding of a sentence-transformers model, which the run names and does not hold."""

    name: str
    model: str
    width: int
    probe: list[float]
    """The start of one sentence's embedding, by which another model of that name is found out."""
    kind: Literal["sentences"] = "sentences"

    @classmethod
    def fit(cls, name: str, model: str) -> "Sentences":
        (probe,) = _embedded(model, [_PROBE])
        return cls(name, model, len(probe), probe[:_PROBED].tolist())

    def encode(self, column: pl.Series, origin: Origin) -> np.ndarray:
        (probe,) = _embedded(self.model, [_PROBE])
        if len(probe) != self.width or not np.allclose(probe[:_PROBED], self.probe, atol=2e-3):
            raise InputError(
                f"The text model {shown(self.model)} gives other embeddings than in training. "
                "Name a copy of that one with --text-model, or train again."
            )
        cells = as_text(column)
        distinct, rows = cells.drop_nulls().unique().sort(), cells.rank("dense").fill_null(0)
        table = np.zeros((1 + len(distinct), self.width), np.float32)
        if len(distinct):
            table[1:] = _LENGTH * _embedded(self.model, distinct.to_list())
        return table[rows.to_numpy()]


def _embedded(model: str, sentences: list[str]) -> np.ndarray:
    return _loaded(model).encode(sentences, normalize_embeddings=True, show_progress_bar=False)


@functools.lru_cache(maxsize=1)
def _loaded(model: str) -> Any:
    try:
        from sentence_transformers import SentenceTransformer
    except ImportError:
        raise InputError(
            "A text model needs sentence-transformers. Install it: pip install 'gkat[text]'."
        ) from None
    import torch

    folder = Path(model).expanduser()
    if folder.is_dir() and (
        pickles := [
            path for path in folder.rglob("*.bin") if not any(path.parent.glob("*.safetensors"))
        ]
    ):
        raise InputError(
            f"{pickles[0]} is a pickle, which is never opened. Save it as safetensors."
        )
    try:
        with torch.random.fork_rng([]):  # Building it draws weights; the caller must not notice.
            name = str(folder) if folder.is_dir() else model
            return SentenceTransformer(name, model_kwargs={"use_safetensors": True})
    except (OSError, ValueError, RuntimeError) as error:
        cause = str(error).strip().partition("\n")[0]
        raise InputError(
            f"The text model {shown(model)} cannot be loaded: {cause} --text-model takes a folder, "
            "or a name on Hugging Face such as sentence-transformers/all-MiniLM-L6-v2."
        ) from None
