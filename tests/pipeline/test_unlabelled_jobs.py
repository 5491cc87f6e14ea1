"""The loop of nights without labels: predict, monitor, sample, label, evaluate, check."""

import json

import numpy as np
import openpyxl
import pandas as pd
import pytest
from support.corpora import shop_rows

import hierspark
from hierspark import InputError, Taxonomy
from hierspark.cli.main import run_command
from hierspark.metrics import calibrated_risk

QUICK = {"text_col": "text", "word_ngrams": 1, "char_ngrams": "none", "node_text": "none", "c": 1}


@pytest.fixture(scope="module")
def folder(spark, shop, tmp_path_factory):
    path = tmp_path_factory.mktemp("model")
    rows = spark.createDataFrame(shop_rows(2500, 0))
    hierspark.train(rows, Taxonomy.read(shop.taxonomy), **QUICK).save(path / "model")
    return path / "model"


@pytest.fixture(scope="module")
def model(folder):
    return hierspark.load_model(folder)


@pytest.fixture(scope="module")
def night(tmp_path_factory):
    rows = shop_rows(1500, 7)
    rows = rows.assign(id=rows.id.map("{:06}".format), shop=np.where(rows.id % 3, "=a", None))
    path = tmp_path_factory.mktemp("night") / "night.parquet"
    rows.drop(columns="label").to_parquet(path)
    return rows, path


def true_risk(model, rows):
    predicted = model.predict(rows).prediction
    return calibrated_risk(
        rows.label, predicted, model.taxonomy, marginals=shop_rows(2500, 0).label
    )


def values(output):
    return (
        pd.read_parquet(output / "metrics").query("classifier == 'prediction'").set_index("metric")
    )


def test_junk_is_never_accepted(model, night):
    rows = model.predict(["", "zzz qqq", *night[0].text], precision=0.95)
    assert not rows.accepted[:2].any()
    assert rows.label_probability[:2].max() < 0.5 < rows.label_probability.median()
    assert rows.expected_loss[:2].min() > 3 * rows.expected_loss.mean()
    is_right = rows.prediction[2:].to_numpy() == night[0].label
    assert is_right[rows.accepted[2:].to_numpy()].mean() >= 0.95


@pytest.mark.portable
def test_monitor_is_quiet_on_unchanged_rows_and_names_what_changed(
    cli, folder, model, night, tmp_path
):
    rows, path = night
    flags = {"model": folder, "history": tmp_path / "history", "slice_col": "shop"}
    flags["gate"] = ["prediction_drift<=0.05", "novelty<=0.05"]
    cli("monitor", **flags, input=path, run_id="monday", output=tmp_path / "same")
    risk = values(tmp_path / "same").loc["estimated_risk"]
    assert risk.low < true_risk(model, rows) < risk.high
    assert risk.value == pytest.approx(model.predict(rows).expected_loss.mean())
    assert pd.read_parquet(tmp_path / "same/per_node").finding.isna().all()
    slices = pd.read_parquet(tmp_path / "same/slices").query("metric == 'estimated_risk'")
    assert dict(zip(slices.slice.fillna("null"), slices.rows, strict=True)) == {
        "=a": 1000,
        "null": 500,
    }

    changed = pd.concat([rows[rows.label != "020"], *[rows[rows.label == "030"]] * 2])
    changed["text"] = changed.text.where(~changed.label.isin(["010", "011"]), "menword0 <script>")
    changed.to_parquet(tmp_path / "changed.parquet")
    out = tmp_path / "changed"
    cli(
        "monitor",
        **flags,
        input=tmp_path / "changed.parquet",
        run_id="tuesday",
        output=out,
        expect=3,
    )
    nodes = pd.read_parquet(out / "per_node").dropna(subset="finding").set_index("node")
    assert (nodes.finding["030"], nodes.finding["020"]) == ("grew", "shrank")
    assert set(nodes.examples["030"]) <= set(rows.id[rows.label == "030"])
    assert nodes.finding.filter(["men", "010"]).str.contains("doubtful").any()
    assert hierspark.read_history(tmp_path / "history").run_id.unique().tolist() == [
        "monday",
        "tuesday",
    ]


