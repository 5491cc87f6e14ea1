import json
import re
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest
from support.evaluations import made_up_evaluation, made_up_history, with_penalties

from hierspark.report.html import render_report

pytestmark = pytest.mark.portable


def embedded(report, name):
    return json.loads(re.search(f'id="{name}-data">(.*?)</script>', report)[1])


def test_a_large_report_fits_and_keeps_the_nodes_that_matter():
    evaluation = made_up_evaluation(" long näme <&>" * 30, 50_000, 8, classifiers=5, slices=1000)
    report = render_report(evaluation, made_up_history(evaluation))
    drawn = embedded(report, "map")
    assert len(report.encode()) < 10_000_000
    assert len(drawn["nodes"]["node"]) + drawn["leftOut"] == 50_000
    assert drawn["nodes"]["rows"][:500] == evaluation.per_node.support.tolist()[:500]
    assert min(drawn["nodes"]["parent"][1:]) == 0
    assert len(set(embedded(report, "contents")["tables"]["slices"]["slice"])) == 1000


@pytest.mark.parametrize(("own", "expected"), [(False, {1, 2}), (True, {0, 1, 2})])
def test_runs_with_other_frozen_marginals_are_not_comparable(own, expected):
    evaluation = made_up_evaluation()
    evaluation = replace(evaluation, facts=evaluation.facts | {"own_marginals": own})
    report = render_report(evaluation, made_up_history(evaluation))
    trend = embedded(report, "contents")["tables"]["trend"]
    runs = zip(trend["run"], trend["comparable"], strict=True)
    assert {run for run, comparable in runs if comparable} == expected


def test_only_the_business_risks_of_runs_with_other_penalties_are_not_comparable():
    evaluation = with_penalties(made_up_evaluation())
    history = made_up_history(evaluation).assign(marginals_fingerprint="new")
    history["penalties_fingerprint"] = [
        "old" if run == "run 1" else "new" for run in history.run_id
    ]
    trend = embedded(render_report(evaluation, history), "contents")["tables"]["trend"]
    points = zip(trend["run"], trend["metric"], trend["comparable"], strict=True)
    assert {point[:2] for point in points if not point[2]} == {(1, "business_risk")}


def test_the_assets_are_read_from_the_zip(tmp_path):
    root, archive = Path(__file__).parents[2], tmp_path / "hierspark.zip"
    subprocess.run([sys.executable, root / "scripts" / "package", archive], check=True)
    program = (
        f"import sys; sys.path[:0] = {[str(archive), str(root / 'tests')]}\n"
        "from hierspark.report import html\n"
        "from support.evaluations import made_up_evaluation\n"
        "print(html.__file__, 'taxonomyMap' in html.render_report(made_up_evaluation(), None))"
    )
    said = subprocess.check_output([sys.executable, "-c", program], cwd=tmp_path, text=True)
    assert said == f"{archive / 'hierspark' / 'report' / 'html.py'} True\n"


def test_runs_of_another_taxonomy_are_not_comparable_even_by_their_own_marginals():
    evaluation = made_up_evaluation()
    evaluation = replace(evaluation, facts=evaluation.facts | {"own_marginals": True})
    report = render_report(evaluation, made_up_history(evaluation, first_taxonomy="old"))
    trend = embedded(report, "contents")["tables"]["trend"]
    points = zip(trend["run"], trend["taxonomy"], trend["comparable"], strict=True)
    assert set(points) == {(0, 0, False), (1, 1, True), (2, 1, True)}
