"""Label sets on a DAG against single labels on a tree, on the same WordNet rows."""

from functools import partial
from pathlib import Path

import pandas as pd
from harness import data_folder, job, medians, print_table, workspace

SETTINGS = {
    "text_col": "text",
    "word_ngrams": 1,
    "char_ngrams": "none",
    "c": 0.7,
    "temperature": 0.25,
}


def steps(name: str, label_col: str, folder: Path) -> dict[str, partial]:
    data, out = data_folder() / name, folder / name
    given = {"taxonomy": data / "taxonomy.csv", "label_col": label_col, "overwrite": True}
    train, test = (given | {"input": data / f"{part}.parquet"} for part in ("train", "test"))
    predicted = given | {"input": out / "predict/predictions", "label_col": "label"}
    flags = {
        "marginals": train,
        "cost-matrix": train | {"estimator": "exact", "layout": "path"},
        "train": train | SETTINGS,
        "predict": test | {"model": out / "train"},
        "evaluate": predicted | {"marginals": out / "marginals"},
    }
    return {step: partial(job, step, **flags[step], output=out / step) for step in flags}


def main() -> None:
    with workspace() as (_, folder):
        tree, dag = steps("wordnet_tree", "label", folder), steps("wordnet_dag", "labels", folder)
        times = {step: medians({"tree": tree[step], "dag": dag[step]}, repeats=2) for step in tree}
        rows = [[step, t["tree"], t["dag"], t["dag"] / t["tree"]] for step, t in times.items()]
        print_table(["job", "single labels, s", "sets on a DAG, s", "ratio"], rows)
        metrics = pd.read_parquet(folder / "wordnet_dag/evaluate/metrics")
        shown = metrics[metrics.metric.isin(["calibrated_risk", "h_f1"])]
        print_table(
            ["wordnet_dag", "metric", "value"], shown.iloc[:, :3].to_numpy().tolist(), digits=3
        )


if __name__ == "__main__":
    main()
