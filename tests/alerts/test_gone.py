"""A canary that is rolled back leaves nothing behind that blinds the model."""

from tests.alerts.traffic import classifier, feed, mixed

DAY = 1440


def usual(accuracy):
    return classifier("abc", accuracy, version="v1")


def canary(accuracy):
    return mixed((9, usual(accuracy)), (1, classifier("abc", 0.2, version="v2")))


def test_a_later_fall_of_the_model_is_a_page_of_its_own():
    run = feed().send(usual(0.94), 60).send(canary(0.94), 20).send(usual(0.94), 60)
    pages = run.send(usual(0.5), 10).incidents("f1_drop")
    assert sorted(page["segment_value"] for page in pages) == ["", "v2"]


def test_learning_goes_on_once_it_is_retired():
    run = feed().send(usual(0.9), 20).send(canary(0.9), 20).send(usual(0.9), 4 * DAY, rate=1)
    assert run.resolutions() == ["retired"]
    assert run.rig.model()["baseline"]["n"] > 4000


def test_learning_goes_on_under_the_page_of_a_segment_that_has_gone():
    def region(name, accuracy):
        return classifier("abc", accuracy, segments={"region": name})

    run = feed().send(mixed((9, region("eu", 0.9)), (1, region("us", 0.9))), 300)
    run.send(mixed((9, region("eu", 0.9)), (1, region("us", 0.2))), 20)
    before = run.rig.model()["baseline"]["n"]
    assert run.send(region("eu", 0.9), 4 * DAY, rate=1).resolutions("f1_drop") == [None]
    assert run.rig.model()["baseline"]["n"] > before + 2000


def test_learning_goes_on_if_it_was_only_suspicious():
    run = feed().send(usual(0.9), 10).send(classifier("abc", 0, version="v2"), 2, rate=15)
    assert run.send(usual(0.9), 3 * DAY, rate=1).incidents() == []
    assert run.rig.model()["baseline"]["n"] > 4000
