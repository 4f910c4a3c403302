"""Weather files give their irradiance, on their site's clock."""

import json
import sys
from importlib import resources

import numpy as np
import pandas as pd
import pytest

from gridgym.profiles import build_days, read_profile

HOURS = pd.date_range("2019-01-01", periods=72, freq="h")
GHI = np.maximum(0, 800 * np.cos(np.pi * (HOURS.hour - 12) / 12)).to_numpy().round()
UTC_GHI = np.roll(GHI, 7)  # of a site at 105° W


def epw(ghi=GHI):
    head = ["LOCATION,Town,ST,USA,TMY3,1,39.7,-105.0,-7.0,1800", *["COMMENTS,0"] * 6]
    rows = [
        f"{t.year},{t.month},{t.day},{t.hour + 1},60,?9,5,1,50,82000,0,0,250,{g},1,2" + ",0" * 19
        for t, g in zip(HOURS, ghi, strict=True)
    ]
    return "\n".join([*head, "DATA PERIODS,1,1,Data,Sunday,1/1,12/31", *rows])


def pvgis_epw():
    lines = epw(UTC_GHI).split("\n")
    lines[6] = "COMMENTS 2,Irradiance Time Offset (h):-0.8239"
    return "\n".join(lines)


def older_pvgis_epw():
    return epw(UTC_GHI).replace("Town,ST,USA,TMY3,1", "unknown,-,unknown,ECMWF/ERA,unknown")


def nsrdb_in_utc():
    head = "Source,Latitude,Time Zone,Local Time Zone\nNSRDB,39.7,0,-7\n"
    rows = [f"{t:%Y,%m,%d,%H},30,{g},5" for t, g in zip(HOURS, UTC_GHI, strict=True)]
    return head + "\n".join(["Year,Month,Day,Hour,Minute,GHI,Temperature", *rows])


def pvgis_csv():
    head = ["Latitude (decimal degrees): 39.700", "Longitude (decimal degrees): -105.000"]
    head += ["month,year", *(f"{month},2019" for month in range(1, 13)), "time(UTC),T2m,G(h),Gb(n)"]
    rows = [f"{t:%Y%m%d:%H%M},5.0,{g},1.0" for t, g in zip(HOURS, UTC_GHI, strict=True)]
    return "\n".join([*head, *rows, "", "T2m: air temperature", "PVGIS, 2001-2024"])


def pvgis_json():
    rows = [
        {"time": f"{t:%Y%m%d:%H}10", "G(i)": g, "H_sun": 1.0, "T2m": 5.0, "Int": 0.0}
        for t, g in zip(HOURS, UTC_GHI, strict=True)
    ]
    inputs = {"location": {"latitude": 39.7, "longitude": -105.0}}
    return json.dumps({"inputs": inputs, "outputs": {"hourly": rows}, "meta": {"inputs": {}}})


@pytest.mark.parametrize(
    "make", [epw, pvgis_epw, older_pvgis_epw, nsrdb_in_utc, pvgis_csv, pvgis_json]
)
def test_every_format_gives_the_same_solar_day(tmp_path, make):
    (tmp_path / "weather").write_text(make())
    solar = build_days(solar=tmp_path / "weather").solar
    np.testing.assert_allclose(solar[0], np.repeat(GHI[:24], 4) / 1000)


@pytest.mark.parametrize(
    "resave",
    [
        lambda text: "\n" + text,
        lambda text: "Downloaded in March\n" + text,
        lambda text: text.replace("\n", "\n\n"),
        lambda text: text.replace("\n", " \n"),
        lambda text: text.replace(",", ";").replace(".", ","),
        str.upper,
    ],
    ids=["empty line", "title", "double-spaced", "padded", "semicolons", "capitals"],
)
def test_a_resaved_nsrdb_file_keeps_its_sites_clock(tmp_path, resave):
    (tmp_path / "site.csv").write_text(resave(nsrdb_in_utc()))
    profile = read_profile(tmp_path / "site.csv")
    assert (str(profile.first_day), profile.start_minutes) == ("2018-12-31", 17 * 60)


