"""The same series, saved in the ways that people save it, reads the same."""

import csv
import datetime
import gzip
import io
import random

import numpy as np
import pandas as pd
import pytest
from support import reference

from gridgym.profiles import read_profile

VALUES = np.random.default_rng(0).uniform(-20, 3000, 72).round(2)
START = datetime.datetime(2021, 6, 1)
TIMES = [START + datetime.timedelta(hours=hour) for hour in range(len(VALUES))]


def table(header="time,power", row="{t:%Y-%m-%d %H:%M},{v}", number=str):
    rows = [
        row.format(t=t, v=number(v), i=i)
        for i, (t, v) in enumerate(zip(TIMES, VALUES, strict=True))
    ]
    return "\n".join([header, *rows] if header else rows) + "\n"


def german(value):
    return f"{value:,.2f}".translate(str.maketrans(",.", ".,"))


def comma(value):
    return str(value).replace(".", ",")


def across(values):
    return ",".join(map(str, values))


@pytest.fixture
def read(tmp_path):
    def read(content, *args, name="series.csv", **options):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_profile(path, *args, **options)

    return read


DATED = {
    "clean": table(),
    "no header": table(header=""),
    "windows line ends": table().replace("\n", "\r\n"),
    "doubled line ends": table().replace("\n", "\r\r\n"),
    "two empty lines between rows": table().replace("\n", "\n\n\n"),
    "titles": "Plant export\n2021-07-01\nLatitude,39.7\n\n" + table(),
    "date as title": "2021-06-01\n" + table(),
    "comments": "# made by a logger\n" + table(header="# time,power"),
    "units row": table(header="time,power\n,kW"),
    "totals and notes": table() + f"Total,{VALUES.sum()}\n\nExported 1 July 2021, 10:00\n",
    "a count of the rows below them": table() + "72\n",
    "unlabelled total": table() + f",{VALUES.sum()}\n",
    "semicolons": table("Zeit;Leistung", "{t:%d.%m.%Y %H:%M};{v}", german),
    "sep line": "sep=;\n" + table("Zeit;Leistung", "{t:%d.%m.%y %H:%M};{v}", comma),
    "tabs": table("time\tpower", "{t}\t{v}", comma),
    "pipes": table("time|power", "{t}|{v}"),
    "spaces": table("date  time  power", "{t:%Y-%m-%d  %H:%M}  {v:>9}"),
    "spaces, decimal commas": table("when power", "{t:%Y-%m-%d %H:%M} {v}", comma),
    "quotes, thousands": table('"time","power"', '"{t}","{v}"', "{:,.2f}".format),
    "quoted decimal commas": table(row='{t},"{v}"', number=comma),
    "no-break thousands": table("t;p", "{t};{v}", lambda v: german(v).replace(".", "\xa0")),
    "trailing separators": table(row="{t},{v},,"),
    "value first": table("power,time", "{v},{t}"),
    "label column": table("site,time,power", '"Roof, east",{t},{v}'),
    "row index": table(",time,power", "{i},{t},{v}"),
    "numeric heading": table(",0"),
    "newest first": "\n".join(table(header="").splitlines()[::-1]),
    "month first": table(row="{t.month}/{t.day}/{t.year} {t:%I:%M %p},{v}"),
    "day first": table(row="{t:%d/%m/%Y %H:%M:%S},{v}"),
    "month names": table(row='"{t:%a, %d %b %Y %H:%M}",{v}'),
    "short month names": table(row="{t:%d-%b-%y %H:%M},{v}"),
    "japanese": table(row="{t:%Y年%m月%d日 %H:%M},{v}"),
    "zulu": table(row="{t:%Y-%m-%dT%H:%M:%S}.000Z,{v}"),
    "a comma in the seconds": table("time;power", "{t},000;{v}", comma),
    "midnight left out": table().replace(" 00:00", ""),
    "spans": table(row="{t:%d.%m.%Y %H:%M} - {t:%d.%m.%Y %H}:59,{v}"),
    "date and span": table("date,span,power", "{t:%Y-%m-%d},{t:%H:00-%H:59},{v}"),
    "date and clock": table("date,clock,power", "{t:%m/%d/%Y},{t.hour}:00,{v}"),
    "date and hour": table("Date,Hour,power", "{t:%Y-%m-%d},{t.hour},{v}"),
    "date alone": table(row="{t:%Y-%m-%d},{v}"),
    "parts": table("YEAR,MO,DY,HR,power", "{t.year},{t.month},{t.day},{t.hour},{v}"),
    "day of year": table("Year,DOY,Hour,power", "{t:%Y,%j,%H},{v}"),
    "compact": table(row="{t:%Y%m%d%H%M},{v}"),
    "pvgis": table(row="{t:%Y%m%d:%H}10,{v}"),
    "serial": "time,power\n" + "".join(f"{44348 + i / 24:.6f},{v}\n" for i, v in enumerate(VALUES)),
    "unix": "time,p\n" + "".join(f"{1622505600 + i * 3600},{v}\n" for i, v in enumerate(VALUES)),
    "utc and local": table("time,local_time,p", "{t:%Y-%m-%d %H}:30,{t},{v}"),
    "a day to the row": f"Date,{','.join(f'{hour}:00' for hour in range(24))}\n"
    + "".join(f"2021-06-0{n + 1},{across(day)}\n" for n, day in enumerate(VALUES.reshape(3, 24))),
    "a day to the row, by its ends": f"Date,{across(f'{h % 24}:00' for h in range(1, 25))}\n"
    + "".join(f"2021-06-0{n + 1},{across(day)}\n" for n, day in enumerate(VALUES.reshape(3, 24))),
    "a day to the row, backwards": f"{across(f'HE{24 - hour}' for hour in range(24))},Date\n"
    + "".join(f"{across(VALUES[24 * n :][23::-1])},2021-06-0{n + 1}\n" for n in range(3)),
    "blank line under the header": table(header="time,power\n"),
    "a dash for a unit": table(header="time,power\n,-"),
    "wrapped cells": table('time,"AC\npower",note', "{t},{v},x").replace("x", '"a\nb"', 1),
    "spaces after commas": table("Year, DOY, Hour, power", "{t:%Y, %j, %H}, {v}"),
    "named months": table("Year,Month,Day,Hour (LST),power", "{t:%Y,%b,%d,%H},{v}"),
    "long exponents": table(number=lambda v: f"{v:.6e}".replace("e+", "E+0")),
    "start and end": table("Date,Start Time,End Time,p", "{t:%Y-%m-%d,%H:00,%H:59},{v}"),
    "date beside the time": table("date,time,power", "{t:%Y-%m-%d},{t},{v}"),
    "time beside hour ending": table("time,HE,power", "{t},{i},{v}"),
    "military clock": table("Year,DOY,Hour,power", "{t:%Y,%j,%H%M},{v}"),
    "hour ending": "Date,Hour Ending,power\n"
    + "".join(f"{t:%m/%d/%Y},{t.hour + 1}:00,{v}\n" for t, v in zip(TIMES, VALUES, strict=True)),
}


