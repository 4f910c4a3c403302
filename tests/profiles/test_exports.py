"""Files laid out as real services export them land on the right clock, or are refused."""

import datetime
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from gridgym.profiles import build_days, read_profile

CASES = Path(__file__).parent / "cases"


def year_in_utc(zone="UTC"):
    return pd.date_range("2019", "2020", freq="h", tz=zone)[:-1].tz_convert("UTC")


def sun(utc, offset_hours):
    """Return a sun that peaks in the hour from noon on standard time."""
    hour = (utc + pd.Timedelta(hours=offset_hours)).hour.to_numpy()
    return np.maximum(0, np.cos(np.pi * (hour - 12) / 12)).round(3)


def peak_hours(days):
    """Return the times of day at which any of `days` peaks."""
    return set(days.reshape(len(days), -1).argmax(axis=1) / 4)


@pytest.fixture
def save(tmp_path):
    def save(columns, above=""):
        (tmp_path / "export.csv").write_text(above + pd.DataFrame(columns).to_csv(index=False))
        return tmp_path / "export.csv"

    return save


@pytest.mark.parametrize(
    ("zone", "offset_hours"),
    [("Europe/Berlin", 1), ("America/Denver", -7), ("Australia/Sydney", 10), ("Asia/Kolkata", 5.5)],
)
def test_renewables_ninja(save, zone, offset_hours):
    utc = year_in_utc()
    columns = {"time": utc.tz_localize(None), "local_time": utc.tz_convert(zone).tz_localize(None)}
    above = '# Solar PV - Version: 1.3\n# Units: time in UTC, local_time\n# {"lat": "52", "a": 1}\n'
    path = save(columns | {"electricity": sun(utc, offset_hours)}, above)
    assert peak_hours(build_days(path).solar) == {12 + offset_hours % 1}


