import os
import subprocess
import sys

import pytest

from selection.optimizers import OPTIMIZERS, bsa
from selection.search.methods import load_method
from selection.study.code import fingerprint

SOURCE = '''
import functools
import numpy as np
from selection.optimizers.base import Optimizer

SCALE = np.array([0.5])

@functools.cache
def shrink(share):
    """Falls."""
    return 1 - share

class Drift(Optimizer):
    reach = 1.0

    @property
    def step(self):
        return [shrink(self.progress) * scale for scale in SCALE][0]

    def iterate(self):
        super().start()
        yield from self.improve(self.best + self.step * self.per_coordinate(-1, 1))
'''


def typed_in(source):
    """As in a notebook, where a class has no file."""
    names = {"__name__": "notebook"}
    exec(source, names)
    return fingerprint(load_method(names["Drift"]))


@pytest.mark.parametrize(
    ("old", "new"),
    [("0.5", "0.6"), ("1 - share", "1 + share"), ("1.0", "2.0"), ("(-1, 1)", "(0, 1)"), ("improve", "move")],
)
def test_any_change_to_what_runs_changes_the_fingerprint(old, new):
    assert typed_in(SOURCE.replace(old, new)) != typed_in(SOURCE)


def test_comments_docstrings_and_unused_code_do_not():
    edited = "# A note.\n\nUNUSED = 1\n" + SOURCE.replace("Falls.", "Falls to 0.")
    assert typed_in(edited) == typed_in(SOURCE)


def test_a_change_reaches_the_optimizers_that_use_it_and_no_others(monkeypatch):
    def fingerprints():
        return {name: fingerprint(load_method(name)) for name in OPTIMIZERS}

    before = fingerprints()
    monkeypatch.setattr(bsa.keep_watch, "__code__", (lambda swarm, x, a1, a2: x).__code__)
    assert [name for name, now in fingerprints().items() if now != before[name]] == ["gto-bsa", "bsa"]


def test_another_process_finds_the_same_fingerprints():
    program = (
        "from selection.search.methods import OPTIMIZERS, load_method;"
        "from selection.study.code import fingerprint;"
        "print(*(fingerprint(load_method(name)) for name in OPTIMIZERS))"
    )
    printed = subprocess.check_output(
        [sys.executable, "-c", program], env=os.environ | {"PYTHONHASHSEED": "7"}
    )
    assert printed.decode().split() == [fingerprint(load_method(name)) for name in OPTIMIZERS]
