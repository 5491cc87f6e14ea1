"""The verdict of an evaluation in words: who won, and who failed which gate.

An evaluation does not know which classifier is the reader's own. So every sentence names the one
that it is about, and the failures of those that lost do not colour the result of the winner.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import pandas as pd

from hierspark.evaluation.metrics import BUSINESS_RISK
from hierspark.evaluation.results import EvaluationTables
from hierspark.report.terminal import cell

_MAX_NAMES = 3

Tone = Literal["good", "bad", "mixed", "plain"]


@dataclass(frozen=True)
class Verdict:
    """What a reader should take from an evaluation.

    Attributes
    ----------
    headline : str
        A sentence on who won, and one on the gates.
    tone : {"good", "bad", "mixed", "plain"}
        Whether every gate passed, some failed, only classifiers that lost failed them, or there
        are no gates.
    """

    headline: str
    tone: Tone


def reach_verdict(evaluation: EvaluationTables) -> Verdict:
    """Word the result of the comparisons on the main risk, and of the gates."""
    names, gates, wins = evaluation.facts["classifiers"], evaluation.gates, _wins(evaluation)
    sentences = [_who_won(evaluation, wins)] if len(names) > 1 else []
    if len(gates):
        sentences.append(_who_failed(gates, len(names)))
    if not sentences:
        risk = cell(_risks(evaluation)[names[0]])
        if evaluation.main_risk == BUSINESS_RISK:
            return Verdict(f"Business risk: {names[0]}, {risk}", "plain")
        return Verdict(f"Calibrated risk: {names[0]}, {risk} nats", "plain")
    return Verdict(" ".join(sentences), _tone(gates, {loser for _, loser in wins}))


def is_champion_gate(gates: pd.DataFrame) -> pd.Series:
    """Mark the rows of `gates` that test a challenger against the champion."""
    return gates.threshold.isna()


def _risks(evaluation: EvaluationTables) -> pd.Series:
    metrics = evaluation.metrics
    risks = metrics[metrics.metric == evaluation.main_risk].set_index("classifier").value
    return risks[evaluation.facts["classifiers"]]


def _wins(evaluation: EvaluationTables) -> set[tuple[str, str]]:
    """Collect the (winner, loser) of each significant difference in the main risk."""
    table = evaluation.comparisons
    table = table[(table.metric == evaluation.main_risk) & (table.verdict != "undecided")]
    return {
        (row.classifier, row.versus) if row.verdict == "better" else (row.versus, row.classifier)
        for row in table.itertuples()
    }


def _who_won(evaluation: EvaluationTables, wins: set[tuple[str, str]]) -> str:
    """Compare the champion, or else the classifier of the lowest risk, with all the others."""
    names, champion = evaluation.facts["classifiers"], evaluation.facts["champion"]
    leader = champion or _risks(evaluation).sort_values(kind="stable").index[0]
    better = [name for name in names if (name, leader) in wins]
    worse = [name for name in names if (leader, name) in wins]
    level = [name for name in names if name not in (leader, *better, *worse)]
    clauses = [f"beats {_listed(worse)}"] if worse else []
    clauses += [f"cannot be told from {_listed(level)}"] if level else []
    subject, record = f"{leader} (the champion)" if champion else leader, ", and ".join(clauses)
    if better:
        verb = "beats" if len(better) == 1 else "beat"
        return f"{_listed(better)} {verb} {subject}{record and f', which {record}'}."
    return f"{subject} {record}." if worse else f"No clear winner: {subject} {record}."


def _who_failed(gates: pd.DataFrame, n_classifiers: int) -> str:
    failed = gates[~gates.passed]
    if failed.empty:
        total = "the gate" if len(gates) == 1 else f"all {len(gates)} gates"
        if n_classifiers == 1:
            return f"{gates.classifier.iloc[0]} passes {total}."
        return f"{total.capitalize()} {'is' if len(gates) == 1 else 'are'} passed."
    failing = failed.classifier.unique().tolist()
    if len(failing) > _MAX_NAMES:
        clauses = [f"{_listed(failing)} fail gates"]
    else:
        clauses = [f"{name} {_failure(failed[failed.classifier == name])}" for name in failing]
    if passing := [name for name in gates.classifier.unique() if name not in failing]:
        clauses.append(f"{_listed(passing)} {'passes' if len(passing) == 1 else 'pass'}")
    return f"{'; '.join(clauses)}."


def _failure(failed: pd.DataFrame) -> str:
    """Word the gates that one classifier failed."""
    texts = failed.gate[~is_champion_gate(failed)].tolist()
    if not texts:
        return "fails as a challenger"
    return f"fails the gate {texts[0]}" if len(texts) == 1 else f"fails {len(texts)} gates"


def _tone(gates: pd.DataFrame, losers: set[str]) -> Tone:
    if gates.passed.all():
        return "good" if len(gates) else "plain"
    thresholds = gates[~is_champion_gate(gates)]
    failing = set(thresholds.classifier[~thresholds.passed])
    # If only those that lost have gates, they are the ones that the user cares about.
    has_gated_winner = bool(set(thresholds.classifier) - losers)
    return "mixed" if not failing or (failing <= losers and has_gated_winner) else "bad"


def _listed(names: Sequence[str]) -> str:
    """Join names as a sentence does. Of many, the first few stand for the rest."""
    if len(names) > _MAX_NAMES + 1:
        names = [*names[:_MAX_NAMES], f"{len(names) - _MAX_NAMES} others"]
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))
