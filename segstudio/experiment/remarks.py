"""What the runs have to add to a table of their mean scores."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from statistics import mode

from segstudio.experiment.trial import Run


def unlike_features(runs: Sequence[Run]) -> list[str]:
    """A sentence if the methods did not all see the same, which matters more than the method."""
    users = defaultdict[str, list[str]](list)
    for features, method in dict.fromkeys((run.features, run.method) for run in runs if run.scores):
        users[features].append(method)
    if len(users) < 2:
        return []
    *rare, usual = sorted(users, key=lambda features: len(users[features]))
    named = "; ".join(f"{features} for {', '.join(users[features])}" for features in rare)
    return [f"Features: {named}; {usual} for the others."]


def troubles(runs: Sequence[Run], said_already: str) -> list[str]:
    """For each method, how often it failed and warned, with the gist of its usual reason."""
    totals = Counter(run.method for run in runs)
    reasons = defaultdict[tuple[str, str], list[str]](list)
    for run in runs:
        if run.problem:
            reasons[run.method, "failed"].append(run.problem)
        elif news := [warning for warning in run.warnings if warning not in said_already]:
            reasons[run.method, "warned"].append(news[0])
    return [
        f"{method} {verb} in {len(texts)} of {totals[method]} runs, such as: "
        f"{mode(texts).partition('. ')[0].rstrip('.')}."
        for (method, verb), texts in reasons.items()
    ]
