import numpy as np
import pytest

from edge_ids.batch.table import Table

KIND = np.dtype([("ip", "2u8"), ("mac", "V6"), ("port", "u2"), ("time", "i8")])


def random_records(rng, size):
    return np.frombuffer(rng.bytes(size * KIND.itemsize), KIND).copy()


def step(rng, table, records):
    """The same random operation on both."""
    size, name = len(records), rng.choice(KIND.names)
    rows, start = rng.permutation(size)[: rng.integers(size + 1)], rng.integers(size + 1)
    records, other = records.copy(), random_records(rng, size)
    match rng.integers(8):
        case 0:
            return table.take(rows), records[rows]
        case 1:
            return table[other["port"] % 4 > 0], records[other["port"] % 4 > 0]
        case 2:
            return table[start // 4 : start + 9], records[start // 4 : start + 9]
        case 3:
            table[name] = records[name] = other[name]
        case 4:
            table.put(rows, {name: other[name][rows]})
            records[name][rows] = other[name][rows]
        case 5:
            table["port"] = records["port"] = start
        case 6:
            return Table.join([table, Table.of(other)]), np.concatenate([records, other])
        case 7:
            assert np.array_equal(table[name], records[name])
    return table, records


@pytest.mark.parametrize("seed", range(30))
def test_a_table_behaves_as_a_structured_array_does(seed):
    rng = np.random.default_rng(seed)
    records = random_records(rng, 40)
    table = Table.of(records.copy())
    for _ in range(12):
        table, records = step(rng, table, records)
    assert table.records().tobytes() == table.copy().records().tobytes() == records.tobytes()


def test_a_selection_keeps_its_values_when_the_table_is_changed():
    table = Table(KIND, 4)
    table["port"] = np.arange(4)
    selection = table.take(np.array([3, 1]))
    table.put(np.array([1]), {"port": 9})
    table["time"] = 7
    assert selection.records()[["port", "time"]].tolist() == [(3, 0), (1, 0)]


def test_a_column_of_two_words_may_be_given_by_its_first():
    table = Table(KIND, 3)
    table["ip"] = np.array([1, 2, 3], ">u4")
    table.put(np.array([0, 1]), {"ip": np.array([[4, 5], [6, 7]])})
    table.put(np.array([1, 2]), {"ip": np.array([8, 9])})
    assert table["ip"].tolist() == [[4, 5], [8, 0], [9, 0]]
