"""Effects, trends and comparisons, on data in which the truth is planted."""

from datetime import date

import numpy as np
import pandas as pd
import pytest

from tdbert.data.ratings import Ratings
from tdbert.reporting.effects import find_effects, orient_ratings, weigh_costs
from tdbert.reporting.headline import write_headline
from tdbert.reporting.reading.dates import read_dates
from tdbert.reporting.reading.ratings import read_ratings
from tdbert.reporting.result import Estimate
from tdbert.reporting.significance import fisher_tails, levels_by_claim, split_level
from tdbert.reporting.trends import decide_trend

DAYS = np.datetime64("2022-01-01") + np.arange(1000)
# About what a common problem gets in a report of 60 reasons.
LEVEL = 0.005


def effects_of(ratings, complaints):
    """Regress on a table with a column of booleans for each cause."""
    reviews, causes = np.nonzero(complaints.to_numpy())
    return find_effects(pd.Series(ratings, dtype=float), pd.Series(reviews), pd.Series(complaints.columns[causes]))


def complaints_of(random, count=600):
    """Causes that tend to be complained of together, one of them rare."""
    return pd.DataFrame(random.random((count, 3)) < random.random((count, 1)) * [0.8, 0.4, 0.08], columns=list("abc"))


def test_an_effect_is_the_difference_of_means_with_its_interval():
    complaints = pd.DataFrame({"a": [True] * 5 + [False] * 5, "rare": [True] + [False] * 9})
    # HC3: the squared residuals are 2 and 4, each over (5 * 0.8) ** 2. t is 2.776 at 4 degrees of freedom.
    assert effects_of([1, 2, 3, 2, 2, 5, 4, 5, 3, 3], complaints) == {"a": pytest.approx((-2, -3.7, -0.3), abs=1e-3)}


@pytest.mark.parametrize("is_yes_or_no", [False, True])
def test_intervals_cover_planted_effects_about_95_times_in_100(is_yes_or_no):
    random, covered = np.random.default_rng(0), []
    truth = np.array([-0.3, 0, -0.4] if is_yes_or_no else [-1.2, 0, -0.6])
    for _ in range(80):
        complaints = complaints_of(random)
        shifts = complaints @ truth
        effects = effects_of(
            random.random(600) < 0.8 + shifts if is_yes_or_no else random.normal(4 + shifts), complaints
        )
        covered += [effects[name].low <= true <= effects[name].high for name, true in zip("abc", truth, strict=True)]
    assert 0.92 <= np.mean(covered) <= 0.995


def test_a_few_who_complain_and_all_say_no_leave_room_for_doubt():
    effect = effects_of([0] * 35 + [1] * 70, pd.DataFrame({"a": [True] * 5 + [False] * 100}))["a"]
    assert effect.value == pytest.approx(-0.7) and effect.high > -0.2


def test_a_review_that_alone_tells_two_causes_apart_costs_no_other_its_effect():
    complaints = pd.DataFrame({"a": [1] * 6 + [0] * 24, "b": [1] * 7 + [0] * 23, "c": [0] * 20 + [1] * 10}) > 0
    ratings = [1, 2] * 3 + [3] + [5] * 13 + [2, 4] * 5
    effects = effects_of(ratings, complaints)
    assert [effects[name].value for name in "abc"] == pytest.approx([-1.5, -2, -2])
    # HC3: ten residuals of 1, each over 10 * 0.9. t is 2.262 at 9 degrees of freedom.
    assert effects["c"].high == pytest.approx(-2 + 2.262 * (10 / 81) ** 0.5, abs=1e-3)
    assert list(effects_of(ratings, complaints.assign(b=complaints.a))) == ["c"]


def test_a_problem_matters_by_its_count_and_its_cost_but_not_by_chance():
    counts = pd.Series({"common and mild": 100, "costly": 60, "lucky": 15, "unrated": 4, "harmless": 40})
    effects = {"common and mild": (-0.5, -0.7, -0.3), "costly": (-2, -2.2, -1.8), "lucky": (-4, -12, 4)}
    effects = {name: Estimate(*effect) for name, effect in (effects | {"harmless": (0.3, 0.1, 0.5)}).items()}
    weights = weigh_costs(counts, effects, 1)
    assert list(weights.nlargest(5).index) == ["costly", "common and mild", "lucky", "harmless", "unrated"]


