import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from safetensors.numpy import load_file, save_file
from scipy.special import erf, softmax
from sklearn.feature_extraction.text import TfidfVectorizer
from tokenizers import Tokenizer, models, pre_tokenizers, processors

from ital_jax import Learner, features
from ital_jax.features import _cache, _language, _text
from ital_jax.tables import Schema

WORDS = ["[UNK]", "[CLS]", "[SEP]", "the", "parcel", "is", "late", "my", "screen", "broken", "very", "again"]
TEXTS = [" ".join(np.random.default_rng(seed).choice(WORDS[3:], 6)) for seed in range(12)]


@pytest.fixture(autouse=True)
def offline(tmp_path, monkeypatch):
    def refuse(model, file, read):
        raise features.DownloadError(f"could not download the model {model.name}")

    monkeypatch.setattr(_cache, "cache_folder", lambda: tmp_path / "cache")
    monkeypatch.setattr(_text, "read_pretrained", refuse)


@pytest.fixture
def folder(tmp_path):
    """A BERT of one layer with random weights, which reads 10 tokens at once."""
    random, path = np.random.default_rng(0), tmp_path / "model"
    path.mkdir()
    shapes = {f"embeddings.{name}_embeddings.weight": (12, 8) for name in ("word", "position", "token_type")}
    for name in ["embeddings.LayerNorm", *(f"encoder.layer.0.{module}" for module in _text._MODULES)]:
        shapes |= {f"{name}.weight": (8,) if name.endswith("Norm") else (8, 8), f"{name}.bias": (8,)}
    save_file(
        {name: random.normal(size=shape).astype("f4") / 2 for name, shape in shapes.items()}, path / "model.safetensors"
    )
    tokenizer = Tokenizer(models.WordLevel({word: index for index, word in enumerate(WORDS)}, "[UNK]"))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    tokenizer.post_processor = processors.BertProcessing(("[SEP]", 2), ("[CLS]", 1))
    tokenizer.save(str(path / "tokenizer.json"))
    config = {"hidden_size": 8, "num_attention_heads": 2, "layer_norm_eps": 1e-12, "max_position_embeddings": 12}
    (path / "config.json").write_text(json.dumps({"model_type": "bert", **config}))
    (path / "sentence_bert_config.json").write_text('{"max_seq_length": 10}')
    return path


def bert_sum(folder, words):
    weights = {name: value.astype(float) for name, value in load_file(folder / "model.safetensors").items()}

    def dense(x, name):
        return x @ weights[f"encoder.layer.0.{name}.weight"].T + weights[f"encoder.layer.0.{name}.bias"]

    def norm(x, name):
        x = (x - x.mean(1, keepdims=True)) / x.std(1, keepdims=True)
        return x * weights[f"{name}.LayerNorm.weight"] + weights[f"{name}.LayerNorm.bias"]

    tokens = [1, *map(WORDS.index, words), 2]
    word, place, kind = (weights[f"embeddings.{name}_embeddings.weight"] for name in ("word", "position", "token_type"))
    x = norm(word[tokens] + place[: len(tokens)] + kind[0], "embeddings")
    parts = (np.split(dense(x, f"attention.self.{name}"), 2, 1) for name in ("query", "key", "value"))
    mixed = np.hstack([softmax(q @ k.T / 2, 1) @ v for q, k, v in zip(*parts, strict=True)])
    x = norm(x + dense(mixed, "attention.output.dense"), "encoder.layer.0.attention.output")
    hidden = dense(x, "intermediate.dense")
    return norm(x + dense(hidden * (1 + erf(hidden / 2**0.5)) / 2, "output.dense"), "encoder.layer.0.output").sum(0)


def test_embeddings_are_berts_over_every_window(folder, full_precision):
    first, second = TEXTS[0].split(), TEXTS[1].split()
    sums = np.array([bert_sum(folder, first) + bert_sum(folder, second), bert_sum(folder, []), bert_sum(folder, first)])
    found = features.sentence_features([f"{TEXTS[0]} {TEXTS[1]}", "", TEXTS[0]], str(folder))
    assert_allclose(found, sums / np.linalg.norm(sums, axis=1, keepdims=True), atol=1e-5)


