# ruff: noqa: E402
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

torch = pytest.importorskip("torch")
transformers = pytest.importorskip("transformers")

from edge_ids.errors import EdgeIdsError
from edge_ids.model.file import Model, Training
from selection.data.datasets.loading import load_table
from selection.data.datasets.pretrained import DISTILBERT
from selection.data.datasets.text import MAX_TOKENS, TextColumn, token_counts
from selection.deep import distilbert
from selection.deep.distilbert import FrozenLayers, TextEncoder
from selection.deep.learned import learn_problem
from selection.evaluation.scores import score_table
from selection.options import SearchOptions, Source
from selection.search.problem import prepare
from selection.training.tables import select_on_table

TEXTS = ["good", "this film was so very awful , a bad day", "a fine day", "good"]


@pytest.fixture(scope="module")
def options(small_bert):
    return SearchOptions(
        iterations=3, extractor="transcnn", epochs=25, text_column="review", text_encoder=small_bert, jobs=1
    )


@pytest.fixture(scope="module")
def outcome(reviews, options):
    return select_on_table(Source(None, (reviews,), "mood"), options, "cgo", "knn")


@pytest.fixture(scope="module")
def model_file(outcome, tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "text.onnx"
    path.write_bytes(outcome.content)
    return path


def assert_matches_transformers(name):
    bert = transformers.AutoModel.from_pretrained(name)
    tokens = transformers.AutoTokenizer.from_pretrained(name)(TEXTS, padding=True, return_tensors="pt")
    expected = bert(tokens["input_ids"], tokens["attention_mask"]).last_hidden_state[:, 0]
    encoder, rows = TextEncoder(name), TextColumn.for_encoder("any", name).tokenize(TEXTS)
    for vectors in (encoder(torch.from_numpy(rows)), encoder.encode(rows), encoder.encode(rows)):
        torch.testing.assert_close(vectors, expected, atol=1e-4, rtol=1e-4)


def test_the_encoder_gives_the_librarys_cls_vector(small_bert):
    assert_matches_transformers(small_bert)


def test_so_it_does_with_the_real_weights():
    from huggingface_hub import try_to_load_from_cache

    weights = try_to_load_from_cache(DISTILBERT, "model.safetensors")
    if not isinstance(weights, str):
        pytest.skip(f"needs {DISTILBERT}: run `hf download {DISTILBERT} --include '*.json' '*.safetensors'`")
    assert_matches_transformers(str(Path(weights).parent))


def test_past_the_memory_limit_states_are_computed_again(small_bert, monkeypatch):
    monkeypatch.setattr(distilbert, "MAX_REMEMBERED_BYTES", 3 * 32 * 4)  # the shortest text
    frozen = FrozenLayers(transformers.AutoModel.from_pretrained(small_bert))
    rows = TextColumn.for_encoder("any", small_bert).tokenize(TEXTS[:3])
    first, computed = frozen.recall(rows), []
    frozen.words.register_forward_pre_hook(lambda _, given: computed.append(len(given[0])))
    torch.testing.assert_close(frozen.recall(rows), first)
    assert computed == [2]


def test_only_the_top_layer_is_tuned_and_no_run_inherits_it(reviews, options, small_bert):
    options = replace(options, epochs=1)
    problem = prepare(load_table(Source(None, (reviews,), "mood"), options), options, 0)
    before = {name: weights.clone() for name, weights in TextEncoder(small_bert).state_dict().items()}
    tuned = learn_problem(problem, options, 0, quiet=True)[1].network.encoder
    for encoder, expected in ((tuned, {"top"}), (TextEncoder(small_bert), set())):
        changed = [name for name, weights in encoder.state_dict().items() if not weights.equal(before[name])]
        assert {name.split(".")[0] for name in changed} == expected


def test_a_marker_in_a_text_stays_text_and_long_texts_are_cut(small_bert):
    column = TextColumn.for_encoder("any", small_bert)
    marked, spelt, long = column.tokenize(["[SEP]", "[ sep ]", "good " * 100_000])
    assert np.array_equal(marked, spelt)
    assert token_counts(np.array([marked, long])).tolist() == [5, MAX_TOKENS]


def test_the_model_learns_the_mood(outcome):
    assert outcome.scores.accuracy > 0.75


def test_a_table_is_scored_however_it_was_saved(outcome, reviews, tmp_path):
    lines = [line.rsplit(",", 1) for line in reviews.read_text().upper().splitlines()]
    other = tmp_path / "other.csv"
    other.write_text("".join(f"{mood};{text}\n" for text, mood in [*lines, ("", "SAD")]))
    model = Model(outcome.content)
    scores = score_table(model, [reviews])
    assert scores.accuracy > 0.75
    assert np.array_equal(score_table(model, [other]).confusion, scores.confusion)


def test_scoring_needs_no_pytorch(model_file, reviews, cli_without):
    result = cli_without(["torch", "transformers"], "evaluate", "--model", model_file, "--data", reviews)
    assert result.returncode == 0, result.stderr
    assert "glad" in result.stdout


def test_the_daemon_refuses_it_and_inspect_names_the_column(cli, model_file, tmp_path):
    refusal = cli("run", "--interface", "lo", "--state-dir", tmp_path, "--model", model_file, status=1).stderr
    assert "gateway cannot compute" in refusal
    assert "text in the column review" in cli("inspect", model_file).stdout


@pytest.mark.parametrize(("column", "message"), [("tweet", "it has 'Review'"), ("2", "is the label")])
def test_a_wrong_column_is_named(reviews, options, column, message):
    with pytest.raises(EdgeIdsError, match=message):
        load_table(Source(None, (reviews,), "mood"), replace(options, text_column=column))


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("config.json", "{", "could not be loaded"),
        ("config.json", '{"model_type": "bert"}', "not a DistilBERT"),
        ("model.safetensors", "cut off", "could not be loaded"),
        ("tokenizer.json", None, "vocabulary|could not be loaded"),
    ],
)
def test_a_damaged_encoder_is_refused(reviews, options, tmp_path, name, content, message):
    folder = Path(shutil.copytree(options.text_encoder, tmp_path / "bert"))
    (folder / name).unlink()
    if content:
        (folder / name).write_text(content)
    with pytest.raises(EdgeIdsError, match=message):
        select_on_table(
            Source(None, (reviews,), "mood"), replace(options, text_encoder=str(folder)), "cgo", "knn"
        )


def test_a_damaged_tokenizer_in_a_model_is_refused():
    with pytest.raises(EdgeIdsError, match="tokenizer is damaged"):
        TextColumn.from_training(Training(text_column="review", tokenizer="{}"))
