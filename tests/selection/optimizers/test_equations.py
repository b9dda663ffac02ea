"""One step of each seed paper's methods, against its equations worked out number by number.

Each test scripts the random draws, so it also pins which are made once, for each member or for each
coordinate. The expected values use the papers' symbols and constants, and no code of the product.
"""

from math import cos, exp, sin

import numpy as np
import pytest

from selection.optimizers import OPTIMIZERS
from selection.optimizers.base import Budget

X = [[0.2, 0.6], [0.5, 0.4], [0.7, 0.3], [0.4, 0.8]]  # the first population
FIT = [0.4, 0.1, 0.3, 0.2]
BEST, MEAN = X[1], [0.45, 0.525]
T = 10  # iterations
WORSE = [0.9] * 4
# Draws from 0 to 1: A, B and D for each coordinate, U and V for each member.
A = [[0.1, 0.9], [0.8, 0.3], [0.6, 0.2], [0.35, 0.7]]
B = [[0.45, 0.15], [0.25, 0.95], [0.85, 0.55], [0.05, 0.65]]
D = [[0.75, 0.4], [0.2, 0.6], [0.3, 0.9], [0.5, 0.1]]
U, V = [0.9, 0.3, 0.6, 0.2], [0.15, 0.7, 0.4, 0.85]
NORMAL = [[0.3, -0.5], [-0.2, 0.4], [0.1, -0.3], [-0.4, 0.2]]
R1, R2 = [2, 3, 0, 1], [3, 0, 1, 2]  # random members, never the member itself
OFFSETS = [2, 2, 2, 2]  # from each member to R1


class Dice:
    """Stands in for numpy's generator, and deals the scripted draws in order."""

    def __init__(self, *draws):
        self.draws = [X, *draws]
        self.chances = None

    def random(self, size=None):
        return np.reshape(self.draws.pop(0), () if size is None else size).copy()

    standard_normal = random

    def uniform(self, low, high, size=None):
        return low + (high - low) * self.random(size)

    def integers(self, low, high=None, size=None):
        drawn = self.random(size)
        assert all(number in (range(low) if high is None else range(low, high)) for number in drawn.flat)
        return drawn

    def choice(self, among, size, p=None):
        self.chances = p
        return (np.arange(among) if isinstance(among, int) else among)[self.random(size)]


def begin(name, *draws, **constants):
    method = OPTIMIZERS[name](2, Budget(4, T), Dice(*draws), **constants)
    method.tell(np.array(FIT))
    return method


def each(formula, members=range(4)):
    return [[min(max(formula(i, j), 0), 1) for j in range(2)] for i in members]


def assert_asks(method, expected):
    assert method.ask().positions == pytest.approx(np.array(expected), abs=1e-9)


def c_and_l(r4, l_draw):
    C = (cos(2 * r4) + 1) * (1 - 1 / T)  # eqs. 3, 4
    return C, C * (2 * l_draw - 1)  # eq. 5


def vigilance(i, j):
    k = R1[i]
    A1 = 1 * exp(-FIT[i] / sum(FIT) * 4)  # eq. 17
    A2 = 1 * exp((FIT[i] - FIT[k]) / abs(FIT[k] - FIT[i]) * 4 * FIT[k] / sum(FIT))  # eq. 18
    return X[i][j] + A1 * (MEAN[j] - X[i][j]) * B[i][j] + A2 * (X[k][j] - X[i][j]) * (2 * D[i][j] - 1)


def gto_exploration(r4):
    """The draws of eq. 2, in which members 0 and 2 go to another gorilla, 1 to a known place, 3 anywhere."""
    C, L = c_and_l(r4, 0.7)

    def equation_2(i, j):
        if i == 3:
            return B[i][j]
        if U[i] >= 0.5:
            return (U[i] - C) * X[R1[i]][j] + L * (C * (2 * A[i][j] - 1) * X[i][j])
        return X[i][j] - L * (L * (X[i][j] - X[R2[i]][j]) + V[i] * (X[i][j] - X[R1[i]][j]))

    return [r4, 0.7, A, U, R1, R2, R1, V, U, [0.5, 0.04, 0.031, 0.029], B], each(equation_2)


def test_gto_explores_and_follows_the_silverback():
    draws, XY = gto_exploration(r4=0.8)  # C = 0.874, above W
    method = begin("gto", *draws)
    assert_asks(method, XY)
    method.tell(np.array(WORSE))
    L = c_and_l(0.8, 0.7)[1]
    g = 2**L
    M = [(abs(sum(row[j] for row in XY) / 4) ** g) ** (1 / g) for j in range(2)]  # eqs. 9, 10
    assert_asks(method, each(lambda i, j: L * M[j] * (X[i][j] - BEST[j]) + X[i][j]))  # eq. 8


