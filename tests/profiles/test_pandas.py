"""pandas objects go wherever a path does, and several columns give named shapes."""

import numpy as np
import pandas as pd
import pytest

from gridgym.profiles import build_days, read_profile

HOURS = pd.date_range("2021-06-01", periods=96, freq="h")
SUN = pd.Series(np.maximum(0, np.cos(np.pi * (HOURS.hour - 12) / 12)).round(3), HOURS)
LOADS = pd.DataFrame({"671 (kW)": 400 + 100 * SUN, "default (kW)": 8 - 4 * SUN})


@pytest.mark.parametrize(
    "data",
    [
        SUN,
        SUN[::-1],
        SUN.astype("Float64"),
        SUN.astype(object),
        SUN.to_period(),
        SUN.tz_localize("Asia/Tokyo"),
        SUN.set_axis(HOURS.astype(str)),
        SUN.set_axis(HOURS.as_unit("s")),
        SUN.set_axis(HOURS - HOURS[0]),
        SUN.set_axis(pd.RangeIndex(96, name="hour")),
        SUN.to_frame(),
        SUN.to_frame("pv"),
        SUN.rename_axis("time").reset_index(name="pv"),
        pd.DataFrame(SUN.to_numpy().reshape(4, 24), HOURS[::24]),
    ],
)
def test_an_hourly_series_is_read_as_hours(data):
    for source in (data, {"values": data}, {"path": data}):
        days = build_days(source)
        np.testing.assert_array_equal(days.solar, SUN.to_numpy().repeat(4).reshape(4, 96))
        assert days.solar_names == ()


def test_a_series_that_only_counts_its_rows_holds_multipliers():
    assert build_days(load=pd.Series([3.0] * 96)).load.tolist() == [[[3.0]] * 96]


def test_a_series_in_summer_time_moves_to_standard_time():
    assert build_days(SUN.tz_localize("Europe/Berlin")).solar[0].argmax() == 44
    assert build_days({"values": SUN.tz_localize("UTC"), "timezone": "CET"}).solar[0].argmax() == 52
    with pytest.raises(ValueError, match="stamped in UTC"):
        build_days(SUN.tz_localize("Etc/UTC"))


def test_a_series_takes_the_readers_options_and_checks():
    holed = SUN.mask(HOURS[5] == HOURS)
    with pytest.raises(ValueError, match=r"Series.*from line 6.*fill_gaps_minutes=60"):
        build_days(holed)
    assert build_days({"values": holed, "fill_gaps_minutes": 60}).solar.shape == (4, 96)
    with pytest.raises(ValueError, match="no values"):
        read_profile(SUN[:0])


@pytest.mark.parametrize("column", ["*", ["671", "DEFAULT"], None])
def test_several_columns_give_named_shapes_each_on_its_own_base(tmp_path, column):
    LOADS.to_csv(tmp_path / "loads.csv")
    days = build_days(load={"path": tmp_path / "loads.csv", "column": column} if column else LOADS)
    assert (days.load_names, days.load.shape) == (("671", "default"), (4, 96, 2))
    assert days.load[0, [0, 48]].tolist() == [[0.8, 1], [1, 0.5]]


def test_solar_has_an_axis_of_shapes_only_if_there_are_several():
    roofs = pd.DataFrame({"east": SUN, "west": SUN / 2})
    days = build_days(roofs, step_minutes=60)
    assert days.solar_names == ("east", "west")
    np.testing.assert_array_equal(days.solar, roofs.to_numpy().reshape(4, 24, 2))
    one = build_days({"values": roofs, "column": ["west"]})
    assert (one.solar_names, one.solar.shape) == (("west",), (4, 96))


def test_loads_numbered_like_hours_are_still_shapes():
    loads = pd.DataFrame({str(number): 1 + SUN for number in range(1, 25)})
    assert build_days(load=loads).load.shape == (4, 96, 24)


def test_shapes_need_different_names():
    with pytest.raises(ValueError, match="another name for each column"):
        build_days(pd.DataFrame({"roof": SUN, "Roof (kW)": SUN}))
