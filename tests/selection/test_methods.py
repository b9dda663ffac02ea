import sys

import pytest
from click.testing import CliRunner

from edge_ids.cli import main
from edge_ids.errors import EdgeIdsError
from selection.optimizers import OPTIMIZERS
from selection.optimizers.base import Budget, Optimizer
from selection.search.driver import minimize
from selection.search.methods import load_method, split_methods

DRIFT = """
from selection.optimizers.base import Optimizer

class Drift(Optimizer):
    reach = 1.0

    def iterate(self):
        yield from self.improve(self.best + self.reach * self.per_coordinate(-1, 1))

class Keyword(Drift):
    def __init__(self, *arguments, reach):
        self.reach = reach
        super().__init__(*arguments)
"""


@pytest.fixture
def folder(tmp_path, monkeypatch):
    (tmp_path / "drifting.py").write_text(DRIFT)
    monkeypatch.setattr(sys, "path", list(sys.path))
    yield tmp_path
    sys.modules.pop("drifting", None)


def best(method, budget=Budget(6, 5)):  # noqa: B008
    running = method.start(4, budget, seed=1)
    minimize(running, lambda asked: ((asked.positions - 0.3) ** 2).sum(axis=1))
    return running.best_fitness


def test_constants_change_the_run_and_the_name():
    assert load_method("GTO ( w=0.5,beta=2 )").name == "gto(beta=2.0, w=0.5)"
    assert load_method(OPTIMIZERS["gto"], beta=2) == load_method("gto(beta=2.0)")
    assert best(load_method("gto(beta=3)")) == best(load_method("gto")) != best(load_method("gto(beta=1)"))


def test_a_class_is_found_by_its_file_or_in_the_current_folder(folder, monkeypatch):
    monkeypatch.chdir(folder)
    by_name = load_method("drifting:Drift(reach=0.2)")
    assert by_name == load_method(f"{folder}/drifting.py:Drift", reach=0.2) == load_method(by_name.name)
    assert best(by_name) != best(load_method("drifting:Drift"))


def test_constants_may_be_keywords_of_init(folder):
    assert load_method(f"{folder}/drifting.py:Keyword(reach=0.2)").start(3, Budget(), 0).reach == 0.2
    with pytest.raises(EdgeIdsError, match=r"Keyword\(reach=VALUE\)"):
        load_method("drifting:Keyword")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("gorilla", "no optimizer 'gorilla'"),
        ("gto(gamma=1)", "it has p, beta, w"),
        ("gto(beta='high')", "must be a number"),
        ("gto(2)", "cannot be read"),
        ("gto(beta=print(1))", "cannot be read"),
        ("no_such_module:Drift", "No module named 'no_such_module'"),
        ("/elsewhere/json.py:Drift", "another module called json"),
        ("json:JSONDecoder", "not an optimizer"),
        ("selection.optimizers.base:Optimizer", "not an optimizer"),
    ],
)
def test_a_mistake_is_named(folder, text, message):
    with pytest.raises(EdgeIdsError, match=message):
        load_method(text)


def test_an_iteration_without_yield_from_ends_the_search():
    class Forgetful(Optimizer):
        def iterate(self):
            self.improve(self.per_coordinate())

    with pytest.raises(EdgeIdsError, match="yield from"):
        best(load_method(Forgetful), Budget(evaluations=100))


def test_commas_within_brackets_do_not_part_a_list():
    listed = split_methods("pso gwo, gto(beta=2, w=0.5),my files/a.py:B,")
    assert listed == ["pso", "gwo", "gto(beta=2, w=0.5)", "my files/a.py:B"]


def test_select_runs_a_file_of_ones_own_and_the_model_names_it_without_its_path(folder):
    lines = [f"{n % 7},{n % 5},{'scan' if n % 7 > 3 else 'normal'}" for n in range(100)]
    (folder / "flows.csv").write_text("\n".join(["a,b,kind", *lines]))
    table, model = ["--data", f"{folder}/flows.csv", "--label", "kind"], f"{folder}/model.onnx"
    optimizer = ["--optimizer", f"{folder}/drifting.py:Drift(reach=0.5)"]
    assert (
        "Selected 1 of 2" in CliRunner().invoke(main, ["select", *table, *optimizer, "--out", model]).stdout
    )
    assert "by drifting:Drift(reach=0.5)" in CliRunner().invoke(main, ["inspect", model]).stdout