def test_only_new_texts_are_computed_and_a_bad_cache_does_no_harm(tmp_path, monkeypatch):
    computed = []

    def lengths(*texts):
        rows = _cache.cached_rows("", list(texts), 1, lambda new: computed.extend(new) or [[len(t)] for t in new])
        return rows[:, 0].tolist()

    assert lengths("a", "bb", "a") == [1, 2, 1] and lengths("ccc", "bb") == [3, 2]
    assert computed == ["a", "bb", "ccc"]
    (file,) = (tmp_path / "cache" / "features").iterdir()
    file.write_bytes(b"damaged" * 1000)
    assert lengths("bb") == lengths("bb") == [2] and computed[3:] == ["bb"]
    monkeypatch.setattr(_cache, "cache_folder", lambda: file)
    assert lengths("bb") == [2]


def test_words_have_the_cosines_of_tf_idf():
    def terms(text):
        words = text.split()
        pairs = [f"{a} {b}" for a, b in zip(words, words[1:], strict=False)]
        return words + [pair for pair in pairs if sum(f" {pair} " in f" {other} " for other in TEXTS) > 1]

    def runs(text):
        return [f" {word} "[i : i + n] for word in text.split() for n in (3, 4, 5) for i in range(len(word) + 3 - n)]

    rows = np.hstack(
        [TfidfVectorizer(analyzer=f, sublinear_tf=True).fit_transform(TEXTS).toarray() for f in (terms, runs)]
    )
    found = features.WordFeatures(TEXTS)([*TEXTS, "", "жук"])
    assert_allclose(found[:-2] @ found[:-2].T, rows @ rows.T / 2, atol=1e-4)
    assert_array_equal(found[-2:], 0)
    assert_array_equal(features.WordFeatures(TEXTS)([""]), 0)


@pytest.mark.parametrize(
    "texts",
    [
        ["包裹还没有到", "屏幕坏了", "我的包裹呢"],
        ["พัสดุยังไม่มา", "หน้าจอแตก", "พัสดุของฉัน"],
        ["पार्सल नहीं आया", "स्क्रीन टूटी है", "मेरा पार्सल"],
    ],
)
def test_words_are_found_in_any_script(texts):
    parcel, screen, new = features.WordFeatures(texts[:2])(texts)
    assert new @ parcel > 0.9 > 0.3 > new @ screen


def test_text_that_is_not_english_is_told_apart():
    jargon = "the pharmacokinetics and bioavailability"
    assert _language.foreign_share(["My parcel is late!", jargon, "42"], WORDS) == 0
    assert (
        _language.foreign_share(["mein Paket ist late", "包裹还没有到", jargon, TEXTS[0]], [*WORDS, *"包裹还没有到"])
        == 0.5
    )


def test_a_text_column_is_two_blocks_that_weigh_as_one(folder):
    schema = Schema.infer(pool := pd.DataFrame({"note": TEXTS}), text_model=folder)
    assert [tuple(block) for block in schema.blocks] == [("note", "text", 8), ("note", "words", 12)]
    assert_allclose([(part**2).sum(1) for part in np.split(schema.encode(pool), [8], 1)], 0.5, atol=1e-5)
    assert f"Embedded with {folder}: note." in str(schema)


def test_without_a_download_the_words_remain():
    with pytest.warns(UserWarning, match="text in note is read by its words alone.*all-MiniLM-L6-v2"):
        learner = Learner(pd.DataFrame({"note": TEXTS}))
    assert [block.kind for block in learner.schema.blocks] == ["words"]
    with pytest.raises(ValueError, match="could not download the model maker/model"):
        Learner(TEXTS, text_model="maker/model")


def test_the_text_model_is_saved(folder, tmp_path):
    for model, kinds in ((folder, ["text", "words"]), ("none", ["words"])):
        Learner(TEXTS, text_model=model).save(tmp_path / "saved.json")
        assert [block.kind for block in Learner.load(tmp_path / "saved.json", TEXTS).schema.blocks] == kinds


def test_other_models_are_refused(folder):
    (folder / "model.safetensors").unlink()
    with pytest.raises(ValueError, match="cannot read model.safetensors of the text model"):
        features.text_model(str(folder))
    (folder / "config.json").write_text('{"model_type": "mpnet"}')
    with pytest.raises(ValueError, match="has the model_type 'mpnet', and only 'bert'"):
        features.text_model(str(folder))