@pytest.mark.parametrize("form", DATED)
def test_a_dated_table_reads_the_same_in_every_form(read, form):
    profile = read(DATED[form])
    np.testing.assert_array_equal(profile.values, VALUES)
    assert (profile.step_minutes, profile.first_day, profile.start_minutes) == (60, START.date(), 0)


BARE = {
    "clean": table("", "{v}"),
    "heading": table("Load, total", "{v}"),
    "title that ends in a number": "Logger 1.3\n" + table("power", "{v}"),
    "decimal commas": table("Leistung", "{v}", comma),
    "quoted decimal commas": table("", '"{v}"', comma),
    "grouped": table("", "{v}", german),
    "grouped in english": table("", "{v}", "{:,.2f}".format),
    "grouped by spaces": table("", "{v}", lambda v: german(v).replace(".", " ")),
    "empty line": table("power", "{v}").replace("\n", "\n\n", 5),
    "a dash for a unit": table("power\n-", "{v}"),
    "index and spaces": table("idx power", "{i} {v}"),
    "spaces before quotes": table("idx, power", '{i}, "{v}"', comma),
    "sum": table("", "{v}") + f"{VALUES.sum():.2f}\n",
    "labelled sum": table("", "{v}") + f"Total: {VALUES.sum():.2f}\n",
    "index": table("", "{i},{v}"),
    "pandas series": table(",0", "{i},{v}"),
    "clock": table("time,power", "{t:%H:%M},{v}"),
    "hours": table("Time (h),power", "{i},{v}"),
}


