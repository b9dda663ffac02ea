import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge_ids.capture.timeline import Timeline
from tests.builders import as_traffic, packets

START = 1_700_000_000_000
YEAR = 365 * 86_400_000


def repair(stamps, batch=1000):
    timeline = Timeline()
    batches = (as_traffic(packets(stamps[start : start + batch])) for start in range(0, len(stamps), batch))
    times = np.concatenate([part.frames["time"] for part in timeline.repair(batches)]).tolist()
    return times, [timeline.wall_time(time) for time in times]


def regular(count, step):
    return [START + step * number for number in range(count)]


@given(st.lists(st.sampled_from([0, 1, 900, 60_000, YEAR]), min_size=1, max_size=60))
def test_stamps_in_order_are_left_alone(gaps):
    stamps = (START + np.cumsum(gaps)).tolist()
    assert repair(stamps) == (stamps, stamps)


@pytest.mark.parametrize("step", [1, 30_000])
@pytest.mark.parametrize("stray", [START + YEAR, START + 86_400_000, 0])
@pytest.mark.parametrize(("place", "count"), [(1, 1), (30, 1), (30, 8), (58, 1)])
def test_strays_move_no_other_packet(step, stray, place, count):
    stamps, expected = regular(60, step), regular(60, step)
    stamps[place : place + count] = [stray] * count
    expected[place : place + count] = [expected[place - 1]] * count
    assert repair(stamps) == (expected, expected)


def test_a_future_first_stamp_does_not_set_the_clock():
    times, _ = repair([START + YEAR, *regular(40, 30_000)])
    assert times == [START, *regular(40, 30_000)]


def test_small_disorder_is_flattened():
    assert repair([START, START + 900, START + 100, START + 950])[0] == [
        START,
        *[START + 900] * 2,
        START + 950,
    ]


@pytest.mark.parametrize("back", [5_000, YEAR])
def test_a_lasting_step_back_keeps_the_gaps_and_the_wall_times(back):
    stamps = regular(100, 10)
    stamps[50:] = [stamp - back for stamp in stamps[50:]]
    times, wall_times = repair(stamps)
    assert np.diff(times).tolist() == [10] * 49 + [1] + [10] * 49
    assert wall_times == stamps


def test_swings_between_two_clocks_do_not_add_up():
    stamps = [stamp - 50 * YEAR * (number // 20 % 2) for number, stamp in enumerate(regular(2_000, 10))]
    times, wall_times = repair(stamps)
    assert times[-1] - times[0] < YEAR
    assert wall_times == stamps


def test_years_past_2038_are_not_negative():
    assert repair([-1000, -500])[0] == [(1000 << 32) - 1000, (1000 << 32) - 500]


JUMPS = st.sampled_from([0, 3, 3, 3, 700, -5, -1_900, -2_100, 9_000, -9_000, 10**9, -(10**9)])


@given(st.lists(st.tuples(JUMPS, st.integers(1, 25)), min_size=1, max_size=25), st.integers(1, 40))
def test_times_never_go_back_and_ignore_batch_borders(runs, batch):
    stamps = START + np.cumsum([gap for jump, length in runs for gap in [jump] + [7] * (length - 1)])
    times, wall_times = repair(stamps)
    assert times == sorted(times)
    assert repair(stamps, batch) == (times, wall_times)
