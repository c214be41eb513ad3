"""The names of the metrics, as the tables hold them and as people read them."""

GRADED_METRICS = ("pearson", "spearman", "harmonic_mean")
BINARY_METRICS = ("roc_auc",)
ON_RATINGS = "_on_ratings"  # ends the name of a metric over the single ratings
FISHER_MEAN = "_fisher_mean"  # ends the name of a metric's mean over a dataset's subsets
AGREEMENT = "rater_agreement"
MAP, CHANGE = "map", "change"
IN_BOUND = "merges_in_bound"  # no score, but a fact about the composition
NO_FREQUENCY = "tokens have no frequency, and count as the rarest word"  # in a note, after their number
NOT_CORRELATIONS = (*BINARY_METRICS, MAP, IN_BOUND)

METRIC_TITLES = {"pearson": "Pearson", "spearman": "Spearman", "harmonic_mean": "harmonic", "roc_auc": "ROC-AUC"}
METRIC_TITLES |= {MAP: "MAP", CHANGE: "change"}
_LONG_TITLES = METRIC_TITLES | {"harmonic_mean": "harmonic mean", CHANGE: "correlation of the change"}
_ENDINGS = {"": "", ON_RATINGS: " on single ratings", FISHER_MEAN: ", Fisher mean of the subsets"}


def metric_title(metric: str) -> str:
    titles = {
        name + ending: title + words for name, title in _LONG_TITLES.items() for ending, words in _ENDINGS.items()
    }
    return titles.get(metric, metric.replace("_", " "))
