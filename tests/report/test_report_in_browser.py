import shutil
import sys
from dataclasses import replace

import pandas as pd
import pytest
from playwright.sync_api import expect, sync_playwright
from support.evaluations import (
    ESTIMATE,
    contest,
    crossed,
    made_up_evaluation,
    made_up_history,
    with_added_root,
    with_penalties,
    with_rankings_and_texts,
)

from hierspark.evaluation.probabilities import probability_metric_names
from hierspark.report.html import notebook_view, render_report
from hierspark.report.page import Section, Verdict, render_page

MARKUP = '</script><b>x</b>&lt;"%{x}$y<!--<img src=x>'
CHROMIUM = next(filter(None, map(shutil.which, ["chromium", "chromium-browser"])), None)

pytestmark = pytest.mark.skipif(CHROMIUM is None, reason="there is no chromium on PATH")
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=CHROMIUM, args=["--disable-gpu", "--disable-quic"]
        )


@pytest.fixture
def visit(browser, tmp_path):
    """Opens a page, and fails the test on any error in it or request from it."""
    page, path, problems = browser.new_page(offline=True), tmp_path / "report.html", []
    page.on("pageerror", problems.append)
    page.on("console", lambda said: said.type == "error" and problems.append(said.text))
    page.on("request", lambda sent: sent.url != path.as_uri() and problems.append(sent.url))

    def visit(html):
        path.write_text(html, "utf-8")
        page.goto(path.as_uri())
        return page

    yield visit
    page.close()
    assert problems == []


def point_at(page, target):
    """Move the mouse there. Plotly's labels let events through to what lies below them."""
    target.scroll_into_view_if_needed()
    box = target.bounding_box()
    page.mouse.move(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2, steps=2)


def click_tile(page, text):
    point_at(page, page.locator("#map text.slicetext", has_text=text).first)
    page.mouse.down()
    page.mouse.up()


@pytest.mark.portable
def test_markup_is_text_everywhere_and_the_map_zooms(visit):
    evaluation = made_up_evaluation(MARKUP)
    page = visit(render_report(evaluation, made_up_history(evaluation, MARKUP)))
    first, second = evaluation.facts["classifiers"]
    expect(page.locator("h1")).to_have_text(
        f"{first} (the champion) beats {second}. "
        f"{first} fails the gate gate{MARKUP}; {second} fails the gate gate{MARKUP}."
    )
    expect(page.locator("#verdict")).to_have_class("bad")
    for section in ("verdict", "metrics", "misses", "costliest", "changes", "slices", "trend"):
        expect(page.locator(f"#{section}")).to_contain_text(f"model 1{MARKUP}")
    expect(page.locator("#costliest")).to_contain_text(f"id{MARKUP}")
    expect(page.locator("#metrics details")).to_contain_text("novel")
    expect(page.locator("#slices .ytick").first).to_contain_text("slice 0</script><b>")
    expect(page.locator("#trend .xtick").first).to_contain_text("run 0</scr")
    expect(page.locator("#map text.slicetext").first).to_have_text(f"node 0{MARKUP}")
    point_at(page, page.locator("#curve .point").last)
    expect(page.locator("#curve .hovertext")).to_contain_text(MARKUP)
    point_at(page, page.locator("#map text.slicetext", has_text="node 1<").first)
    expect(page.locator("#map .hovertext")).to_contain_text(f"node 1{MARKUP}")
    assert page.locator("img, svg a, b b, tspan[style*=bold]").count() == 0

    path = page.locator("#map nav button")
    click_tile(page, "node 1<")
    expect(path).to_have_text([f"node 0{MARKUP}", f"node 1{MARKUP}"])
    expect(page.locator("#map .slice")).to_have_count(13)
    page.locator("#map .switch button").last.click()
    colour = page.locator("#map .js-plotly-plot").evaluate("map => map.data[0].marker.colors[0]")
    assert colour == pytest.approx(evaluation.per_node.mean_loss.iloc[40 + 1], abs=1e-4)
    page.locator("#costliest button.link").click()
    expect(path.last).to_have_text(f"node 2{MARKUP}")
    path.first.click()
    expect(path).to_have_count(1)


def test_beating_a_vendor_reads_as_a_win_and_the_added_root_as_no_answer(visit):
    evaluation = contest({"ours": 1, "vendor": 2}, "ours", {"ours": True, "vendor": True})
    page = visit(render_report(with_added_root(evaluation), None))
    expect(page.locator("h1")).to_have_text(
        "ours (the champion) beats vendor. vendor fails as a challenger; ours passes."
    )
    expect(page.locator(".finding").first).to_contain_text(
        "vendor as a challenger: it is significantly worse than ours"
    )
    assert page.locator(".bad, #invented").count() == 0
    for section in ("metrics", "costliest", "changes", "curve"):
        expect(page.locator(f"#{section}")).to_contain_text("no answer")
    expect(page.locator("#map text.slicetext").first).to_have_text("All rows")
    assert "ALL" not in page.locator("main").text_content()


