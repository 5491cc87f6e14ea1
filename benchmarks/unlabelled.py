"""What hierspark tells without labels, against the truth: on a corpus's test part unless noted."""

import argparse
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from corpora import CORPORA, Corpus
from harness import job, medians, print_table, workspace
from sklearn.metrics import average_precision_score

from hierspark import Model, load_model
from hierspark.evaluation.audit import difference_estimate, inclusion_probabilities, priorities
from hierspark.model.classifier import predictor_from_model
from hierspark.model.reference import ReferenceRows
from hierspark.model.reliability import Reliability
from hierspark.options.prediction import DecodeOptions
from hierspark.spark.unlabelled.sampling import audit_sizes

BUDGET, RUNS = 300, 2000


class Scored:
    """A model's view of some rows, beside their true losses."""

    def __init__(self, model: Model, rows: pd.DataFrame) -> None:
        self.predictor, taxonomy = predictor_from_model(model, DecodeOptions()), model.taxonomy
        self.predicted = self.predictor.choose(self.predictor.read([pa.array(rows.text)]))
        self.closed = self.predicted.closed(taxonomy)
        self.truth = taxonomy.close([[y] if isinstance(y, str) else y for y in rows.label])
        self.expected = self.predictor.expect(self.predicted, self.closed)
        self.loss = self.predictor.forecaster.weights.losses(self.truth, self.closed)
        self.is_exact = (self.truth != self.closed).getnnz(axis=1) == 0


def review(corpus: Corpus, model: Model, _: Path):
    """The stored threshold on the test part; then 200 runs that fit one to a random half of it."""
    rows, random = Scored(model, corpus.test), np.random.default_rng(0)
    forecaster, scores = rows.predictor.forecaster, rows.predicted.scores
    raw, runs = forecaster.expect(scores, rows.closed).accuracy, []
    for _run in range(200):
        fitted, other = np.array_split(random.permutation(len(raw)), 2)
        parts = scores[fitted], rows.closed[fitted], rows.truth[fitted]
        runs.append((Reliability.fit(forecaster, *parts), other))
    for precision in (0.8, 0.9, 0.95):
        if precision > rows.predictor.reliability.precision.max():
            yield [precision, "refused", "", ""]
            continue
        accepted = raw >= rows.predictor.reliability.threshold(precision)
        reached = [
            rows.is_exact[other][raw[other] >= fit.threshold(precision)].mean() >= precision
            for fit, other in runs
            if fit.precision.max() >= precision
        ]
        yield [precision, accepted.mean(), rows.is_exact[accepted].mean(), np.mean(reached)]


def monitor(corpus: Corpus, model: Model, folder: Path):
    halved = corpus.test.assign(text=corpus.test.text.str.split().str[::2].str.join(" "))
    for title, rows in (("unchanged", corpus.test), ("every other word", halved)):
        rows[["id", "text"]].to_parquet(folder / "night.parquet")
        flags = {"input": folder / "night.parquet", "output": folder / "out", "overwrite": True}
        job("monitor", model=folder / "model", **flags)
        value = pd.read_parquet(folder / "out/metrics").set_index("metric").value
        true, findings = Scored(model, rows), pd.read_parquet(folder / "out/per_node").finding
        estimates = value.estimated_risk, true.loss.mean(), value.estimated_accuracy
        changes = value.prediction_drift, value.novelty, findings.count()
        yield [title, *estimates, true.is_exact.mean(), *changes]


def speed(corpus: Corpus, _: Model, folder: Path):
    rows = corpus.test[["text"]].sample(100_000, replace=True, random_state=0)
    rows.assign(id=range(len(rows))).to_parquet(folder / "many.parquet", row_group_size=10_000)
    flags = {"model": folder / "model", "input": folder / "many.parquet", "overwrite": True}
    works = {
        name: partial(job, name, **flags, output=folder / name) for name in ("predict", "monitor")
    }
    times = medians(works)
    yield [*times.values(), times["monitor"] / times["predict"]]


def audit(corpus: Corpus, model: Model, _: Path):
    """Audits of 300 rows, also by a model calibrated on labels that are mostly its own answers."""
    rows, random = Scored(model, corpus.test), np.random.default_rng(0)
    scores = rows.predicted.scores
    flattering = rows.closed.copy().tolil()
    is_kept = random.random(len(rows.loss)) < 0.2
    flattering[is_kept] = rows.truth[is_kept]
    deluded = rows.predictor.calibrated(ReferenceRows(scores, flattering.tocsr()))
    for title, predictor in (
        ("as trained", rows.predictor),
        ("expects a fifth of its loss", deluded),
    ):
        expected = predictor.expect(rows.predicted, rows.closed)
        spread, sizes = audit_sizes(predictor.reliability.loss, expected.loss)
        p, results = expected.accuracy, []
        targets = (rows.loss, expected.loss, spread), (rows.is_exact, p, np.sqrt(p * (1 - p)))
        for _run in range(RUNS):
            priority = priorities(sizes, random.integers(-(2**63), 2**63 - 1, len(sizes)))
            *drawn, first_out = np.argsort(-priority)[: BUDGET + 1]
            inclusion = inclusion_probabilities(sizes[drawn], priority[first_out])
            results.append(
                [
                    difference_estimate(e.sum(), len(y), (y - e)[drawn], s[drawn], inclusion)
                    for y, e, s in targets
                ]
            )
        value, low, high = np.transpose(results)
        truth = np.array([[rows.loss.mean()], [rows.is_exact.mean()]])
        random_variance = rows.loss.var() / BUDGET * (1 - BUDGET / len(sizes))
        coverage = ((low <= truth) & (truth <= high)).mean(axis=1)
        yield [title, (value - truth)[0].mean(), *coverage, random_variance / value[0].var()]


