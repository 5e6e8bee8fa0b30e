"""The history of one segment value."""

from tests.history.site import DAY, START


def event(day, number, value, **more):
    return {"ts": START + day * DAY + 60 * number, "prediction": 1, "segments": {"c": value}} | more


def test_a_values_labels_can_stall_alone(site):
    site = site(join={"horizon": "5d"})
    for day in range(3):
        values = enumerate(["eu", *["us"] * 19] * 70)
        has_stalled = {"eu": day == 2, "us": False}
        site.send(
            event(day, n, value, id=f"{day}-{n}", label=None if has_stalled[value] else 1)
            for n, value in values
        )
    eu, us = (site.ask(segment="c", value=value, by="day")["periods"] for value in ("eu", "us"))
    assert (eu[2]["n"], eu[2]["predictions"]) == (0, 70)
    assert eu[2]["label_completeness"] < 0.1 and us[2]["label_completeness"] == 1


def test_days_on_which_a_value_was_folded_say_so(site):
    site = site(limits={"segment_values": 2})
    for day, values in enumerate(["ab", "abz", "zb", "zb", "zb", "zb"]):
        site.send(event(day, n, value, label=1) for n, value in enumerate(values * 400))
    periods = site.ask(segment="c", value="z", by="day")["periods"]
    assert [period["n"] for period in periods[:2]] == [0, 0] and periods[-1]["n"] == 400
    assert not periods[0]["lacks"] and not periods[-1]["lacks"]
    assert "counted under (other)" in periods[1]["lacks"][0]


def test_a_segment_and_a_value_are_not_read_as_another_pair(site):
    site = site()
    site.send([event(0, 0, "", label=1, segments={"k=1": "v"})])
    site.send([event(0, 1, "", label=1, segments={"k": "1=v"})] * 2)
    assert site.whole(segment="k=1", value="v")["n"] == 1
    assert site.whole(segment="k", value="1=v")["n"] == 2