def test_gto_explores_and_competes():
    draws, XY = gto_exploration(r4=0.85)  # C = 0.784, below W
    method = begin("gto", *draws, V, NORMAL, U)
    assert_asks(method, XY)
    method.tell(np.array(WORSE))

    def equation_11(i, j):
        Q, E = 2 * V[i] - 1, NORMAL[i][j if U[i] >= 0.5 else 0]
        return BEST[j] - (BEST[j] * Q - X[i][j] * Q) * 3 * E

    assert_asks(method, each(equation_11))


def gto_bsa_exploration(r4):
    L, NF = c_and_l(r4, 0.9)[1], sin(1 - 1 / T)

    def equation_23(i, j):
        CR = 2 * A[i][j] - 1
        return X[i][j] - CR * NF * L * (L * (X[i][j] - X[R1[i]][j]) + (X[i][j] - X[R2[i]][j]))

    return [r4, 0.9, R1, R2, A], each(equation_23)


def test_gto_bsa_explores_and_follows_the_silverback():
    draws, XY = gto_bsa_exploration(r4=0.8)
    method = begin("gto-bsa", *draws, B)
    assert_asks(method, XY)
    method.tell(np.array([0.35, 0.9, 0.05, 0.2]))  # 0 and 2 move, and 2 is the new silverback
    Y, L, NF = [XY[0], X[1], XY[2], X[3]], c_and_l(0.8, 0.9)[1], sin(1 - 1 / T)
    equation_24 = each(lambda i, j: Y[i][j] + (2 * B[i][j] - 1) * NF * L * abs(Y[i][j] - Y[2][j]))
    assert_asks(method, equation_24)


def test_gto_bsa_explores_and_keeps_watch():
    draws, XY = gto_bsa_exploration(r4=0.85)
    method = begin("gto-bsa", *draws, OFFSETS, B, D)
    assert_asks(method, XY)
    method.tell(np.array(WORSE))
    assert_asks(method, each(vigilance))  # eq. 16


def test_bsa_forages_and_keeps_watch():
    rand = [0.81, 0.99, 0.5, 0.98]  # against P = 0.83, 0.94, 0.88 and 0.97
    method = begin("bsa", B, A, rand, V, OFFSETS, B, D, A, B, [0] * 4, V, OFFSETS, B, D)
    x = each(lambda i, j: vigilance(i, j) if i in (1, 3) else X[i][j] + (BEST[j] - X[i][j]) * 1.5 * A[i][j])
    assert_asks(method, x)
    method.tell(np.array(WORSE))  # so each bird's best place, p, is still X

    def equation_15(i, j):
        return x[i][j] + (X[i][j] - x[i][j]) * 1.5 * A[i][j] + (BEST[j] - x[i][j]) * 1.5 * B[i][j]

    assert_asks(method, each(equation_15))


def test_bsa_flies():
    # By its draw the best bird would scrounge and the worst produce. Rule 4 overrides both.
    method = begin("bsa", [0.1, 0.9, 0.9, 0.1], [1, 0, 0, 1], NORMAL, U, A, flight_interval=1)

    def equations_19_and_20(i, j):
        if i in (1, 3):
            return X[i][j] + NORMAL[i][j] * X[i][j]
        return X[i][j] + (X[{0: 3, 2: 1}[i]][j] - X[i][j]) * (0.5 + 0.4 * U[i]) * A[i][j]

    assert_asks(method, each(equations_19_and_20))


def test_cgo_makes_four_seeds_and_replaces_the_worst():
    order = [[0.1, 0.2, 0.3, 0.4], [0.4, 0.3, 0.2, 0.1], [0.2, 0.3, 0.1, 0.4], [0.3, 0.1, 0.4, 0.2]]
    groups = [[0], [3, 2], [2, 0, 1], [1, 3, 0, 2]]  # the first 1, 2, 3 and 4 members in those orders
    MG = [[sum(X[k][j] for k in group) / len(group) for j in range(2)] for group in groups]
    delta, epsilon = [0, 1, 1, 0], [1, 0, 0, 1]
    draws = [draw for Rand in (A, B, D) for draw in (Rand, [delta, epsilon], [0, 1, 2, 3], U, V)]
    method = begin("cgo", order, [1, 2, 3, 4], *draws, A, [1, 1, 2, 1], B)
    moved = [[0], [1], [0, 1], [0]]

    def alpha(R, i, j):  # eq. 6: member i takes its i-th form
        return [R[i][j], 2 * R[i][j], delta[i] * R[i][j] + 1, epsilon[i] * R[i][j] + epsilon[i]][i]

    seeds = [
        *each(lambda i, j: X[i][j] + alpha(A, i, j) * (U[i] * BEST[j] - V[i] * MG[i][j])),  # eq. 2
        *each(lambda i, j: BEST[j] + alpha(B, i, j) * (U[i] * X[i][j] - V[i] * MG[i][j])),  # eq. 3
        *each(lambda i, j: MG[i][j] + alpha(D, i, j) * (U[i] * X[i][j] - V[i] * BEST[j])),  # eq. 4
        *each(lambda i, j: X[i][j] + (j in moved[i]) * (2 * B[i][j] - 1)),  # eq. 5
    ]
    assert_asks(method, seeds)
    method.rng = np.random.default_rng(0)
    method.tell(np.array([0.9] * 5 + [0.15] + [0.9] * 9 + [0.05]))
    assert method.positions == pytest.approx(np.array([seeds[15], X[1], seeds[5], X[3]]))


