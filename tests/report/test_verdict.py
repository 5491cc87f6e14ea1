import pytest
from support.evaluations import contest, with_added_root, with_rankings_and_texts

from hierspark.report.summary import summarise
from hierspark.report.verdict import Verdict, reach_verdict

GATE = "accuracy>=0.8"
WON, LEVEL = {"ours": 1, "vendor": 2}, {"ours": 1.2, "vendor": 1.1}


@pytest.mark.parametrize(
    ("risks", "champion", "passed", "headline", "tone"),
    [
        (WON, None, {}, "ours beats vendor.", "plain"),
        (LEVEL, None, {}, "No clear winner: vendor cannot be told from ours.", "plain"),
        (
            WON,
            "ours",
            {"ours": True, "vendor": True},
            "ours (the champion) beats vendor. vendor fails as a challenger; ours passes.",
            "mixed",
        ),
        (
            WON,
            None,
            {"ours": True, "vendor": False},
            f"ours beats vendor. vendor fails the gate {GATE}; ours passes.",
            "mixed",
        ),
        (WON, None, {"ours": False}, f"ours beats vendor. ours fails the gate {GATE}.", "bad"),
        (WON, None, {"vendor": False}, f"ours beats vendor. vendor fails the gate {GATE}.", "bad"),
        (WON, "vendor", {}, "ours beats vendor (the champion). The gate is passed.", "good"),
        (
            {"old": 2, "new": 1, "same": 2.1, "poor": 3},
            "old",
            {},
            "new beats old (the champion), which beats poor, and cannot be told from same. "
            "poor fails as a challenger; new and same pass.",
            "mixed",
        ),
        (
            {name: risk for risk, name in enumerate("abcdef")},
            None,
            dict.fromkeys("abcdef", False),
            "a beats b, c, d and 2 others. a, b, c and 3 others fail gates.",
            "bad",
        ),
        ({"ours": 1}, None, {"ours": True}, "ours passes the gate.", "good"),
        ({"ours": 1}, None, {"ours": False}, f"ours fails the gate {GATE}.", "bad"),
    ],
)
def test_the_verdict_says_who_won_and_what_failed(risks, champion, passed, headline, tone):
    assert reach_verdict(contest(risks, champion, passed)) == Verdict(headline, tone)


def test_the_summary_leads_with_the_verdict():
    evaluation = with_rankings_and_texts(with_added_root(contest(WON, "ours", {})), "\x1b[2J")
    summary = summarise(evaluation)
    lines = summary.splitlines()
    assert lines[0] == "ours (the champion) beats vendor. vendor fails as a challenger."
    assert lines[2].split()[-2:] == ["top_3_accuracy", "top_3_risk"]
    assert lines[-2].startswith("vendor invented categories (rows): 'made up 0\\x1b[2J' (4), ")
    assert lines[-1] == "FAILED  vendor as a challenger: it is significantly worse than ours"
    assert "\x1b" not in summary