@pytest.mark.parametrize("rows", [slice(None), slice(4400, 4600)], ids=["year", "july"])
def test_pjm_data_miner(save, rows):
    utc = year_in_utc("America/New_York")[rows].repeat(2)
    columns = {
        f"datetime_{edge}_{name}": (utc + pd.Timedelta(hours=hours))
        .tz_convert(zone)
        .strftime("%m/%d/%Y %I:%M:%S %p")
        for edge, hours in (("beginning", 0), ("ending", 1))
        for name, zone in (("utc", "UTC"), ("ept", "America/New_York"))
    }
    path = save(columns | {"zone": ["AE", "BC"] * (len(utc) // 2), "mw": 900 + sun(utc, -5)})
    assert peak_hours(build_days(load={"path": path, "where": {"zone": "BC"}}).load) == {12}


def test_pjms_yearly_file_with_its_days_backwards(save):
    utc = year_in_utc("America/New_York")
    start = utc.tz_convert("America/New_York").tz_localize(None)
    order = np.argsort(-start.day_of_year, kind="stable")
    ends = start + pd.Timedelta(hours=1)
    path = save({"Datetime": ends[order], "PJME_MW": 900 + sun(utc, -5)[order]})
    with pytest.raises(ValueError, match='stamps="end"'):
        read_profile(path)
    load = build_days(load={"path": path, "stamps": "end"}).load
    assert (len(load), peak_hours(load)) == (365, {12})


def test_a_file_in_utc_alone_needs_the_sites_clock(save):
    utc = year_in_utc()
    path = save({"Time (UTC)": utc.tz_localize(None), "MW": 900 + sun(utc, 1)})
    with pytest.raises(ValueError, match=r'stamped in UTC.*"timezone"'):
        build_days(load=path)
    for clock in ({"timezone": "Europe/Berlin"}, {"shift_hours": 1}):
        assert peak_hours(build_days(load={"path": path, **clock}).load) == {12}
    assert peak_hours(build_days(load={"path": path, "shift_hours": 0}).load) == {11}


JULY = pd.date_range("2021-07-01", periods=96, freq="h", tz="America/New_York")


@pytest.mark.parametrize(
    ("columns", "above"),
    [
        ({"Time (EST/EDT)": JULY.tz_localize(None)}, ""),
        ({"Time [America/New_York]": JULY.tz_localize(None)}, ""),
        ({"time": JULY.strftime("%m/%d/%Y %I:%M %p EDT")}, ""),
        ({"Time Stamp": JULY.tz_localize(None), "Time Zone": "EDT"}, ""),
        ({"time": JULY, "tz": "America/New_York"}, ""),
        ({"time": JULY.tz_convert("UTC"), "timezone": "America/New_York"}, ""),
        ({"time": JULY.tz_localize(None)}, "Time zone: US/Eastern\n"),
        ({"time": JULY.tz_localize(None)}, "Timezone,America/New_York\n"),
        ({"time": JULY.tz_localize(None)}, "# All times are in EDT.\n"),
        ({"time (UTC)": JULY.tz_convert(None)}, "Time zone: America/New_York\n"),
    ],
)
def test_a_summer_that_names_its_zone_moves_to_standard_time(save, columns, above):
    path = save(columns | {"MW": 900 + sun(JULY.tz_convert("UTC"), -5)}, above)
    assert peak_hours(build_days(load=path).load) == {12}


@pytest.mark.parametrize(
    ("labels", "above"),
    [({"tz": "UTC"}, ""), ({}, "Timestamps in UTC\n"), ({}, '"Time zone:","GMT+00:00"\n')],
)
def test_utc_may_be_stated_in_a_title_or_a_column(save, labels, above):
    utc = JULY.tz_convert("UTC")
    path = save({"time": utc.tz_localize(None), **labels, "MW": 900 + sun(utc, -5)}, above)
    with pytest.raises(ValueError, match="stamped in UTC"):
        build_days(load=path)
    assert peak_hours(build_days(load={"path": path, "timezone": "US/Eastern"}).load) == {12}


@pytest.mark.parametrize(
    "above",
    [
        "Exported 2021-08-01 10:00 UTC\n",
        "Exported at 10:00 EDT\n",
        "Time zone: UTC-05:00\n",
        "Time zone: GMT + 1\n",
        "Time zone: (UTC+00:00) Dublin\n",
        "Times are in local time and not UTC\n",
    ],
)
def test_a_title_that_leaves_the_clock_as_written(save, above):
    wall = JULY.tz_localize(None)
    path = save({"time": wall, "MW": 900 + sun(wall, 0)}, above)
    assert peak_hours(build_days(load=path).load) == {12}


def test_a_day_to_the_row_follows_the_zone_in_its_title(save):
    days = 900 + sun(JULY.tz_convert("UTC"), -5).reshape(4, 24)
    hours = {f"{hour}:00": days[:, hour] for hour in range(24)}
    path = save({"Date": JULY.date[::24], **hours}, "Time zone: EDT\n")
    assert peak_hours(build_days(load=path).load) == {12}


def test_gmt_beside_bst_is_britains_clock_and_not_utc(save):
    local = year_in_utc().tz_convert("Europe/London")
    columns = {"time": local.tz_localize(None), "Time zone": local.strftime("%Z")}
    path = save(columns | {"MW": 9 + sun(year_in_utc(), 0)})
    assert peak_hours(build_days(load=path).load) == {12}


@pytest.mark.parametrize("area", ["BZN|DE-LU", "CTA|50Hertz"])
def test_a_mark_in_a_label_is_no_separator(save, area):
    spans = JULY.strftime("%d/%m/%Y %H:00 - %d/%m/%Y %H:59")
    path = save({"MTU": spans, "Area": area, "Load (MW)": JULY.hour})
    assert read_profile(path).values.tolist() == JULY.hour.tolist()


def test_a_label_that_splits_off_a_number_needs_the_separator(save):
    path = save({"time": JULY.strftime("%F %R"), "Area": "North; 2", "MW": JULY.hour})
    with pytest.raises(ValueError, match=r"mixes separators.*separator="):
        read_profile(path)
    assert read_profile(path, separator=",").values.tolist() == JULY.hour.tolist()


def test_entso_e_leaves_the_skipped_hour_blank():
    profile = read_profile(CASES / "blank_spring_hour.csv.gz")
    assert (len(profile.values), profile.start_minutes) == (5256, 0)
    assert profile.values[24:28].tolist() == [70, 71, 73, 74]


def test_citylearn_starts_in_the_last_hour_of_july(save):
    starts = pd.date_range("2021-07-31 23:00", periods=8760, freq="h")
    path = save(
        {"month": starts.month, "hour": starts.hour + 1, "kw": sun(starts, 0) * starts.month}
    )
    days = build_days({"path": path, "base": 12}, "year")
    months = pd.date_range("2001", periods=365).month[days.pairs[:, 1]]
    assert (len(days.pairs), peak_hours(days.solar)) == (365, {12})
    np.testing.assert_allclose(12 * days.solar.max(axis=1)[days.pairs[:, 0]], months)


def test_a_month_without_days_pairs_by_the_calendar():
    assert build_days(CASES / "month_column_ignored.csv.gz", "year").pairs[0].tolist() == [0, 212]


def test_a_day_of_the_year_without_a_year_pairs_by_the_calendar(save):
    rows = np.arange(48)
    path = save({"DOY": 213 + rows // 24, "hour": rows % 24, "kw": rows % 7})
    assert build_days("year", path).pairs.tolist() == [[212, 0], [213, 1]]


def test_days_of_the_year_may_run_past_new_year(save):
    rows = np.arange(48)
    path = save({"DOY": np.repeat([365, 1], 24), "hour": rows % 24, "kw": rows % 7})
    assert build_days("year", path).pairs.tolist() == [[0, 1], [364, 0]]


def test_a_typical_day_for_each_month_is_no_year(save):
    rows = np.arange(288)
    with pytest.raises(ValueError, match="gap"):
        read_profile(save({"month": rows // 24 + 1, "hour": rows % 24, "kw": rows % 7}))


def test_the_local_column_wins_unless_the_other_is_named():
    path = CASES / "utc_column_wins.csv"
    assert peak_hours(build_days(load=path).load) == {18}
    in_utc = {"path": path, "time_column": "start_utc", "shift_hours": 0}
    assert peak_hours(build_days(load=in_utc).load) == {23}


def test_a_heading_says_that_stamps_mark_ends():
    assert build_days(load={"path": CASES / "end_time_heading.csv", "base": 24}).load[0, 48] == 0.5


def test_a_register_is_refused_until_it_is_declared():
    path = CASES / "running_meter.csv"
    with pytest.raises(ValueError, match=r"register.*cumulative=True"):
        build_days(path)
    profile = read_profile(path, cumulative=True)
    assert (len(profile.values), profile.start_minutes) == (48, 0)
    assert profile.values[5:8] == pytest.approx([0, 0.65, 1.92])
    assert len(read_profile(path, cumulative=False).values) == 49


def test_a_register_that_is_reset_each_night(save):
    hours = pd.date_range("2021-06-01", periods=73, freq="h")
    kwh = pd.Series(sun(hours, 0))
    path = save({"time": hours, "Daily yield": kwh.groupby(hours.day).cumsum() - kwh})
    with pytest.raises(ValueError, match=r"register.*cumulative"):
        build_days(path)
    np.testing.assert_allclose(read_profile(path, cumulative=True).values, kwh[:72], atol=1e-12)
    with pytest.raises(ValueError, match="falls from 23"):
        read_profile(save({"time": hours, "kWh": hours.hour}), cumulative=True)


def test_a_row_given_twice_counts_once():
    assert len(read_profile(CASES / "identical_row_twice.csv").values) == 96


def test_decimal_hours_head_a_day_to_the_row():
    profile = read_profile(CASES / "decimal_hour_headings.csv")
    assert (len(profile.values), profile.step_minutes, profile.values[12]) == (144, 30, 0.065)
    assert profile.first_day == datetime.date(2024, 6, 14)


def test_stacked_series_are_told_apart_by_where():
    path = CASES / "stacked_series.csv"
    with pytest.raises(ValueError, match=r"where=\{'Register': 'Import'\}"):
        read_profile(path)
    assert read_profile(path, where={"register": "import"}).values.tolist() == [0.4] * 24
    with pytest.raises(ValueError, match=r"never 'Net'.*'Import', 'Export'"):
        read_profile(path, where={"Register": "Net"})


def test_series_stacked_under_dates_alone_are_not_interleaved(save):
    path = save({"date": "2024-06-14", "Register": ["In", "Out"] * 24, "kWh": [0.4, 0.1] * 24})
    with pytest.raises(ValueError, match="where="):
        read_profile(path)


def test_nem12_is_named_and_sent_to_pandas():
    with pytest.raises(ValueError, match=r"(?s)NEM12.*pandas"):
        read_profile(CASES / "nem12.csv")
