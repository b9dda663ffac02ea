"""How a report shows each measure."""

from typing import NamedTuple

from selection.metrics import RATES
from selection.options import ScoreName


class Display(NamedTuple):
    title: str
    format: str = ".2%"
    sign: int = -1  # times this, lower is better


_RATE_TITLES = ("Sensitivity", "Specificity", "Precision", "F-measure", "TPR", "TNR", "FPR", "FNR")
MEASURES = {
    "fitness": Display("Fitness", ".4f", 1),
    "accuracy": Display("Accuracy"),
    "balanced_accuracy": Display("Balanced accuracy"),
    "macro_f1": Display("Macro F1"),
    "mcc": Display("MCC", ".3f"),
    "test_accuracy": Display("Held-out accuracy"),
    "test_balanced_accuracy": Display("Held-out balanced"),
    "test_macro_f1": Display("Held-out macro F1"),
    "test_mcc": Display("Held-out MCC", ".3f"),
    "test_attack_accuracy": Display("Attack or normal"),
    "novel_accuracy": Display("Unlike training: accuracy"),
    "novel_balanced_accuracy": Display("Unlike training: balanced"),
    "n_features": Display("Features", ".1f", 1),
    "evaluations": Display("Evaluations", ".0f", 1),
    "seconds": Display("CPU seconds", ".2f", 1),
} | {
    prefix + name: Display(title, sign=1 if name in ("fpr", "fnr") else -1)
    for prefix in ("", "test_")
    for name, title in zip(RATES, _RATE_TITLES, strict=True)
}
HELD_OUT = {  # with shorter titles, for a table of these alone
    "test_accuracy": "Accuracy",
    "test_balanced_accuracy": "Balanced",
    "test_macro_f1": "Macro F1",
    "test_mcc": "MCC",
    "test_attack_accuracy": "Attack or normal",
    "novel_accuracy": "Unlike training",
    "novel_balanced_accuracy": "Unlike, balanced",
}
_OF_SCORE = {"accuracy": "accuracy", "balanced": "balanced_accuracy", "f1": "macro_f1"}


def ranked_measures(score: ScoreName) -> tuple[str, str, str, str]:
    """The fitness, the score in it on the validation and on the held-out rows, and the subset's size."""
    return "fitness", _OF_SCORE[score], "test_" + _OF_SCORE[score], "n_features"
