"""The Clus ARFF benchmarks, through the jobs.

auprc: each base trains on four fifths of train + valid, and the best on the last fifth is trained
again on all of it. Only that model sees the test part.
phenotype: both methods of Wu, Zhang and Honavar with decision trees, in 5 folds of all rows.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path

import pandas as pd
from harness import data_folder, job, print_table, workspace

SETS = ("eisen_FUN", "Enron", "ImCLEF07A")
BASES = {
    "svm": {},
    "extra trees": {
        "base": "sklearn.ensemble.ExtraTreesClassifier",
        "base_param": ["n_estimators=100", "min_samples_leaf=2"],
    },
    "RBF SVC": {"base": "sklearn.svm.SVC", "base_param": ["C=3"]},
}
# The nearest that scikit-learn has to C4.5.
TREE = {
    "base": "sklearn.tree.DecisionTreeClassifier",
    "base_param": ["criterion=entropy", "min_samples_leaf=2"],
}
IS_VALIDATION = "pmod(xxhash64(id), 5) = 0"


def parts(name: str) -> tuple[list[Path], list[Path]]:
    """The train and valid files, and the test file."""
    files = sorted((data_folder() / "hmc_arff" / name).glob("*.arff*"))
    test = [file for file in files if "test" in file.name.lower()]
    return [file for file in files if file not in test], test


def metric(output: Path, name: str) -> float:
    values = pd.read_parquet(output / "metrics").set_index(["classifier", "metric"]).value
    return float(values["prediction", name])


def auprc(out: Path, base: str, training: dict, test: dict) -> float:
    """Train on the rows that one set of flags names, and score those of the other."""
    taxonomy = {"taxonomy": training["input"][0]}
    learner = {"features_col": "features", "learner": "binarized", **BASES[base]}
    job("train", **taxonomy, **training, **learner, output=out / "model")
    job("predict", model=out / "model", **test, scores=True, output=out / "predicted")
    scored = {"input": out / "predicted/predictions", "marginals": out / "model"}
    job("evaluate", **taxonomy, **scored, scores_col="scores", output=out / "evaluated")
    return metric(out / "evaluated", "auprc")


def chosen_and_tested(name: str, bases: list[str], out: Path) -> list[object]:
    """Each base's validation auprc, the best base, and its test auprc."""
    training, test = parts(name)
    rest, held = ({"input": training, "where": f"{no}({IS_VALIDATION})"} for no in ("NOT ", ""))
    tried = {base: auprc(out / base, base, rest, held) for base in bases if len(bases) > 1}
    best = max(tried, key=tried.__getitem__, default=bases[0])
    result = auprc(out / "final", best, {"input": training}, {"input": test})
    return [name, *tried.values(), best, result]


def phenotype(out: Path) -> Iterator[list[object]]:
    training, test = parts("pheno_FUN")
    rows = {"taxonomy": test[0], "input": training + test, "features_col": "features"}
    for learner in ("binarized", "split"):
        # A fixed temperature keeps the trees' own decisions, as in the paper.
        job("cross-validate", **rows, **TREE, learner=learner, temperature=1, output=out / learner)
        yield [learner, metric(out / learner, "structured_distance")]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("experiment", choices=["auprc", "phenotype"])
    parser.add_argument("--sets", nargs="+", default=SETS)
    parser.add_argument("--bases", nargs="+", default=list(BASES), choices=list(BASES))
    arguments = parser.parse_args()
    with workspace() as (_, out):
        if arguments.experiment == "phenotype":
            print_table(["learner", "structured_distance"], phenotype(out), digits=3)
            return
        bases = arguments.bases
        print_table(
            ["set", *(bases if len(bases) > 1 else []), "chosen", "test auprc"],
            (chosen_and_tested(name, bases, out / name) for name in arguments.sets),
            digits=3,
        )


if __name__ == "__main__":
    main()
