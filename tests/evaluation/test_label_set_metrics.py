import numpy as np
import pyarrow as pa
import pytest
from support.corpora import MUSIC

from hierspark import Taxonomy
from hierspark.evaluation.assess import assess
from hierspark.labels.label_sets import LabelSets
from hierspark.labels.marginals import Marginals
from hierspark.metrics import all_metrics
from hierspark.options.evaluation import EvaluateOptions
from hierspark.taxonomy.spelling import MEMBER_SEPARATOR


def test_information_on_a_dag_agrees_with_cafaeval(tmp_path):
    cafa = pytest.importorskip("cafaeval.evaluation")
    random = np.random.default_rng(0)
    edges = {(f"t{v}", f"t{random.integers(v)}") for v in range(1, 40) for _ in range(2)}
    dag = Taxonomy.from_edges(edges)
    truth, predictions = (random.choice(dag.ids[1:], (80, size)).tolist() for size in (3, 2))
    training = random.integers(len(dag), size=300)
    weights = Marginals.from_sets(LabelSets.of(dag, training), np.ones(300)).edge_weight

    def written(name, lines):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text("".join(f"{line}\n" for line in lines))
        return str(tmp_path / name)

    terms = [
        f"[Term]\nid: {term}\nname: {term}\nnamespace: all\n"
        + "".join(f"is_a: {parent} ! parent\n" for child, parent in edges if child == term)
        for term in dag.ids
    ]
    written(
        "predictions/model",
        (f"{i}\t{t}\t1.0" for i, labels in enumerate(predictions) for t in labels),
    )
    theirs, _ = cafa.cafa_eval(
        written("terms.obo", terms),
        str(tmp_path / "predictions"),
        written("truth", (f"{i}\t{t}" for i, labels in enumerate(truth) for t in labels)),
        ia=written("weights", (f"{t}\t{w}" for t, w in zip(dag.ids, weights, strict=True))),
        no_orphans=True,
        th_step=0.5,
    )
    ours = all_metrics(truth, predictions, dag, marginals=dag.ids[training]).value
    assert not dag.is_tree
    assert ours[["missed_information", "wrong_information", "h_f1"]].tolist() == pytest.approx(
        theirs[["ru_w", "mi_w", "f_micro"]].iloc[0].tolist()
    )


def test_the_constant_baseline_may_be_a_set():
    labels = [MEMBER_SEPARATOR.join(["jazz", "sport"]), "jazz", "sport", "vivaldi"]
    sums = dict.fromkeys(["rows", "weight", "squared_weight"], np.array([20, 3, 3, 3]))
    groups = pa.table({"label": labels, "prediction_0": ["jazz"] * 4, **sums})
    assessment = assess(lambda apply: apply(groups), ["jazz"], MUSIC, None, EvaluateOptions())
    one_node, _, constant = assessment.values[:, 0, 0]
    assert assessment.reader.baselines[1].text.tolist() == ["jazz | sport"]
    assert constant < one_node


def test_labels_that_always_come_together_do_not_narrow_an_interval():
    def interval(label):
        return all_metrics([label] * 20, [label, "ALL"] * 10, MUSIC).loc["accuracy_level_1"]

    assert interval(["music", "sport"]).tolist() == pytest.approx(interval("music").tolist())
