"""Real captures and generated ones behind one interface, so that workers can share either."""

import gc
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from joblib import Parallel, delayed
from tqdm import tqdm

from selection.data.manifest import Capture
from selection.scenarios import write_scenario

Result = TypeVar("Result")


@dataclass(frozen=True)
class Scenario:
    name: str
    seed: int
    number: int


CaptureSource = Capture | Scenario


def scenarios(names: Sequence[str], seed: int, numbers: range) -> list[CaptureSource]:
    return [Scenario(name, seed, number) for name in names for number in numbers]


@contextmanager
def on_disk(source: CaptureSource) -> Iterator[Capture]:
    if isinstance(source, Capture):
        yield source
        return
    with tempfile.TemporaryDirectory(prefix="edge-ids-") as folder:
        yield write_scenario(Path(folder), source.name, source.seed, source.number)


def for_each(
    work: Callable[[Capture, int], Result], sources: Sequence[CaptureSource], title: str, jobs: int = 1
) -> list[Result]:
    """`work` gets each capture with its place in the list."""

    def run(source: CaptureSource, place: int) -> Result:
        with on_disk(source) as capture:
            result = work(capture, place)
        gc.collect(1)  # a pipeline's parts refer to each other, and hold megabytes in few objects
        return result

    results = Parallel(jobs, return_as="generator")(delayed(run)(s, place) for place, s in enumerate(sources))
    return list(tqdm(results, title, len(sources), leave=False, disable=None, unit="capture"))