def improve(corpus: Corpus, _: Model, folder: Path):
    """From a random fifth of the training part, two rounds that each label a tenth more."""
    start, budget = corpus.train.sample(frac=0.2, random_state=0), len(corpus.train) // 10
    labelled, folder = {"random": start, "improve": start}, folder / "improve"
    folder.mkdir(exist_ok=True)

    def risk(rows: pd.DataFrame) -> float:
        model = corpus.fit(folder, rows)
        return corpus.score(model.predict(corpus.test).prediction).calibrated_risk

    yield [len(start), *[risk(start)] * 2]
    for _round in range(2):
        pools = {way: corpus.train.drop(rows.index) for way, rows in labelled.items()}
        pools["improve"][["id", "text"]].to_parquet(folder / "pool.parquet", index=False)
        flags = {"input": folder / "pool.parquet", "output": folder / "out", "overwrite": True}
        job("sample", model=folder / "model", budget=budget, goal="improve", **flags)
        is_picked = pools["improve"].id.isin(pd.read_parquet(folder / "out/sample").id)
        picks = pools["random"].sample(budget, random_state=1), pools["improve"][is_picked]
        labelled = {
            way: pd.concat([labelled[way], new]) for way, new in zip(labelled, picks, strict=True)
        }
        yield [len(labelled["random"]), *map(risk, labelled.values())]


def wrong_labels(corpus: Corpus, _: Model, folder: Path):
    """5% of the training labels replaced: half by a nearest label, half by a random row's."""
    from cleanlab.rank import get_label_quality_scores

    taxonomy, rows, random = corpus.taxonomy, corpus.train.copy(), np.random.default_rng(1)
    nodes = np.array([taxonomy.index(label) for label in rows.label])
    labels, given = np.unique(nodes), nodes.copy()
    for number, row in enumerate(random.permutation(len(rows))[: len(rows) // 20]):
        others = labels[labels != nodes[row]]
        nearness = taxonomy.depth[taxonomy.lowest_common_ancestor(others, nodes[row])]
        near, anywhere = others[nearness == nearness.max()], nodes[nodes != nodes[row]]
        given[row] = random.choice(near if number % 2 else anywhere)
    rows.assign(label=taxonomy.ids[given]).to_parquet(folder / "noisy.parquet")
    flags = corpus.flags | {"input": folder / "noisy.parquet", "output": folder / "checked"}
    job("check-labels", **flags, scores=True, overwrite=True)
    checked = pd.read_parquet(folder / "checked/predictions").set_index("id").loc[rows.id]
    subtree = np.stack(checked.scores)
    p_label = np.maximum(subtree - subtree @ taxonomy.edges, 0)[:, labels]
    p_label /= p_label.sum(axis=1, keepdims=True)
    is_planted, classes = given != nodes, np.searchsorted(labels, given)
    theirs = [
        average_precision_score(
            is_planted, -get_label_quality_scores(classes, p_label, method=method)
        )
        for method in ("self_confidence", "normalized_margin", "confidence_weighted_entropy")
    ]
    found = is_planted[checked.is_suspect].mean(), checked.is_suspect[is_planted].mean()
    yield [average_precision_score(is_planted, checked.score), *theirs, *found]


PARTS = {
    review: ["--precision", "accepted", "their precision", "runs that reach it"],
    monitor: [
        "rows",
        "estimated risk",
        "true",
        "estimated accuracy",
        "true",
        "drift",
        "novelty",
        "findings",
    ],
    speed: ["predict, s", "monitor, s", "ratio"],
    audit: ["model", "bias", "coverage: risk", "accuracy", "random labels that one is worth"],
    improve: ["labelled rows", "risk: random picks", "--goal improve"],
    wrong_labels: [
        "average precision",
        "cleanlab: default",
        "margin",
        "entropy",
        "is_suspect: precision",
        "recall",
    ],
}


def main() -> None:
    names = {part.__name__: part for part in PARTS}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="+", choices=names)
    parser.add_argument("--corpus", nargs="+", default=CORPORA)
    parser.add_argument("--work", type=Path, help="a folder that keeps the models between runs")
    flags = parser.parse_args()
    with workspace() as (_, temporary):
        for name in flags.corpus:
            corpus, folder = Corpus.read(name), (flags.work or temporary).resolve() / name
            folder.mkdir(parents=True, exist_ok=True)
            model = (
                load_model(folder / "model") if (folder / "model").exists() else corpus.fit(folder)
            )
            for part in map(names.get, flags.parts):
                print_table(
                    [f"{name}: {PARTS[part][0]}", *PARTS[part][1:]], part(corpus, model, folder), 3
                )


if __name__ == "__main__":
    main()
