"""What an ML engineer does on a model's page."""

import re
from collections import Counter

import pytest
from playwright.sync_api import expect
from sklearn.metrics import fbeta_score, precision_score, recall_score

from monitor.service.replay import replay
from monitor.settings import Settings
from monitor.track.history import HistoryLog
from monitor.view.model import ModelView
from monitor.view.report import report
from monitor.web.page import live_page, standalone_page
from monitor.web.page.formats import shortened, significant
from monitor.web.page.scope import Scope
from monitor.web.page.timeline import timeline
from tests.page.markup import element, text
from tests.page.test_browser import refresh
from tests.page.traffic import START, classified, scored, snapshot_of
from tests.rollouts.traffic import in_order, served
from tests.support.rig import fed


def test_any_class_opens_to_its_confusions_in_the_model_and_in_a_segment(page, site):
    events = list(classified("intent", range(30), broken=range(30)))
    site.snapshot = snapshot_of(events)
    for query, regions in (("", "eu us apac"), ("&segment=region&value=us", "us")):
        own = (e for e in events if e["segments"]["region"] in regions.split())
        cells = Counter((e["label"], e["prediction"]) for e in own)
        page.goto(f"{site.url}?model=intent{query}")
        row = page.locator("#model-class-table tr[data-key=refund]")
        row.locator("summary").click()
        taken_for, taken_for_it = row.locator(".list").all_inner_texts()
        assert f"billing {cells['refund', 'billing']}" in taken_for
        assert f"cancel {cells['cancel', 'refund']}" in taken_for_it
        expect(page.locator("#model-confusion")).to_contain_text(str(cells["cancel", "cancel"]))


def test_long_names_keep_the_part_in_which_they_differ():
    names = [f"banking/credit_cards/report_{what}_card_to_an_agent" for what in ("lost", "found")]
    assert shortened([*names, "short"], 24) == {
        names[0]: "…/report_lost_card_to_an_…",
        names[1]: "…/report_found_card_to_an…",
        "short": "short",
    }


def test_precision_and_recall_at_any_threshold_and_at_the_best(page, site):
    events = list(scored("loans", range(50)))
    site.snapshot = snapshot_of(events, defaults={"beta": 2})
    labels = [e["label"] for e in events]

    def at(threshold):
        flagged = [e["score"] >= threshold for e in events]
        scores = precision_score(labels, flagged), recall_score(labels, flagged)
        f_scores = (fbeta_score(labels, flagged, beta=beta) for beta in (1, 2))
        return *scores, *f_scores, sum(flagged) / len(flagged)

    page.goto(f"{site.url}?model=loans")
    page.get_by_label("Threshold", exact=True).fill("0.8")
    refresh(page)
    *scores, share = at(0.8)
    wanted = ["0.8", *(f"{own:.3f}" for own in scores), f"{share:.1%}"]
    expect(page.locator("#model-threshold output")).to_have_text(wanted)
    expect(page.locator("#model-scores")).to_contain_text("F2 at that threshold")
    found = report(site.snapshot)["models"]["loans"]["overall"]
    best = found["precision_at_best_threshold"], found["recall_at_best_threshold"]
    assert best == pytest.approx(at(found["best_threshold"])[:2])
    assert [significant(own) for own in (0.99976, 0.00125, 0.5)] == ["0.99976", "0.00125", "0.5"]


@pytest.mark.parametrize(
    ("threshold", "recall"), [("0.05", "1.000"), ("0.2", "0.750"), ("0.8", "0.500"), ("1", "0.000")]
)
def test_a_threshold_between_the_scores_that_occur(page, site, threshold, recall):
    scores = [(0.1, 1), (0.1, 0), (0.3, 1), (0.3, 0), (0.9, 1), (0.9, 1)] * 20
    events = ({"ts": START, "score": s, "label": t, "prediction": int(s > 0.5)} for s, t in scores)
    site.snapshot = snapshot_of(events)
    page.goto(f"{site.url}?model=default")
    page.get_by_label("Threshold", exact=True).fill(threshold)
    expect(page.locator("#model-threshold output").nth(2)).to_have_text(recall)