@pytest.mark.parametrize("form", BARE)
def test_an_undated_table_reads_the_same_in_every_form(read, form):
    profile = read(BARE[form], step_minutes=60)
    np.testing.assert_array_equal(profile.values, VALUES)
    assert profile.first_day is None


def test_a_day_may_be_typed_on_one_line(read):
    np.testing.assert_array_equal(read(across(VALUES[:24])).values, VALUES[:24])


def test_commas_that_may_be_either_are_refused(read):
    with pytest.raises(ValueError, match=r"'3,5' may hold one number.*separator="):
        read("3,5\n" * 24)
    assert read("3,5\n" * 24, separator=";").values[0] == 3.5
    assert read("3,5\n" * 24, 1, separator=",").values[0] == 5


def test_whole_numbers_beside_a_counter_are_not_decimal_commas(read):
    content = "".join(f"{hour},{500 - hour}\n" for hour in range(24))
    np.testing.assert_array_equal(read(content).values, 500 - np.arange(24))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252"])
def test_usual_encodings_keep_the_heading(read, encoding):
    content = table("time,Température,Éclairement (W/m²)", "{t},7,{v}").encode(encoding)
    np.testing.assert_array_equal(read(content, " ÉCLAIREMENT (w/m²) ").values, VALUES)


@pytest.mark.parametrize(("encoding", "name"), [("cp1251", "Мощность"), ("shift_jis", "電力")])
def test_other_encodings_keep_the_values_and_can_be_named(read, encoding, name):
    content = table(f"time,{name}").encode(encoding)
    np.testing.assert_array_equal(read(content).values, VALUES)
    assert read(content, name, encoding=encoding).name == name


def test_a_workbook_reads_like_its_csv(tmp_path):
    path = tmp_path / "meter.xlsx"
    sheet = pd.DataFrame({"Date": [t.date() for t in TIMES], "Time": [t.time() for t in TIMES]})
    sheet.assign(kW=VALUES).to_excel(path, index=False, startrow=2)
    profile = read_profile(path)
    np.testing.assert_array_equal(profile.values, VALUES)
    assert (profile.name, profile.step_minutes, profile.first_day) == ("kW", 60, START.date())
    with pd.ExcelWriter(path, mode="a") as workbook:
        pd.DataFrame(["Read me", 2021]).to_excel(workbook, sheet_name="Notes", index=False)
    np.testing.assert_array_equal(read_profile(path).values, VALUES)
    with pd.ExcelWriter(path, mode="a") as workbook:
        sheet.assign(kW=1).to_excel(workbook, sheet_name="Other")
    with pytest.raises(ValueError, match=r"(?s)one sheet.*Other.*pandas"):
        read_profile(path)


def test_a_workbooks_error_cell_is_a_gap(tmp_path):
    sheet = pd.DataFrame({"time": TIMES, "kW": [*VALUES[:5], "#DIV/0!", *VALUES[6:]]})
    sheet.to_excel(tmp_path / "meter.xlsx", index=False)
    with pytest.raises(ValueError, match="gap of 60 minutes from line 7"):
        read_profile(tmp_path / "meter.xlsx")


@pytest.mark.parametrize("seed", range(40))
def test_any_mix_of_separator_number_and_date_reads_the_same(read, seed):
    rng = random.Random(seed)
    separator = rng.choice(",;\t|")
    date = rng.choice(["%Y-%m-%dT", "%d.%m.%Y ", "%m/%d/%y ", "%d %b %Y ", "%Y/%m/%d "])
    stamp = date + rng.choice(["%H:%M", "%H:%M:%S", "%I:%M %p"])
    number = rng.choice([str, comma, german, "{:,.2f}".format, "{:.6e}".format])
    order = rng.sample(range(3), 3)
    rows = [("time", "kW", "site")]
    rows += [(f"{t:{stamp}}", number(v), "A") for t, v in zip(TIMES, VALUES, strict=True)]
    text = io.StringIO(rng.choice(["", "Export\n\n"]))
    text.seek(0, io.SEEK_END)
    writer = csv.writer(text, delimiter=separator, quoting=rng.choice([0, csv.QUOTE_ALL]))
    writer.writerows([row[n] for n in order] for row in rows)
    profile = read(text.getvalue().encode(rng.choice(["utf-8", "utf-8-sig", "utf-16"])))
    np.testing.assert_array_equal(profile.values, VALUES)
    assert (profile.name, profile.first_day, profile.start_minutes) == ("kW", START.date(), 0)


