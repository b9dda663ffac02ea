import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import check_estimator

from selection.optimizers.base import Optimizer
from selection.selector import MetaheuristicSelector


@pytest.fixture
def needle():
    """Columns 3 and 8 decide the class together, and neither says anything alone."""
    x = np.random.default_rng(0).uniform(1, 2, (600, 12))
    return x, np.where((x[:, 3] > 1.5) ^ (x[:, 8] > 1.5), "attack", "normal")


def test_passes_check_estimator():
    check_estimator(MetaheuristicSelector(population=4, iterations=2), on_skip=None)


def test_finds_the_columns_that_matter_despite_missing_values(needle):
    x, y = needle
    x[::50, 0] = np.nan
    selector = MetaheuristicSelector(random_state=0).fit(x, y)
    assert selector.get_feature_names_out().tolist() == ["x3", "x8"]
    assert (selector.transform(x) == x[:, [3, 8]]).all()


def test_lifts_a_classifier_in_a_pipeline(needle):
    pipeline = make_pipeline(MetaheuristicSelector("bitflip", random_state=0), KNeighborsClassifier())
    plain = cross_val_score(KNeighborsClassifier(), *needle, cv=3).mean()
    assert cross_val_score(pipeline, *needle, cv=3).mean() > max(0.9, plain + 0.1)


@pytest.mark.parametrize("bad", [{"optimizer": "gorilla"}, {"population": 3}, {"fitness_weight": 2}])
def test_a_bad_parameter_is_named(needle, bad):
    with pytest.raises(ValueError, match=next(iter(bad))):
        MetaheuristicSelector(**bad).fit(*needle)


def test_takes_the_infinities_text_and_gaps_that_the_command_takes(needle):
    x, y = needle
    x[::40, 0], x[::30, 8] = np.inf, np.where(x[::30, 8] > 1.5, np.inf, -np.inf)
    frame = pd.DataFrame(x).add_prefix("x")
    frame["x3"] = np.where(x[:, 3] > 1.5, "udp", "tcp")
    frame["x5"] = pd.array([None, *range(599)], "Int64")
    selector = MetaheuristicSelector("BitFlip", random_state=0).set_output(transform="pandas")
    assert selector.fit_transform(frame, y).equals(frame[["x3", "x8"]])


def test_takes_a_rule(needle):
    selector = MetaheuristicSelector("r13", iterations=30, random_state=0).fit(*needle)
    assert selector.support_[[3, 8]].all()


def test_a_balanced_score_keeps_the_column_of_a_rare_class():
    x = np.random.default_rng(0).uniform(1, 2, (3000, 3))
    y = np.where(np.arange(3000) < 20, "rare", np.where(x[:, 0] > 1.5, "scan", "normal"))
    x[:, 1] = y == "rare"

    def kept(scoring):
        selector = MetaheuristicSelector("forward", scoring=scoring, fitness_weight=0.9, random_state=0)
        return selector.fit(x, y).support_.tolist()

    assert kept("accuracy") == [True, False, False]
    assert kept("balanced") == kept("f1") == [True, True, False]


class Fixed(Optimizer):
    columns = (0,)

    def first_population(self):
        return np.isin(range(self.dimensions), self.columns)[None].astype(float)

    def iterate(self):
        yield from self.improve(self.positions.copy())


def test_a_class_of_ones_own_and_its_constants_can_be_tuned_in_a_pipeline(needle):
    pipeline = make_pipeline(MetaheuristicSelector(Fixed, iterations=1), KNeighborsClassifier())
    grid = {"metaheuristicselector__constants": [None, {"columns": (3, 8)}, {"columns": (3, 4)}]}
    tuned = GridSearchCV(pipeline, grid, cv=2).fit(*needle)
    assert tuned.best_estimator_[0].get_feature_names_out().tolist() == ["x3", "x8"]
