"""The Reuters experiment of Wu, Zhang and Honavar: their Tables 1 and 2 beside ours.

HIERSPARK_DATA=... python benchmarks/reuters.py
"""

import json
from pathlib import Path

import pandas as pd
from harness import data_folder, job, workspace

CONFIG = Path(__file__).resolve().parents[1] / "conf/cross-validate.reuters.yaml"
LEARNERS = ("binarized", "split")
PAPER_DISTANCE = {"binarized": 0.217, "split": 0.251}
# Recall and precision of the binarized learner, and then of the split-based one.
PAPER_LABELS = {
    "grain": (0.993, 0.964, 0.993, 0.968),
    "livestock": (0.766, 0.893, 0.752, 0.917),
    "barley": (0.498, 0.440, 0.454, 0.442),
    "wheat": (0.852, 0.735, 0.859, 0.724),
    "corn": (0.839, 0.721, 0.818, 0.726),
    "oat": (0.270, 0.75, 0.167, 0.75),
    "sorghum": (0.408, 0.560, 0.324, 0.591),
    "l-cattle": (0.146, 0.417, 0.167, 0.339),
    "hog": (0.729, 0.786, 0.717, 0.686),
}


def ours(output: Path, table: str, key: str) -> pd.DataFrame:
    """The model's rows of an evaluation's `table`."""
    return pd.read_parquet(output / table).query("classifier == 'prediction'").set_index(key)


def distance(output: Path) -> str:
    """With its 95% interval."""
    found = ours(output, "metrics", "metric").loc["structured_distance"]
    return f"{found.value:.3f} ({found.low:.3f} to {found.high:.3f})"


def main() -> None:
    data = data_folder() / "reuters_wu2005"
    rows = {
        "taxonomy": data / "taxonomy.csv",
        "input": [data / "train.parquet", data / "test.parquet"],
        "label_col": "labels",
        "text_col": "text",
    }
    with workspace() as (_, folder):
        print("| learner | paper | naive Bayes | the default base |\n|---|---|---|---|")
        for learner in LEARNERS:
            papers, defaults = folder / learner, folder / f"{learner}-defaults"
            job("cross-validate", **rows, learner=learner, config=CONFIG, output=papers)
            job("cross-validate", **rows, learner=learner, output=defaults)
            cells = learner, PAPER_DISTANCE[learner], distance(papers), distance(defaults)
            print("| {} | {} | {} | {} |".format(*cells), flush=True)

        columns = [(learner, name) for learner in LEARNERS for name in ("recall", "precision")]
        found = {learner: ours(folder / learner, "per_node", "node") for learner in LEARNERS}
        print("\n| ours (paper) |", " | ".join(map(" ".join, columns)), "|\n|---|---|---|---|---|")
        for node, paper in PAPER_LABELS.items():
            values = (found[learner].loc[node, name] for learner, name in columns)
            print(
                f"| {node} |",
                " | ".join(map("{:.3f} ({:.3f})".format, values, paper)).replace("nan", "none"),
                "|",
            )

        weights = json.loads((folder / "split/run.json").read_text())["level_weights"]
        print(f"\nThe level weights sum to {sum(weights):.3f} (paper: 1.268).")


if __name__ == "__main__":
    main()
