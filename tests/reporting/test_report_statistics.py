"""Effects and comparisons, on data in which the truth is planted."""

from datetime import date

import numpy as np
import pandas as pd
import pytest

from tdbert.data.ratings import Ratings
from tdbert.reporting.comparisons import compare_groups, compare_recent
from tdbert.reporting.dates import read_dates
from tdbert.reporting.effects import Rating, find_effects
from tdbert.reporting.ratings import read_ratings

STARS = Rating("stars")
DAYS = pd.Series(pd.date_range("2022-01-01", periods=1000))


def complaints_of(random, count=600):
    """Topics that tend to be complained of together, one of them rare."""
    anger = random.random((count, 1))
    return pd.DataFrame(random.random((count, 3)) < anger * [0.8, 0.4, 0.08])


def test_an_effect_is_the_difference_of_means_with_its_interval():
    complaints = pd.DataFrame({0: [True] * 5 + [False] * 5, 1: [True] + [False] * 9})
    effects = find_effects(pd.Series([1, 2, 3, 2, 2, 5, 4, 5, 3, 3.0]), complaints, -complaints[0].astype(int), STARS)
    # HC3: the squared residuals are 2 and 4, each over (5 * 0.8) ** 2. t is 2.776 at 4 degrees of freedom.
    assert list(effects.table.loc[0]) == pytest.approx([-2, -3.700, -0.300], abs=1e-3)
    assert effects.table.loc[1].isna().all()


@pytest.mark.parametrize("is_yes_or_no", [False, True])
def test_intervals_cover_planted_effects_about_95_times_in_100(is_yes_or_no):
    random, covered = np.random.default_rng(0), []
    truth = np.array([-0.3, 0, -0.4] if is_yes_or_no else [-1.2, 0, -0.6])
    for _ in range(150):
        complaints = complaints_of(random)
        ratings = (
            (random.random(600) < 0.8 + complaints @ truth) * 1.0
            if is_yes_or_no
            else 4 + complaints @ truth + random.normal(size=600)
        )
        effects = find_effects(ratings.astype(float), complaints, -complaints.sum(axis=1), STARS)
        covered += list((effects.table.effect_low <= truth) & (truth <= effects.table.effect_high))
        assert effects.warning is None and effects.direction == 1
    assert 0.925 <= np.mean(covered) <= 0.99


def test_a_few_who_complain_and_all_say_no_leave_room_for_doubt():
    complaints = pd.DataFrame({0: [True] * 5 + [False] * 100})
    table = find_effects(pd.Series([0.0] * 35 + [1.0] * 70), complaints, -complaints[0].astype(int), STARS).table
    assert table.effect[0] == pytest.approx(-0.7) and table.effect_high[0] > -0.2


def test_a_change_in_one_topic_or_in_few_reviews_is_seen():
    whole, topics = pd.DataFrame({"all": [True] * 1000}), pd.DataFrame({"seats": np.arange(1000) >= 960})
    assert list(compare_recent(DAYS, whole, topics, None).table.recent) == [1, 1]
    few = pd.DataFrame({"all": np.arange(60) >= 35})
    assert list(compare_recent(DAYS[:60], few, few[[]], None).table.change) == ["worse"]


def test_the_texts_tell_which_end_of_a_scale_is_best_or_that_it_is_unrelated():
    random = np.random.default_rng(1)
    complaints = complaints_of(random)
    mood = -complaints.sum(axis=1)
    unrelated = find_effects(pd.Series(random.integers(1, 6, 600)), complaints, mood, STARS)
    assert "no clear relation" in unrelated.warning and unrelated.direction == 0
    reversed_scale = find_effects(random.normal(size=600) - mood, complaints, mood, STARS)
    assert (reversed_scale.warning, reversed_scale.direction) == (None, -1)