def test_gzip(read):
    np.testing.assert_array_equal(read(gzip.compress(table().encode()), name="a.GZ").values, VALUES)


@pytest.mark.parametrize("column", ["B", "b (kW)", 2])
def test_a_column_is_chosen_by_heading_or_position(read, column):
    np.testing.assert_array_equal(read(table("time,a,b (kW)", "{t},1,{v}"), column).values, VALUES)


def spoilt(line, row):
    lines = table().splitlines()
    lines[line - 1] = row
    return "\n".join(lines)


HOURS_AND_KW = "hour,kW\n" + "".join(f"{hour},{500 + hour**2 % 97}\n" for hour in range(24))
THOUSANDS = table("t;p", "{t};{v}", lambda v: f"{abs(v) / 1000 + 1:.3f}")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "empty"),
        ("1.5," * 30_000, "more than 20,000 columns"),
        ("2021-01-01,5\n2021-02-01,6\n", "744 hours is too coarse"),
        ("time,power\n", "no numbers"),
        (table("time,a,b", "{t},1,{v}"), "Several columns.*'a', 'b'"),
        (table("time,ghi,load", "{t},1,{v}"), "Several columns"),
        (table(number=comma), "Line 2 does not have the table's 2 columns"),
        (spoilt(9, "2021-06-01 07:00,12,5"), "Line 9 does not have the table's 2 columns"),
        (spoilt(9, '2021-06-01 07:00,"12,5"'), "Line 9: '12,5'.*like those above"),
        (spoilt(2, "2021-06-01 00:00,about 12"), "Line 2: 'about 12'"),
        (spoilt(2, ",12"), "Line 2: '' is not a date"),
        (spoilt(9, "2021-06-01 07:00,12 kW"), "Line 9: '12 kW'"),
        (spoilt(9, "2021-06-01 07:00,inf"), "Line 9.*not a finite number"),
        (spoilt(9, '2021-06-01 07:00,"12'), "Line 9.*quotation"),
        (spoilt(9, "2021-06-31 07:00,12"), "Line 9.*not a date"),
        (spoilt(9, "2021-06-01 07:00,-9999"), "gap of 60 minutes from line 9"),
        (spoilt(73, "2021-06-03 23:00"), "gap of 60 minutes from line 73"),
        ("1\n" * 10 + "\n" + "1\n" * 85, "gap of 15 minutes from line 11"),
        ("kW\n\n" + "1\n" * 95, "from line 2, whose value is missing"),
        ('kW\n""\n' + "1\n" * 95, "from line 2, whose value is missing"),
        ("kW\nn/a\n" + "1\n" * 95, "from line 2, whose value is missing"),
        ("\n" + "1\n" * 95, "from line 1, whose value is missing"),
        (spoilt(2, "2021-06-01 00:00,"), "from line 2, whose value is missing"),
        (table("time,p;q", "{t},{v};5"), "more than a time, so the file mixes separators"),
        (table("time;p\tq", "{t};{v}\t5"), "mixes separators"),
        (table("time,p;q", "{t:%F %R},{i};5"), "mixes separators"),
        (spoilt(40, "12"), "Line 40: '12' is not a date"),
        (spoilt(73, ",12.5"), "Line 73: '' is not a date"),
        (table(row="{t},"), "No column holds numbers"),
        (table("a,b,power", "{t},{t:%Y-%m-%d 09:%H},{v}"), "time_column= from .'a', 'b'"),
        ("kW\nabout 1.5\n" + "1\n" * 95, "Line 2: 'about 1.5'"),
        ("1\n" * 36 + "\n" * 24 + "1\n" * 36, "gap of 360 minutes from line 37"),
        (table("month,power", "6,{v}"), "month but no day or hour"),
        (table("local,saved,p", "{t},2022-01-01 10:00,{v}"), "'local', 'saved'.*time_column"),
        (DATED["a day to the row"].replace(",7:00", ",x"), "23 headings look like times of day"),
        ("1.5\nabc\n" + "1\n" * 96, "Line 2: 'abc'"),
        ("about 1.5\n" + "1\n" * 96, "Line 1: 'about 1.5'"),
        (HOURS_AND_KW.replace("\n0,", "\n,"), "Line 2 has no valid 'hour'"),
        (HOURS_AND_KW.replace("\n9,581", "\n9,"), "gap of 60 minutes from line 11"),
        (HOURS_AND_KW.replace("\n9,581", "\n9"), "gap of 60 minutes from line 11"),
        (table("hour,kW", "{i},"), "No column holds numbers"),
        ("5,7\n1.5,9\n" * 12, r"Several columns hold numbers: \[0, 1\]"),
        ("1\n" * 95, "95 values on lines 1 to 95.*step_minutes"),
        ("1\n" * 96 + "ca. 12\n", "Line 97: 'ca. 12'"),
        (THOUSANDS, "Line 2.*decimals or thousands.*decimal="),
    ],
    ids=lambda value: str(value[:24]),
)
def test_a_bad_file_is_refused_with_its_name_and_the_cause(read, content, message):
    with pytest.raises(ValueError, match=f"series.csv: .*{message}"):
        read(content)