def test_another_systems_scores_are_monitored_with_reference_rows(spark, model, night):
    rows = night[0].assign(
        p=[list(map(float, p**3)) for p in model.predict(night[0], scores=True).scores]
    )
    reference, tonight = spark.createDataFrame(rows[:700][["label", "p"]]), rows[700:]
    scores = {"scores_col": "p", "scores_kind": "subtree"}
    df, taxonomy = spark.createDataFrame(tonight[["p"]]), model.taxonomy
    penalties = pd.DataFrame({"node": ["home"], "missed": [5]})
    result = hierspark.monitor(df, taxonomy, **scores, reference=reference)
    predicted = hierspark.decode_scores(np.stack(tonight.p), taxonomy, scores_kind="subtree")
    estimate = result.metrics.set_index("metric").value
    accuracy = (predicted.prediction.to_numpy() == tonight.label).mean()
    assert estimate["estimated_accuracy"] == pytest.approx(accuracy, abs=0.05)
    priced = hierspark.monitor(df, taxonomy, **scores, reference=reference, penalties=penalties)
    assert "estimated_business_risk" in set(priced.metrics.metric) - set(estimate.index)
    with pytest.raises(InputError, match="needs `reference`"):
        hierspark.monitor(df, taxonomy, **scores)

    # The reference's labels tell which nodes are rare.
    shares = rows.label[:700].value_counts(normalize=True)
    common = hierspark.monitor(df, taxonomy, **scores, reference=reference, min_mass=0.15)
    predicted_rows = common.per_node.set_index("node").rows
    assert predicted_rows[shares.index[shares > 0.16]].min() > 0
    assert predicted_rows.get(shares.idxmin(), 0) == 0


def test_a_table_row_of_zeros_is_not_novel(spark, shop):
    rows = shop_rows(600, 0)
    flags = pd.DataFrame(np.random.default_rng(0).random((600, 12)) < 0.1).add_prefix("flag")
    assert (~flags.any(axis=1)).mean() > 0.2
    df = spark.createDataFrame(rows.join(flags))
    model = hierspark.train(df, Taxonomy.read(shop.taxonomy), features_col=list(flags), c=1)
    assert hierspark.monitor(df, model).metrics.set_index("metric").value["novelty"] < 0.05


def test_an_evaluation_is_not_compared_with_a_monitor_in_the_history(spark, model, night, tmp_path):
    df = spark.createDataFrame(night[0][:200].assign(prediction="030"))
    hierspark.monitor(df, model, history=tmp_path, run_id="a")
    marginals = hierspark.label_marginals(df, model.taxonomy, smoothing=1)
    result = hierspark.evaluate(
        df, model.taxonomy, marginals=marginals, history=tmp_path, run_id="b"
    )
    assert not [caution for caution in result.cautions if "last run" in caution]


@pytest.mark.portable
def test_a_workbook_that_people_fill_in_estimates_the_whole_table(
    cli, folder, model, night, tmp_path
):
    rows, path = night
    audit = tmp_path / "audit"
    cli("sample", model=folder, input=path, budget=200, keep_col="shop", output=audit)
    sample = pd.read_parquet(audit / "sample")
    assert (len(sample), *sample.columns[:5]) == (
        200,
        "id",
        "text",
        "shop",
        "prediction",
        "inclusion_probability",
    )
    assert (1 / sample.inclusion_probability).sum() == pytest.approx(len(rows), rel=0.3)

    book = openpyxl.load_workbook(audit / "to_label.xlsx")
    header, *lines = book.active.iter_rows()
    assert [cell.value for cell in header][:4] == ["id", "text", "shop", "predicted"]
    assert {cell.data_type for line in lines for cell in line if cell.value} == {"s"}
    label_of = rows.set_index("id").label
    for line in lines[10:]:
        line[-1].value = model.taxonomy.path(label_of[line[0].value])
        line[0].value = int(line[0].value)  # as a spreadsheet may
    book.save(tmp_path / "filled.xlsx")
    out = tmp_path / "audited"
    said = cli(
        "evaluate",
        sample=audit,
        input=tmp_path / "filled.xlsx",
        gate="calibrated_risk<=9",
        output=out,
    )
    risk = values(out).loc["calibrated_risk"]
    assert risk.low < true_risk(model, rows) < risk.high
    assert "10 of the sample's 200 rows came back without" in said.out
    assert json.loads((out / "run.json").read_text())["rows"]["unlabelled"] == 10

    (tmp_path / "other.csv").write_text("id,label\nnowhere,030\n")
    said = cli(
        "evaluate", sample=audit, input=tmp_path / "other.csv", output=tmp_path / "no", expect=2
    )
    assert "not in the sample: 'nowhere'" in said.err


@pytest.mark.parametrize("goal", ["measure", "improve"])
def test_a_seed_gives_the_same_sample_under_any_partitioning(spark, model, night, goal):
    df = spark.read.parquet(str(night[1]))
    first, second, other = (
        hierspark.sample(rows, model, budget=30, goal=goal, seed=seed).toPandas().sort_values("id")
        for rows, seed in ((df, 1), (df.repartition(3, "text"), 1), (df, 2))
    )
    pd.testing.assert_frame_equal(first.reset_index(drop=True), second.reset_index(drop=True))
    assert set(first.id) != set(other.id)
    assert first.expected_loss.mean() > 1.5 * model.predict(night[0]).expected_loss.mean()


