"""A column of text or vectors is one column, beside numbers and categories."""

import sys

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.feature_extraction.text import TfidfVectorizer

import farmetric
from farmetric import FARMClassifier, FARMRegressor, FARMSelector
from farmetric.data.tables import sentences
from farmetric.data.tables.ngrams import NgramEmbedder
from tests.embeddings import clusters, tickets
from tests.estimators.samples import quick

MODEL = "sentence-transformers/all-MiniLM-L6-v2"


@pytest.mark.parametrize("kind", [FARMClassifier, FARMSelector])
def test_text_that_tells_is_kept_and_text_that_does_not_is_dropped(kind):
    columns = quick(kind).fit(*tickets()).columns_
    assert columns["kind"].tolist() == ["text", "text", "number"]
    assert columns["kept"].tolist() == [True, False, False]


def test_text_is_predicted_explained_and_saved(tmp_path):
    new, truth = tickets(60, seed=1)
    model = quick(FARMClassifier).fit(*tickets())
    assert model.score(new, truth) == 1
    assert model.predict(pd.DataFrame({"text": ["MY PASWORDS", "couriers?"]})).tolist() == [
        "account",
        "delivery",
    ]
    assert model.predict_proba(pd.DataFrame({"text": [None]})).max() < 0.9
    farmetric.save(model, tmp_path / "m.farm")
    assert_allclose(
        farmetric.load(tmp_path / "m.farm").predict_proba(new), model.predict_proba(new)
    )
    assert farmetric.explain(model, new[:1]).contributions["text"][0] > 0.5


def test_vectors_and_a_number_each_get_their_weight():
    def table(seed):
        (X, y) = clusters(n_classes=2, seed=seed)
        size = np.random.default_rng(seed + 5).normal(size=400)
        noise = clusters(seed=seed + 10)[0][np.random.default_rng(seed).permutation(400)]
        return pd.DataFrame({"vector": list(X), "size": size, "noise": list(noise)}), 4 * y + size

    model = quick(FARMRegressor).fit(*table(0))
    (new, truth) = table(1)
    assert model.score(new, truth) > 0.9
    assert model.feature_importances_ == pytest.approx([0.8, 0.2, 0], abs=0.12)
    assert farmetric.similar(model, new[:1]).columns[-2:].tolist() == ["distance", "size"]
    written = new.assign(vector=[str(each.tolist()) for each in new["vector"]])
    assert_allclose(model.predict(written), model.predict(new), atol=1e-5)
    with pytest.raises(ValueError, match="'vector' holds vectors of 24 numbers, but one has 3"):
        model.predict(new.assign(vector=[np.ones(3)] * 400))


def test_whether_a_vector_is_missing_can_be_the_signal():
    X = clusters(200, n_classes=2)[0]
    y = np.arange(200) % 4 < 2
    frame = pd.DataFrame({"vector": [x if given else None for x, given in zip(X, y, strict=True)]})
    assert quick(FARMClassifier).fit(frame[:140], y[:140]).score(frame[140:], y[140:]) > 0.95


def test_a_plain_array_of_embeddings_keeps_every_dimension_and_does_as_well_as_a_column():
    (X, y) = clusters(160)
    (new, truth) = clusters(seed=1)
    plain = quick(FARMClassifier).fit(X, y)
    column = quick(FARMClassifier).fit(pd.DataFrame({"v": list(X)}), y)
    assert plain.get_support().all()
    assert (
        plain.score(new, truth) > column.score(pd.DataFrame({"v": list(new)}), truth) - 0.03 > 0.7
    )


def test_words_keep_the_cosines_of_scikit_learns_tf_idf():
    texts = tickets(40)[0]["text"].tolist() * 2
    theirs = TfidfVectorizer(
        analyzer="char_wb", ngram_range=(3, 4), sublinear_tf=True
    ).fit_transform(texts)
    ours = NgramEmbedder.fit(texts).read(texts)
    assert_allclose(ours @ ours.T, (theirs @ theirs.T).toarray(), atol=2e-3)


def test_a_sentence_model_is_stored_by_name_and_must_not_change(tmp_path, monkeypatch):
    class Model:
        words = NgramEmbedder.fit([*tickets()[0]["text"], sentences._PROBE, f"{sentences._PROBE}!"])
        sign = 1
        max_seq_length = 12
        read = ()

        def tokenizer(self, texts, **_):
            return {"input_ids": [text.split() for text in texts]}

        def encode(self, texts, **_):
            Model.read = texts
            return self.sign * self.words.read(texts)

    monkeypatch.setattr(
        sentences, "_load_model", lambda name: sentences._CachedModel({"mine": Model}[name]())
    )
    new, truth = tickets(30, seed=1)
    farmetric.save(
        quick(FARMClassifier, text_encoder="mine", text_prefix="q: ").fit(*tickets()),
        tmp_path / "m.farm",
    )
    assert farmetric.load(tmp_path / "m.farm").score(new, truth) == 1
    with pytest.warns(UserWarning, match="'text' has 2 texts of over 12 tokens"):
        farmetric.load(tmp_path / "m.farm").predict(
            new[:3].assign(text=["a " * 12] * 2 + ["a " * 11])
        )
    assert Model.read[0].startswith("q: a")
    Model.sign = -1
    with pytest.raises(ValueError, match="'mine' gives different vectors"):
        farmetric.load(tmp_path / "m.farm").predict(new)


def test_without_the_extra_a_sentence_model_names_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "sentence_transformers", None)
    with pytest.raises(ImportError, match=r"farmetric\[text\]"):
        quick(FARMClassifier, text_encoder="absent").fit(*tickets())


@pytest.mark.downloads
def test_a_real_sentence_model_knows_words_that_training_never_had(tmp_path):
    from sentence_transformers import SentenceTransformer

    from farmetric.apps.cli import main

    frame, team = tickets()
    frame.assign(team=team).to_csv(tmp_path / "t.csv", index=False)
    SentenceTransformer(MODEL).save(str(tmp_path / "folder"))
    new = ["the mailman never brought my box", "I cannot sign in", "you took too much money"]
    for name in MODEL, str(tmp_path / "folder"):
        arguments = "fit", tmp_path / "t.csv", "--target", "team", "--text-encoder", name
        assert main([*map(str, arguments), "-o", str(tmp_path / "m.farm")]) == 0
        model = farmetric.load(tmp_path / "m.farm")
        assert model.predict(pd.DataFrame({"text": new})).tolist() == [
            "delivery",
            "account",
            "billing",
        ]
        assert (tmp_path / "m.farm").stat().st_size < 2e6
    with pytest.warns(UserWarning, match="1 text of over 256 tokens"):
        model.predict(pd.DataFrame({"text": ["my box " * 120, "my box " * 130]}))
    with pytest.raises(ValueError, match="cannot be loaded"):
        quick(FARMClassifier, text_encoder=str(tmp_path / "none")).fit(frame, team)
