"""What a study does unless it is told otherwise. The command's help reads these without loading the rest."""

from typing import Final

PAPER_OPTIMIZERS = ("gto-bsa", "gto", "bsa", "hgs", "mvo", "hho", "pso")  # of the GTO-BSA paper, in its order
RUNS = 25
FEATURES: Final = "all"
FOLDER = "study"