def test_pso_keeps_its_velocity_under_a_falling_inertia():
    method = begin("pso", B, A, B, D)
    v = [[2 * A[i][j] * (BEST[j] - X[i][j]) for j in range(2)] for i in range(4)]
    x = each(lambda i, j: X[i][j] + v[i][j])
    assert_asks(method, x)
    method.tell(np.array([0.35, 0.9, 0.9, 0.9]))
    pbest, w = [x[0], *X[1:]], 0.9 - (0.9 - 0.2) * 2 / T

    def second(i, j):
        own, social = 2 * B[i][j] * (pbest[i][j] - x[i][j]), 2 * D[i][j] * (BEST[j] - x[i][j])
        return x[i][j] + w * v[i][j] + own + social

    assert_asks(method, each(second))


def test_gwo_moves_to_the_mean_of_three_leaders_orders():
    r1, r2, a = [A, B, D], [B, D, A], 2 - 2 * 1 / T

    def order(k, i, j):
        leader = [X[1], X[3], X[2]][k][j]
        distance = abs(2 * r2[k][i][j] * leader - X[i][j])  # eqs. 3.4, 3.5
        return leader - (2 * a * r1[k][i][j] - a) * distance  # eqs. 3.3, 3.6

    assert_asks(begin("gwo", r1, r2), each(lambda i, j: sum(order(k, i, j) for k in range(3)) / 3))


def test_ffa_moves_each_firefly_towards_every_brighter_one():
    ranked, noise = [X[1], X[3], X[2], X[0]], [A, B, D]
    alpha = 0.5 * (1e-4 / 0.9) ** (1 / T)

    def flown(i):
        x = ranked[i]
        for k, brighter in enumerate(ranked[:i]):
            r_squared = (x[0] - brighter[0]) ** 2 + (x[1] - brighter[1]) ** 2
            beta = (1 - 0.2) * exp(-1 * r_squared) + 0.2
            x = [x[j] * (1 - beta) + brighter[j] * beta + alpha * (noise[k][i][j] - 0.5) for j in range(2)]
        return x

    assert_asks(begin("ffa", A[1:], B[2:], D[3:], []), each(lambda i, j: flown(i)[j]))


def test_ga_breeds_by_roulette_and_keeps_two_elites():
    mutation = [[0.5, 0.5], [0.5, 0.5], [0.5, 0.011], [0.009, 0.5]]
    method = begin("ga", [R1, R2], [0, 1, 1, 0], mutation, A)
    assert method.rng.chances == pytest.approx([0.1, 0.4, 0.2, 0.3])
    children = [[X[0][0], X[1][1]], [A[3][0], X[2][1]]]
    assert_asks(method, children)
    method.rng = np.random.default_rng(0)
    method.tell(np.array([0.7, 0.8]))
    assert method.positions.tolist() == [X[1], X[3], *children]


PINS = {
    "gto": test_gto_explores_and_follows_the_silverback,
    "gto-bsa": test_gto_bsa_explores_and_follows_the_silverback,
    "bsa": test_bsa_forages_and_keeps_watch,
    "cgo": test_cgo_makes_four_seeds_and_replaces_the_worst,
    "pso": test_pso_keeps_its_velocity_under_a_falling_inertia,
    "gwo": test_gwo_moves_to_the_mean_of_three_leaders_orders,
    "ffa": test_ffa_moves_each_firefly_towards_every_brighter_one,
    "ga": test_ga_breeds_by_roulette_and_keeps_two_elites,
}


@pytest.mark.parametrize("name", PINS)
def test_no_other_optimizer_passes_under_this_name(name, monkeypatch):
    for other in [kind for key, kind in OPTIMIZERS.items() if key != name]:
        monkeypatch.setitem(OPTIMIZERS, name, other)
        with pytest.raises((AssertionError, AttributeError, IndexError, RuntimeError, TypeError, ValueError)):
            PINS[name]()