def test_texts_invented_categories_and_rankings_are_shown(visit):
    text = MARKUP + "x" * (300 - len(MARKUP))
    page = visit(render_report(with_rankings_and_texts(made_up_evaluation(), text), None))
    expect(page.locator("#costliest .example")).to_have_text([f"{text}id id"] * 3)
    expect(page.locator("#invented tbody tr")).to_have_count(50)
    expect(page.locator("#invented tbody tr").first.locator("td")).to_contain_text(
        [f"made up 0{MARKUP}", "4", "10.0%", "not in the taxonomy"]
    )
    expect(page.locator("#invented")).to_contain_text("the 50 commonest")
    for section in ("metrics", "changes", "slices"):
        expect(page.locator(f"#{section}")).to_contain_text("Top-3 risk")
    assert page.locator("img, b b").count() == 0


def test_penalised_nodes_show_their_mistakes_and_costs(visit):
    page = visit(render_report(with_penalties(made_up_evaluation(MARKUP)), None))
    cells = page.locator("#penalised tbody tr").first.locator("td")
    figures = ["9", "7", "1,234.50", "3", "6.00", "0.00", "10.0%"]
    expect(cells).to_have_text([f"node 0{MARKUP}n0{MARKUP}", *figures])
    expect(page.locator("#verdict")).to_contain_text("business risk +0.100")
    expect(page.locator("#slices thead")).to_contain_text("Business riskCalibrated risk")


def test_probabilities_are_charted_by_level_for_those_that_have_scores(visit):
    evaluation = made_up_evaluation(MARKUP, classifiers=3)
    first, second, third = evaluation.facts["classifiers"]
    metrics = [
        evaluation.metrics,
        crossed(classifier=first, metric=probability_metric_names(3), **ESTIMATE),
        crossed(classifier=second, metric="confidence_error", **ESTIMATE),
    ]
    page = visit(render_report(replace(evaluation, metrics=pd.concat(metrics)), None))
    expect(page.locator("#probabilities tbody tr")).to_contain_text([first, second])
    expect(page.locator("#probabilities")).not_to_contain_text(third)
    expect(page.locator("#probabilities .point")).to_have_count(6)


def test_a_flat_taxonomy_of_50000_nodes_is_shown_a_page_at_a_time(visit):
    page = visit(render_report(made_up_evaluation("", size=50_000, fanout=50_000), None))
    click_tile(page, "49,849 smaller nodes")
    expect(page.locator("#map text.slicetext", has_text="49,699 smaller nodes")).to_have_count(1)
    expect(page.locator("#map .slice")).to_have_count(152)


def test_a_notebook_shows_the_report_without_its_empty_sections(visit):
    evaluation = made_up_evaluation(MARKUP, classifiers=1, slices=0)
    empty = ("gates", "subtrees", "confusions", "curve")
    evaluation = replace(evaluation, **{name: getattr(evaluation, name)[:0] for name in empty})
    view = notebook_view(render_report(evaluation, None))
    frame = visit(f'<meta charset="utf-8">{view}').frame_locator("iframe")
    expect(frame.locator("h1")).to_have_text(f"Calibrated risk: model 0{MARKUP}, 0.500 nats")
    expect(frame.locator("h2")).to_have_text(
        ["Metrics", "How predictions miss", "Where the loss is"]
    )
    expect(frame.locator("#map .slice")).to_have_count(13)


def test_without_plotly_the_tables_remain(visit, monkeypatch):
    monkeypatch.setitem(sys.modules, "plotly", None)
    page = visit(render_report(made_up_evaluation(classifiers=9, slices=1000), None))
    expect(page.locator("#map")).to_contain_text("pip install plotly")
    expect(page.locator("#metrics")).to_contain_text("0.500 (0.400 to 0.600)")
    page.locator("#slices select").select_option("model 8")
    expect(page.locator("#slices tbody tr")).to_have_count(6000 // 9)
    expect(page.locator("#slices")).to_contain_text("largest of 1,000")


def test_both_trends_mark_a_change_of_taxonomy(visit):
    evaluation = made_up_evaluation()
    history = made_up_history(evaluation, first_taxonomy="old")
    monitored = history[history.classifier == history.classifier.iloc[0]].assign(comparable=True)
    other = render_page("monitor", Verdict("", [], ""), [], monitored)
    for html in (render_report(evaluation, history), other):
        page = visit(html)
        expect(page.locator("main")).to_contain_text("The taxonomy changed before run 1:")
        expect(page.locator(".annotation-text")).to_have_text("new taxonomy")


def test_a_page_of_tables_keeps_text_as_text(visit):
    table = pd.DataFrame({MARKUP: [MARKUP], "Rows": [1234], "Risk": [0.5], "Examples": [[MARKUP]]})
    verdict = Verdict(MARKUP, [MARKUP], MARKUP, passed=False)
    page = visit(render_page(MARKUP, verdict, [Section(MARKUP, MARKUP, table)]))
    expect(page.locator("#verdict.bad h1")).to_have_text(MARKUP)
    expect(page.locator("td")).to_have_text([MARKUP, "1,234", "0.500", MARKUP])
