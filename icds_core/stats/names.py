"""The names of the metrics, as the tables hold them and as people read them."""

GRADED_METRICS = ("pearson", "spearman", "harmonic_mean")
BINARY_METRICS = ("roc_auc",)
ON_RATINGS = "_on_ratings"  # ends the name of a metric over the single ratings
FISHER_MEAN = "_fisher_mean"  # ends the name of a metric's mean over a dataset's subsets
AGREEMENT = "rater_agreement"

METRIC_TITLES = {"pearson": "Pearson", "spearman": "Spearman", "harmonic_mean": "harmonic", "roc_auc": "ROC-AUC"}
_LONG_TITLES = METRIC_TITLES | {"harmonic_mean": "harmonic mean"}
_ENDINGS = {"": "", ON_RATINGS: " on single ratings", FISHER_MEAN: ", Fisher mean of the subsets"}


def metric_title(metric: str) -> str:
    titles = {
        name + ending: title + words for name, title in _LONG_TITLES.items() for ending, words in _ENDINGS.items()
    }
    return titles.get(metric, metric.replace("_", " "))