def test_a_chart_steps_where_a_fall_began():
    snapshot = snapshot_of(classified("intent", range(59), broken=range(41, 59)))
    view = ModelView(snapshot, snapshot.models["intent"])
    [onset] = {own.onset for own in view.state.open_incidents if own.kind == "f1_drop"}
    chart = timeline(Scope.one(view, "1h"), most_points=8)
    assert chart.point_seconds > 60 and chart.line.count("M") == 2
    assert not any(own.of.start < onset < own.of.end for own in chart.points)


def test_a_card_shows_that_a_fix_has_worked():
    snapshot = snapshot_of(classified("intent", range(86), broken=range(50, 80)))
    assert re.search(r"0\.9\d\d in the last 5m", text(live_page(snapshot, {})))


def test_a_ratio_that_is_on_its_limit_is_within_it():
    events = [
        {"ts": START, "label": n % 2, "prediction": int(n < chosen), "segments": {"sex": sex}}
        for sex, chosen in (("f", 16), ("m", 20))
        for n in range(100)
    ]
    page = live_page(snapshot_of(events, defaults={"fairness": ["sex"]}), {"model": "default"})
    assert "Within the limit of 0.8" in text(element(page, "model-fairness-1"))


def test_a_claims_model_leads_with_its_own_figures():
    event = {"ts": START, "prediction": ["a", "b"], "label": ["entailed", "contradicted"]}
    page = live_page(snapshot_of([event] * 9, defaults={"task": "claims"}), {"model": "default"})
    assert "Supported share 0.500" in text(page) and "Hallucination rate 50.0%" in text(page)
    figures, _ = text(page).split("Warnings")
    assert not {"F1", "Precision", "Recall"} & set(figures.split())