def test_the_decimal_option_settles_an_ambiguous_number(read):
    points, thousands = (read(THOUSANDS, decimal=mark).values for mark in ".,")
    np.testing.assert_allclose(thousands, 1000 * points)


def test_a_bare_column_with_three_decimals_has_no_thousands(read):
    assert read("1.250\n2.500\n" * 12).values[0] == 1.25


def test_one_grouped_number_among_thousands_of_whole_ones_is_not_missed(read):
    with pytest.raises(ValueError, match=r"Line 4: '1\.250' may have decimals or thousands"):
        read("n;kW\n" + "".join(f"{n};{'1.250' if n == 2 else 900}\n" for n in range(8760)))


def test_every_digit_of_a_decimal_counts(read):
    values = np.random.default_rng(1).uniform(0, 9, 8760)
    np.testing.assert_array_equal(read("\n".join(map(str, values))).values, values)


def test_labels_of_digits_keep_their_zeros(read):
    content = table("time,meter,kW", "{t},0042,{v}\n{t},42,1.5")
    np.testing.assert_array_equal(read(content, where={"meter": "0042"}).values, VALUES)


def test_a_neighbour_proves_the_decimal_mark(read):
    assert read(table("t;p;q", "{t};1,250;0,5"), "p").values[0] == 1.25


@pytest.mark.parametrize("name", ["a.csv.gz", "a.xlsx"])
def test_a_file_that_cannot_be_unpacked_is_refused(read, name):
    with pytest.raises(ValueError, match=f"{name}: .*(gzipped|zip) file"):
        read(table(), name=name)


def test_misspellings_get_the_nearest_name(read):
    with pytest.raises(ValueError, match="Did you mean 'power'"):
        read(table(), "powr")
    with pytest.raises(TypeError, match="Did you mean 'day_first'"):
        read(table(), dayfirst=True)


def test_a_file_past_the_limit_is_refused_unread(tmp_path):
    with (tmp_path / "huge.csv").open("wb") as file:
        file.truncate(201_000_000)
    with pytest.raises(ValueError, match="more than 200,000,000 bytes"):
        read_profile(tmp_path / "huge.csv")


def test_the_limit_holds_after_unpacking(read, monkeypatch):
    monkeypatch.setattr("gridgym.profiles.text.MOST_BYTES", 1_000_000)
    with pytest.raises(ValueError, match="more than 1,000,000 bytes"):
        read(gzip.compress(b"0\n" * 600_000), name="a.csv.gz")


def test_public_files_give_their_known_rows_step_and_sum():
    with reference("profiles/EXPECTED.csv").open() as file:
        cases = list(csv.DictReader(file))
    assert cases
    for case in cases:
        column = None if case["column"] == "only column" else case["column"]
        profile = read_profile(reference(f"profiles/{case['file']}"), column)
        assert len(profile.values) == int(case["rows"])
        assert profile.step_minutes == float(case["step_min"])
        assert profile.values.sum() == pytest.approx(float(case["raw_sum"]), abs=1e-4)
