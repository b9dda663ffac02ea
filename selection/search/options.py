from selection.options import CLASSIFIER_NAMES, DATASET_NAMES, SearchOptions, Source

__all__ = ["CLASSIFIER_NAMES", "DATASET_NAMES", "SearchOptions", "Source"]