def test_a_review_that_alone_tells_two_topics_apart_costs_no_other_topic_its_effect():
    complaints = pd.DataFrame({"a": [1] * 6 + [0] * 24, "b": [1] * 7 + [0] * 23, "c": [0] * 20 + [1] * 10}) > 0
    ratings = pd.Series([1, 2] * 3 + [3] + [5] * 13 + [2, 4] * 5, dtype=float)
    table = find_effects(ratings, complaints, -complaints.sum(axis=1), STARS).table
    assert list(table.effect) == pytest.approx([-1.5, -2, -2])
    # HC3: ten residuals of 1, each over 10 * 0.9. t is 2.262 at 9 degrees of freedom.
    assert table.effect_high["c"] == pytest.approx(-2 + 2.262 * (10 / 81) ** 0.5, abs=1e-3)


def test_a_late_fall_is_not_hidden_by_an_old_rise():
    critical = np.random.default_rng(0).random(1000) < np.repeat([0.8, 0.3, 0.6], [450, 450, 100])
    whole, topics = pd.DataFrame({"all": critical}), pd.DataFrame({"topic": critical})
    assert critical[500:].mean() < critical[:500].mean() - 0.2
    found = compare_recent(DAYS, whole, topics, None)
    assert (found.since, list(found.table.change)) == (DAYS[900].date(), ["worse", "worse"])
    chosen = compare_recent(DAYS, whole, topics, date(2024, 9, 1))
    assert (chosen.start, *chosen.table.iloc[0, :2]) == (
        date(2024, 5, 24),
        critical[874:974].mean(),
        critical[974:].mean(),
    )


def test_with_nothing_planted_nothing_is_reported():
    random, alarms = np.random.default_rng(2), 0
    for _ in range(40):
        complaints = complaints_of(random, 1000)
        whole = pd.DataFrame({"all": complaints.any(axis=1), "stars": random.integers(1, 6, 1000)})
        alarms += compare_recent(DAYS, whole, complaints, None).table.change.isin(["worse", "better"]).any()
        alarms += compare_groups(pd.Series(random.integers(0, 4, 1000)), complaints).difference.ne("").any()
    assert alarms <= 2


def test_a_group_that_differs_is_marked():
    groups = pd.Series([0] * 100 + [1] * 100 + [2] * 10)
    table = compare_groups(groups, pd.DataFrame({7: [True] * 60 + [False] * 130 + [True] * 20}))
    assert list(zip(table.share, table.difference, strict=True)) == [(0.6, "more"), (0.1, "fewer"), (1, "")]


@pytest.mark.parametrize(
    "cell", [4, "4", "4,0", "4/5", "4.0 out of 5 stars", "★★★★☆", "⭐️⭐️⭐️⭐️", "4 Stars", "4 - Good", "Good (4)", "FOUR"]
)
def test_a_rating_is_read_as_people_save_it(cell):
    assert Ratings()(cell) == 4


def test_ratings_on_several_scales_or_in_words_are_refused():
    assert read_ratings({"Yes": 2, "no": 1, "": 3, "n/a": 1}, "a") == ({"Yes": 1, "no": 0}, True, [], set())
    for counts in ({"4/5": 2, "8/10": 1}, {"good": 1}, {"4-5": 1}, {"1,000": 1}, {"yes": 2, "4": 1}, {"7/5": 1}):
        with pytest.raises(ValueError, match="the rating is"):
            read_ratings(counts, "a")


@pytest.mark.parametrize(
    ("value", "day"),
    [
        ("Reviewed in Canada on March 3, 2024", 3),
        ("Reviewed in the United Kingdom 🇬🇧 on 3 March 2024", 3),
        ("Sun Mar 03 2024 23:30:00 GMT+0100 (Central European Standard Time)", 3),
        ("15-MAR-24 10.15.00.000000 AM", 15),
        ("Mar-24", 1),
        ("202403", 1),
    ],
)
def test_dates_are_read_as_shops_and_programs_write_them(value, day):
    assert read_dates({value: 1}, "a", None)[0] == {value: date(2024, 3, day)}


@pytest.mark.parametrize(
    "value", ["2 months ago", "24-Mar", "room 12 in May", "5 mars 2024", "Rezension vom 5. Juli 2024"]
)
def test_what_is_no_date_is_not_made_one(value):
    with pytest.raises(ValueError, match="not dates"):
        read_dates({value: 1}, "a", None)