@pytest.mark.parametrize(
    ("size", "fewer", "said"),
    [
        (100, 35, "of f against m Past the limit of 0.8, the four-fifths rule, but that may be"),
        (5000, 1750, "Past the limit of 0.8, the four-fifths rule."),
        (5000, 1999, "Selection ratio 0.7996 "),
    ],
)
def test_a_fairness_gap_says_how_sure_it_is_and_of_whom(size, fewer, said):
    events = [
        {"ts": START, "label": n % 2, "prediction": int(n < chosen), "segments": {"sex": sex}}
        for sex, chosen in (("f", fewer), ("m", size // 2))
        for n in range(size)
    ]
    page = live_page(snapshot_of(events, defaults={"fairness": ["sex"]}), {"model": "default"})
    assert said in text(element(page, "model-fairness-1"))


def test_drift_is_not_measured_against_itself(shared_data):
    page = text(standalone_page(replay([str(shared_data / "clinc150.jsonl.gz")], Settings())))
    overall = page.split("Drift and unusual traffic")[1].split("Last prediction")[0]
    assert "A shift that is left out cannot be measured" in overall and "Shift in" not in overall


def test_an_unknown_segment_value_is_not_the_whole_model(fleet):
    page = text(live_page(fleet, {"model": "intent", "segment": "region", "value": "mars"}))
    assert "No event of intent has been counted under region=mars" in page and "F1" not in page


def test_coverage_in_a_replay_is_of_everything_read():
    unlabeled = {"ts": START + 9 * 86400, "model": "loans", "prediction": 1}
    page = standalone_page(snapshot_of([*scored("loans", range(70)), *[unlabeled] * 900]))
    assert "Label coverage 70%" in text(page)


def test_a_printed_table_has_all_of_its_rows(page, site, many_classes):
    site.snapshot = many_classes
    page.goto(f"{site.url}?model=wide")
    page.emulate_media(media="print")
    assert page.locator("#model-classes").bounding_box()["height"] > 150 * 20


def test_the_verdict_and_the_date_picker_on_a_phone(page, site):
    rig = fed([], clock="event")
    rig.tracker.history = HistoryLog()
    rig.feed(in_order(served("v1", range(-2880, 60), 0.9, 2), served("v2", range(60), 0.4, 9)))
    site.snapshot = rig.snapshot()
    page.set_viewport_size({"width": 360, "height": 640})
    page.goto(f"{site.url}?model=default")
    verdict = page.locator("#model-rollout-1")
    expect(verdict.locator(".badge")).to_have_text("Roll back")
    expect(verdict.get_by_text("540")).to_be_visible()
    page.get_by_role("link", name="History", exact=True).click()
    expect(page.locator(".version-mark text")).to_have_text(["+v1", "+v2"])
    page.get_by_label("From").fill("2025-12-31")
    page.get_by_label("Up to").fill("2026-01-01")
    page.get_by_role("button", name="Show", exact=True).click()
    expect(page.locator("#range .tiles")).to_contain_text("2,880")
    assert page.evaluate("document.documentElement.scrollWidth") == 360


@pytest.mark.parametrize("span", [None, (1000, 1010)], ids=["probabilities", "a narrow range"])
def test_typing_any_threshold_that_is_shown_gives_its_own_figures(page, site, span):
    low, high = span or (0, 1)
    events = (e | {"score": low + (high - low) * e["score"]} for e in scored("loans", range(50)))
    site.snapshot = snapshot_of(events, defaults={"score_range": span} if span else {})
    page.goto(f"{site.url}?model=loans")
    slid, typed = page.evaluate("""() => {
        const [box, slider] = document.querySelectorAll(".dial input");
        const shown = (input, value) => {
            input.value = value;
            input.dispatchEvent(new Event("input", { bubbles: true }));
            return [...document.querySelectorAll("output")].map((output) => output.textContent);
        };
        const slid = Array.from({ length: Number(slider.max) + 1 }, (_, at) => shown(slider, at));
        return [slid, slid.map((row) => shown(box, row[0]))];
    }""")
    assert len(slid) > 100 and typed == slid


def test_after_back_the_threshold_agrees_with_its_figures_and_says_what_it_is_best_for(page, site):
    site.snapshot = snapshot_of(scored("loans", range(50)), defaults={"beta": 2})
    page.goto(f"{site.url}?model=loans")
    expect(page.locator("#model-threshold .sub")).to_contain_text("the best for F2")
    expect(page.locator("#model-scores")).to_contain_text("Best threshold for F2")
    page.get_by_label("Threshold", exact=True).fill("0.8")
    page.get_by_role("link", name="24h").click()
    page.go_back()
    shown = page.locator("#model-threshold output").first.text_content()
    expect(page.get_by_label("Threshold", exact=True)).to_have_value(shown)


def test_a_few_flagged_events_are_not_none(page, site):
    scores = [0.01] * 40_000 + [0.9] * 14
    events = ({"ts": START, "score": s, "label": int(s > 0.5), "prediction": 0} for s in scores)
    site.snapshot = snapshot_of(events)
    page.goto(f"{site.url}?model=default")
    expect(page.locator("#model-threshold output").last).to_have_text("0.03%")


def test_a_binary_models_mistakes_are_misses_or_false_alarms(page, site):
    site.snapshot = snapshot_of(scored("loans", range(10)), defaults={"examples": 50})
    page.goto(f"{site.url}?model=loans")
    expect(page.locator("#model-confusion .largest")).to_contain_text("Missed positives")
    for kind, label in (("Misses", "1"), ("False alarms", "0")):
        page.get_by_label("Mistakes by kind").select_option(label=kind)
        labels = page.locator("#model-mistake-table tr:visible > td:nth-child(2)")
        assert set(labels.all_inner_texts()) == {label}


def test_a_long_list_of_confusions_opens(page, site):
    answers = [f"c{n}" for n in range(135)]
    site.snapshot = snapshot_of({"ts": START, "label": "a", "prediction": p} for p in answers)
    page.goto(f"{site.url}?model=default")
    row = page.locator("#model-class-table tr[data-key=a]")
    row.locator("summary").first.click()
    row.get_by_text("and 127 more").click()
    assert sorted(re.findall(r"c\d+", row.inner_text())) == sorted(answers)


def test_a_table_is_in_the_order_that_it_says_until_it_is_sorted_again(page, site):
    pairs = [("big", "big")] * 700 + [("big", "rare")] * 9 + [("big", "mid")] * 300
    pairs += [("rare", "rare")] * 5 + [("mid", "mid")] * 300
    site.snapshot = snapshot_of({"ts": START, "label": t, "prediction": p} for t, p in pairs)
    page.goto(f"{site.url}?model=default")
    panel = page.locator("#model-classes")
    expect(panel.locator("tbody td:nth-child(2)")).to_have_text(["0.526", "0.667", "0.819"])
    expect(panel.get_by_text("by lowest F1")).to_be_visible()
    panel.get_by_role("button", name="Support").click()
    expect(panel.get_by_text("by lowest F1")).to_be_hidden()