def test_check_labels_finds_planted_errors_and_a_category_under_two_names(cli, shop, tmp_path):
    rows, random = shop_rows(1200, 0), np.random.default_rng(1)
    rows.loc[(rows.label == "021") & (random.random(1200) < 0.5), "label"] = "022"
    planted = rows.index[rows.label == "030"][:8]
    rows.loc[planted, "label"] = "010"
    rows.loc[rows.index[rows.label == "020"][0], "label"] = "unheard of"
    rows.to_parquet(tmp_path / "rows.parquet")
    flags = {"taxonomy": shop.taxonomy, "input": tmp_path / "rows.parquet", "on_invalid": "skip"}
    cli("check-labels", **flags, **QUICK, folds=2, output=tmp_path / "out")
    suspects = pd.read_parquet(tmp_path / "out/suspects").set_index("id")
    assert (len(suspects), *suspects.columns) == (
        1200,
        "label",
        "suggestion",
        "score",
        "is_suspect",
    )
    assert suspects.label[suspects.score.idxmax()] == "unheard of"
    assert suspects.score.rank(pct=True)[planted].min() > 0.9
    assert (suspects.suggestion[planted] == "030").sum() >= 7  # a text may lack its words
    pairs = pd.read_parquet(tmp_path / "out/confused_pairs")
    assert (pairs.node[0], pairs.other[0]) == ("021", "022")


def test_a_model_without_held_out_rows_asks_for_a_reference(spark, shop, night, tmp_path, capsys):
    taxonomy, df = Taxonomy.read(shop.taxonomy), spark.read.parquet(str(shop.train))
    model = hierspark.train(df, taxonomy, **QUICK, temperature=0.25)
    model.save(tmp_path / "m")
    flags = ["monitor", f"--model={tmp_path}/m", f"--input={night[1]}", f"--output={tmp_path}/o"]
    assert run_command(flags) == 2
    assert "give labelled --reference rows" in capsys.readouterr().err
    assert run_command([*flags, f"--reference={shop.test}"]) == 0
    with pytest.raises(InputError, match="needs held-out rows"):
        model.predict(["a"], precision=0.9)


@pytest.mark.slow
@pytest.mark.parametrize("shape", ["label sets", "a DAG"])
def test_the_loop_works_on(cli, shop, tmp_path, shape):
    rows, taxonomy = shop_rows(900, 0), tmp_path / "taxonomy.csv"
    taxonomy.write_text(shop.taxonomy.read_text() + "011,home,Hats\n" * (shape == "a DAG"))
    if shape == "label sets":
        has_card = rows.id % 5 == 0
        rows["text"] = rows.text.where(~has_card, rows.text + " voucher")
        rows["label"] = [
            sorted({y, "NA"} if card else {y}) for y, card in zip(rows.label, has_card, strict=True)
        ]
    rows[:600].to_parquet(tmp_path / "train.parquet")
    rows[600:].to_parquet(tmp_path / "night.parquet")
    training = {"taxonomy": taxonomy, "input": tmp_path / "train.parquet", **QUICK}
    cli("train", **training, output=tmp_path / "model")
    night = {"model": tmp_path / "model", "input": tmp_path / "night.parquet"}
    cli("predict", **night, precision=0.8, output=tmp_path / "p")
    cli(
        "evaluate",
        input=tmp_path / "p/predictions",
        marginals=tmp_path / "model",
        output=tmp_path / "true",
    )
    true = values(tmp_path / "true").value
    cli("monitor", **night, output=tmp_path / "monitor")
    estimate = values(tmp_path / "monitor").value
    assert estimate["estimated_accuracy"] == pytest.approx(true["accuracy"], abs=0.07)

    cli("sample", **night, budget=300, output=tmp_path / "audit")
    sheet = pd.read_excel(tmp_path / "audit/to_label.xlsx", dtype=str)
    labels = rows.set_index(rows.id.astype(str)).label[sheet["id"]]
    sheet["label"] = [y if isinstance(y, str) else "; ".join(y) for y in labels]
    sheet.to_csv(tmp_path / "filled.csv", index=False)
    cli("evaluate", sample=tmp_path / "audit", input=tmp_path / "filled.csv", output=tmp_path / "e")
    names = ["calibrated_risk", "accuracy", "h_f1"]
    assert values(tmp_path / "e").value[names].tolist() == pytest.approx(true[names].tolist())

    cli("check-labels", **training, folds=2, output=tmp_path / "checked")
    suspects = pd.read_parquet(tmp_path / "checked/suspects")
    assert (len(suspects), suspects.score.isna().sum()) == (600, 0)
    assert suspects.is_suspect.mean() < 0.05