def test_an_nsrdb_file_whose_zone_is_lost_is_refused(tmp_path):
    (tmp_path / "site.csv").write_text(nsrdb_in_utc().replace("0,-7", "0,"))
    with pytest.raises(ValueError, match="lack its local time zone"):
        read_profile(tmp_path / "site.csv")


def open_meteo(offset_hours, zone, variable="shortwave_radiation_instant", unix=False):
    head = "latitude,longitude,elevation,utc_offset_seconds,timezone,timezone_abbreviation\n"
    head += f"39.7,-105.0,1800.0,{3600 * offset_hours},{zone},GMT{offset_hours}\n\n"
    utc = HOURS + pd.Timedelta(hours=7 if "instant" in variable else 8)
    local = utc + pd.Timedelta(hours=offset_hours)
    stamps = utc.as_unit("s").asi8 if unix else local.strftime("%Y-%m-%dT%H:%M")
    return head + pd.DataFrame({"time": stamps, f"{variable} (W/m²)": GHI}).to_csv(index=False)


@pytest.mark.parametrize("variable", ["shortwave_radiation", "shortwave_radiation_instant"])
@pytest.mark.parametrize("unix", [False, True])
@pytest.mark.parametrize("offset_hours", [-7, -6], ids=["saved in winter", "saved in summer"])
def test_open_meteo_keeps_one_offset_and_averages_backwards(tmp_path, offset_hours, unix, variable):
    (tmp_path / "site.csv").write_text(open_meteo(offset_hours, "America/Denver", variable, unix))
    solar = build_days(tmp_path / "site.csv").solar
    np.testing.assert_allclose(solar.ravel(), np.repeat(GHI, 4) / 1000)


def test_open_meteo_files_on_more_than_one_clock_are_refused(tmp_path):
    path, text = tmp_path / "site.csv", open_meteo(-7, "America/Denver")
    path.write_text("location_id," + text.replace("\n39.7", "\n0,39.7"))
    with pytest.raises(ValueError, match="several sites"):
        read_profile(path)
    path.write_text(text.replace("time,", "time,direct_radiation,").replace(":00,", ":00,1,"))
    with pytest.raises(ValueError, match=r"Only \['direct_radiation'\] are stamped at the end"):
        read_profile(path, "*")


def test_open_meteo_in_gmt_needs_the_sites_clock(tmp_path):
    (tmp_path / "site.csv").write_text(open_meteo(0, "GMT"))
    with pytest.raises(ValueError, match="stamped in UTC"):
        build_days(tmp_path / "site.csv")


def test_a_timezone_replaces_the_one_that_the_longitude_suggests(tmp_path):
    (tmp_path / "weather").write_text(pvgis_csv())
    solar = build_days({"path": tmp_path / "weather", "timezone": "America/Chicago"}).solar
    np.testing.assert_allclose(solar[0], np.repeat(np.roll(GHI[:24], 1), 4) / 1000)


def test_tmy3_agrees_with_pvlib():
    from pvlib import iotools

    path = resources.files("pvlib") / "data" / "703165TY.csv"
    profile = read_profile(path)
    np.testing.assert_array_equal(profile.values, iotools.read_tmy3(path)[0]["ghi"])
    assert (profile.first_day.month, profile.first_day.day, profile.start_minutes) == (1, 1, 0)


def test_a_missing_epw_reading_is_a_gap_on_its_own_line(tmp_path):
    (tmp_path / "site.epw").write_text(epw([0, 9999, *GHI[2:]]))
    with pytest.raises(ValueError, match="gap of 60 minutes from line 10"):
        read_profile(tmp_path / "site.epw")


def test_without_pvlib_the_message_names_the_extra(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "pvlib", None)
    (tmp_path / "site.epw").write_text(epw())
    with pytest.raises(ImportError, match=r"gridgym-power\[weather\]"):
        read_profile(tmp_path / "site.epw")