def test_the_texts_tell_which_end_of_a_scale_is_best_or_that_it_is_unrelated():
    random = np.random.default_rng(1)
    sentiment = -complaints_of(random).sum(axis=1)
    unrelated = orient_ratings(pd.Series(random.integers(1, 6, 600)), sentiment, "stars", None)
    assert unrelated[:2] == (0, False) and "no clear relation" in unrelated.warning
    assert orient_ratings(random.normal(size=600) - sentiment, sentiment, "stars", None)[:2] == (-1, True)


def test_a_step_is_given_with_its_date_and_both_bases():
    trend = decide_trend(DAYS, (np.arange(1000) >= 600) & (np.arange(1000) % 4 == 0), LEVEL)
    assert trend.text == "Rose around 24 Aug 2023, from 0% of 600 reviews to 25% of 400 reviews"
    assert (trend.shape, trend.is_new, trend.change.value) == ("step", True, 0.25)


def test_dates_that_are_only_years_are_named_as_years():
    years = np.repeat(np.array(["2016-01-01", "2017-01-01"], "datetime64[D]"), 100)
    trend = decide_trend(years, np.arange(200) < 30, LEVEL)
    assert trend.text == "Fell in 2017, from 30% of 100 reviews to 0% of 100 reviews"


@pytest.mark.parametrize("shape", ["step", "slope"])
def test_a_rise_from_5_to_20_in_100_is_found_and_its_interval_holds(shape):
    """`benchmarks/report_statistics.py` does this with whole reports."""
    random, found, covered = np.random.default_rng(0), [], []
    shares = np.linspace(0.05, 0.2, 1000) if shape == "slope" else np.repeat([0.05, 0.2], [600, 400])
    for _ in range(300):
        trend = decide_trend(DAYS, random.random(1000) < shares, LEVEL)
        truth = shares[-trend.after.reviews :].mean() - shares[np.datetime64(trend.before.last) >= DAYS].mean()
        found.append(trend.direction == "rising")
        covered.append(trend.change.low <= truth <= trend.change.high)
    assert min(np.mean(found), np.mean(covered)) >= 0.9


@pytest.mark.parametrize("chances", [[0.99, 0.01], [0.7, 0.3], [0.03, 0.02, 0.03, 0.07, 0.85]])
def test_with_nothing_planted_a_trend_is_claimed_no_more_often_than_its_level(chances):
    random = np.random.default_rng(2)
    series = random.choice(len(chances), (300, 1000), p=chances).astype(bool if len(chances) == 2 else float)
    assert np.mean([decide_trend(DAYS, values, 0.05).is_clear for values in series]) <= 0.06


def test_the_levels_of_all_of_a_reports_tests_add_up_to_one_in_twenty():
    levels = levels_by_claim(["problems", "topics", "groups"])
    assert sum(levels.values()) == pytest.approx(0.05)
    assert split_level(levels["problems"], np.array([0.4, 0.1, 0.001])).sum() == pytest.approx(levels["problems"])
    # Of the 252 ways to choose five of ten, one takes all five that have it.
    assert fisher_tails(*np.array([[5, 0], [5, 5], [0, 5], [5, 5]])) == pytest.approx([1 / 252] * 2)


def test_a_change_in_few_reviews_is_seen_and_a_trifling_one_in_many_is_not_told():
    assert decide_trend(DAYS[:60], np.arange(60) >= 35, LEVEL).after.first == date(2022, 2, 5)
    assert decide_trend(DAYS[:39], np.arange(39) >= 20, LEVEL).direction == "too few reviews"
    many = np.arange(200_000)
    assert not decide_trend(np.repeat(DAYS, 200), many % 100 < np.where(many < 100_000, 40, 42), LEVEL).is_clear


def test_a_late_fall_is_not_hidden_by_an_old_rise():
    critical = np.arange(1000) % 10 < np.repeat([9, 2, 7], [450, 450, 100])
    assert critical[500:].mean() < critical[:500].mean() - 0.2
    trend = decide_trend(DAYS, critical, LEVEL)
    assert (trend.direction, trend.after.first, trend.after.value) == ("rising", DAYS[900], 0.7)
    assert trend.before.value == pytest.approx(0.2, abs=0.01)
    assert trend.at_first.value == pytest.approx(0.9, abs=0.01) and "; at first 90% of 4" in trend.text
    assert write_headline(1000, 565, 0, trend, None, []).endswith(", having started at 90%.")
    chosen = decide_trend(DAYS, critical, LEVEL, since=date(2024, 9, 1))
    assert (chosen.before.first, chosen.before.reviews, chosen.after.reviews) == (date(2024, 5, 24), 100, 26)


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
