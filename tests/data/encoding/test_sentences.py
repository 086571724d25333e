"""Text under a pretrained encoder. A tiny one is made here, which knows that some words mean the same."""

import json
import shutil
from fnmatch import fnmatch

import numpy as np
import pandas as pd
import pytest
import safetensors.torch
import torch
from click.testing import CliRunner

import graphreg
from graphreg import GraphregError, ReadOptions
from graphreg.cli import main
from graphreg.data.encoding.kinds import sentences

transformers = pytest.importorskip("transformers")
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
WORDS = ["[UNK]", "[CLS]", "[SEP]", "[PAD]", "[MASK]", "good", "bad", "fine", "poor", *"abcdefgh"]


def make_encoder(folder, seed):
    config = transformers.BertConfig(
        vocab_size=len(WORDS),
        hidden_size=16,
        num_hidden_layers=1,
        num_attention_heads=2,
        intermediate_size=16,
        max_position_embeddings=24,
    )
    with torch.random.fork_rng([]):
        torch.manual_seed(seed)
        network = transformers.BertModel(config)
    table = network.embeddings.word_embeddings.weight.data
    table[7:9] = table[5:7]
    network.save_pretrained(folder)
    transformers.BertTokenizer(vocab={word: at for at, word in enumerate(WORDS)}).save_pretrained(folder)
    return folder


def reviews(words, seed):
    rng = np.random.default_rng(seed)
    y = rng.integers(2, size=300)
    texts = [" ".join([words[each], *rng.choice(WORDS[9:], 3)]) for each in y]
    return pd.DataFrame({"review": texts, "e": rng.integers(2, size=300), "y": y})


def fit(kind):
    graph = graphreg.CausalGraph([("e", "review"), ("review", "y")], kinds={"review": kind})
    return graphreg.GraphRegClassifier(graph, model="linear").fit(reviews(["bad", "good"], 0))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return make_encoder(tmp_path_factory.mktemp("encoders") / "Tiny", 0)


@pytest.fixture(scope="module")
def model(folder):
    return fit(f"text:{folder}")


def test_a_vector_is_the_mean_over_tokens_whatever_else_is_in_the_batch(folder):
    texts = ["good a", "", "bad " * 99, "poor b", "c", "good a"]
    tokens = transformers.AutoTokenizer.from_pretrained(folder)(
        texts, padding=True, truncation=True, max_length=24, return_tensors="pt"
    )
    states = transformers.AutoModel.from_pretrained(folder)(**tokens).last_hidden_state.detach()
    expected = torch.nn.functional.normalize((states * tokens.attention_mask[..., None]).sum(1))
    expected[1] = 0
    np.testing.assert_allclose(sentences.SentenceEncoder(str(folder))(texts), expected, atol=1e-6)


def test_words_that_training_never_saw_are_understood(model):
    new = reviews(["poor", "fine"], 1)
    assert model.score(new, new.y) > 0.9
    assert fit("text").score(new, new.y) < 0.6


def test_it_is_explained_monitored_adapted_and_served(model):
    new = reviews(["bad", "good"], 1)
    assert "with Tiny" in str(model.explain())
    assert model.monitor(new).action == "nothing"
    assert model.monitor(new.assign(review=None)).action == "mend the feed"
    assert model.adapt(new, new.y).score(new, new.y) > 0.9
    new.loc[0, "review"] = None
    expected = model.predict_proba(new)
    np.testing.assert_allclose(model.to_torch()(model.signature().torch_inputs(new)), expected, atol=1e-6)
    np.testing.assert_allclose(model.predict_proba(new[:3].to_dict("records")), expected[:3], atol=1e-6)


def test_a_saved_model_finds_its_own_encoder_and_takes_no_other(model, folder, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    new = reviews(["poor", "fine"], 1)
    new.to_csv("new.csv", index=False)
    shutil.copytree(folder, "first")
    fit("text:first").save("model")
    (tmp_path / "first").rename("moved")
    make_encoder("other", 1)
    opened = graphreg.load_model("model")
    assert "with first" in str(opened.explain())
    with pytest.raises(GraphregError, match=r'first" cannot be opened'):
        opened.monitor(new)
    refused = CliRunner().invoke(main, "predict model new.csv -o out.csv --kind review=text:other")
    assert refused.exit_code == 2 and "is not the one that" in refused.output
    opened.set_params(read_options=ReadOptions(kinds={"review": "text:moved"}))
    np.testing.assert_allclose(opened.predict_proba(new), model.predict_proba(new), atol=1e-6)


def test_an_encoder_runs_no_code_and_opens_no_pickle(folder, tmp_path):
    coded, pickled = (shutil.copytree(folder, tmp_path / name) for name in ("coded", "pickled"))
    (coded / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    own = {"model_type": "own", "auto_map": {"AutoConfig": "own.Config", "AutoModel": "own.Model"}}
    (coded / "config.json").write_text(json.dumps(own))
    torch.save(transformers.AutoModel.from_pretrained(folder).state_dict(), pickled / "pytorch_model.bin")
    (pickled / "model.safetensors").unlink()
    for place in coded, pickled:
        with pytest.raises(GraphregError, match="cannot be opened"):
            fit(f"text:{place}")
    assert not (tmp_path / "ran").exists()


def test_the_extra_is_named_where_it_is_absent(monkeypatch):
    monkeypatch.setattr(sentences, "find_spec", lambda name: None)
    with pytest.raises(GraphregError, match="pip install transformers"):
        fit("text:any/model")


def test_an_encoder_that_lacks_weights_or_keeps_them_in_a_pickle_is_refused(folder, tmp_path):
    partial, pickled = (shutil.copytree(folder, tmp_path / name) for name in ("partial", "pickled"))
    state = safetensors.torch.load_file(folder / "model.safetensors")
    safetensors.torch.save_file(
        {key: each for key, each in state.items() if "query" not in key}, partial / "model.safetensors"
    )
    with pytest.raises(GraphregError, match=r"weights lack.*query"):
        fit(f"text:{partial}")
    (pickled / "model.safetensors").unlink()
    torch.save(state, pickled / "part.bin")
    index = {"metadata": {}, "weight_map": dict.fromkeys(state, "part.bin")}
    (pickled / "model.safetensors.index.json").write_text(json.dumps(index))
    with pytest.raises(GraphregError, match=r"keeps weights in.*part.bin"):
        fit(f"text:{pickled}")


def test_a_model_of_the_hub_is_fetched_as_files_and_pinned(folder, tmp_path, monkeypatch):
    asked = []

    def download(name, revision, allow_patterns, ignore_patterns):
        asked.append((name, revision, any(fnmatch("pytorch_model.bin", each) for each in allow_patterns)))
        return shutil.copytree(folder, tmp_path / "abc123", dirs_exist_ok=True)

    monkeypatch.setattr("huggingface_hub.snapshot_download", download)
    fit("text:owner/tiny").save(tmp_path / "model")
    sentences.sentence_encoder.cache_clear()
    graphreg.load_model(tmp_path / "model").predict(reviews(["bad", "good"], 1))
    assert (asked[0], asked[-1]) == (("owner/tiny", None, False), ("owner/tiny", "abc123", False))
