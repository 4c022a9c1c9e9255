"""Files as people save them give the clean file's table, or a message that settles the doubt."""

import datetime

import numpy as np
import openpyxl
import pandas as pd
import pytest

import statreg as sr

CLEAN = "região,dose,peso\nSão João,0.5,1234.5\nNone,1.25,NA\nAçaí,2,-7\nSão João,4,0.125\n"
TABLE = {
    "região": ["São João", "None", "Açaí", "São João"],
    "dose": [0.5, 1.25, 2, 4],
    "peso": [1234.5, None, -7, 0.125],
}
BRAZILIAN = CLEAN.replace(",", ";").replace(".", ",")
SPACED = CLEAN.replace(",", "  ").replace("São João", '"São João"')


@pytest.fixture
def read(tmp_path):
    def written(content, **options):
        path = tmp_path / "data.csv"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return sr.read_table(path, **options)

    return written


def plain(frame):
    return frame.astype(object).where(frame.notna(), None).to_dict("list")


SAME = {
    "clean": CLEAN,
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "spaces": SPACED,
    "aligned with tabs": SPACED.replace("  ", "\t").replace("None\t", "None\t\t"),
    "decimal commas": BRAZILIAN,
    "spaces and decimal commas": SPACED.replace(".", ","),
    "quoted decimal commas": '"'
    + BRAZILIAN.strip().replace(";", '","').replace("\n", '"\n"')
    + '"',
    "thousands points": BRAZILIAN.replace("1234", "1.234"),
    "thousands spaces": BRAZILIAN.replace("1234", "1\u00a0234"),
    "thousands commas": CLEAN.replace("1234.5", '"1,234.5"'),
    "typographic minus": CLEAN.replace("-", "\u2212"),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.replace(",", "\t").replace("\n", "\r\n").encode("utf-16"),
    "windows-1252": BRAZILIAN.encode("cp1252"),
    "old mac": CLEAN.replace("\n", "\r"),
    "separate accents": CLEAN.replace("ã", "a\u0303", 2),
    "padding": CLEAN.replace(",", " , "),
    "comments": "# one, two, three\n" + CLEAN.replace("Açaí", "# it's a 5\" pot\nAçaí") + "#end\n",
    "comment after values": CLEAN.replace("-7", "-7 # checked"),
    "comment after spaced values": SPACED.replace("-7", "-7 # checked twice"),
    "commented header": "# " + SPACED,
    "title": "Field trial, 2024\n\n" + CLEAN,
    "title of three words": "My field trial\n" + CLEAN.replace(",", ", "),
    "title over spaces": "Field trial\n" + SPACED,
    "padded title": "Ensaio;;\n;;\n" + BRAZILIAN,
    "export details": "Exported,2024-01-31\nRows,4\n\n" + CLEAN,
    "sep line": "sep=;\n" + BRAZILIAN,
    "empty rows": "\n\n" + CLEAN.replace("Açaí", ',,\n  \n"","",""\n\nAçaí') + ",,\n,,\n",
    "empty columns": "".join(f",{line},,\n" for line in CLEAN.splitlines()),
    "separator after each row": CLEAN.replace("\n", ",\n").replace(",\n", "\n", 1),
    "separator after the header": CLEAN.replace("\n", ",\n", 1),
    "separator after one row": CLEAN.replace("-7", "-7,"),
    "other marks of absence": CLEAN.replace("NA", "n/a"),
    "title as wide as the table": "My field trial\n\n" + SPACED,
    "markdown": "".join(
        f"| {line.replace(',', ' | ')} |\n"
        for line in CLEAN.replace("\n", "\n---,---,--:\n", 1).splitlines()
    ),
    "code fence": f"```csv\n{CLEAN}```\n",
}


@pytest.mark.parametrize("form", SAME)
def test_gives_the_clean_table(form, read):
    frame = read(SAME[form])
    assert plain(frame) == TABLE
    assert [kind.kind for kind in frame.dtypes] == ["O", "f", "f"]
    assert list(frame.index) == [0, 1, 2, 3]


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("x\n1,5\n2,25\n", {"x": [1.5, 2.25]}),
        ("x\n1\n2\n", {"x": [1, 2]}),
        ("Title\n\nx\n1\n2\n", {"x": [1, 2]}),
        ("Year 2024\nx\ty\n1\t2\n", {"x": [1], "y": [2]}),
        ("id,y\n9007199254740993,1\nNA,2\n", {"id": [9007199254740993, None], "y": [1, 2]}),
        ("id\n12345678901234567890123\n7\n", {"id": ["12345678901234567890123", "7"]}),
        ("city\nNew York\nSan Jose\n", {"city": ["New York", "San Jose"]}),
        ("Title\nx,y\n1,5\n2,7\n", {"x": [1, 2], "y": [5, 7]}),
        ("a b\nu v\nw z\n", {"a": ["u", "w"], "b": ["v", "z"]}),
        ("w, kg;h, m\n1,5;2,5\n", {"w, kg": [1.5], "h, m": [2.5]}),
        ("x;y\n1,234;0,5\n2,345;1\n", {"x": [1.234, 2.345], "y": [0.5, 1]}),
        ("x;y\n1.234;0,5\n2.345;1\n", {"x": [1234, 2345], "y": [0.5, 1]}),
        ('x,y\n"1,234",0.5\n12,1\n', {"x": [1234, 12], "y": [0.5, 1]}),
        ("x\ty\n1.234\t1\n2.345\t2\n", {"x": [1.234, 2.345], "y": [1, 2]}),
        ("land,2019,2020\nPeru,1,2\n", {"land": ["Peru"], "2019": [1], "2020": [2]}),
        ("a,,,d\n1,2,3,4\n5,6,7,8\n", {"a": [1, 5], "V2": [2, 6], "V3": [3, 7], "d": [4, 8]}),
        ("#,x\n1,5\n2,6\n", {"#": [1, 2], "x": [5, 6]}),
        ("id,x\n#1,5\n#2,6\n#3,7\n", {"id": ["#1", "#2", "#3"], "x": [5, 6, 7]}),
        ("x,y\n#N/A,5\n2,6\n", {"x": [None, 2], "y": [5, 6]}),
        ('n,x\n"a\n# b",5\nApt # 4,6\n', {"n": ["a\n# b", "Apt # 4"], "x": [5, 6]}),
        ('n,x\n"a\n,\nb",5\nc,6\n', {"n": ["a\n,\nb", "c"], "x": [5, 6]}),
        ("n,x\n5\" pot,1\nO'Neil,2\n", {"n": ['5" pot', "O'Neil"], "x": [1, 2]}),
        ("t,x\nTRUE,1\nNA,2\nfalse,3\n", {"t": [True, None, False], "x": [1, 2, 3]}),
        ("x,y\nNA,NA\n1,2\n", {"x": [None, 1], "y": [None, 2]}),
        ("x,y\n0.000000000000000000012345,0.1\n", {"x": [1.2345e-20], "y": [0.1]}),
        (
            "g,x\nA,1\nTotal,1\nB,2\nTotal,2\n",
            {"g": ["A", "Total", "B", "Total"], "x": [1, 1, 2, 2]},
        ),
    ],
)
def test_reads(content, expected, read):
    assert plain(read(content)) == expected


def test_evidence_far_down_the_file_counts(read):
    frame = read("x;y\n" + "1.234;1\n" * 500 + "2;0,5\n")
    assert (frame.x[0], frame.y[500]) == (1234, 0.5)


@pytest.mark.parametrize(
    "content",
    [
        '"","x","y"\n"a b",1,2\n"c",3,4\n',
        '"x" "y"\n"a b" 1 2\n"c" 3 4\n',
        '"x","y"\n"a b",1,2\n"c",3,4\n',
        "x\ty\na b\t1\t2\nc\t3\t4\n",
        '"";"x";"y"\n"a b";1;2\n"c";3;4\n',
    ],
)
def test_row_names(content, read):
    assert read(content).to_dict("index") == {"a b": {"x": 1, "y": 2}, "c": {"x": 3, "y": 4}}
    assert list(read(content, row_names=False)) == ["V1", "x", "y"]


@pytest.mark.parametrize(
    "dates",
    [
        "2024-01-31 2024-03-04", "2024/1/31 2024/3/4", "31/01/2024 04/03/2024", "1/31/24 3/4/24",
        "31.01.2024 4.3.2024", "31-Jan-24 4-Mar-24", '"January 31, 2024" "March 4, 2024"',
        '"31/01/2024 00:00" 2024-03-04', '"1/31/2024 12:00 AM" "3/4/2024 12:00:00 AM"',
    ],
)  # fmt: skip
def test_dates(dates, read):
    rows = dates.replace('" ', '"\n') if '"' in dates else dates.replace(" ", "\n")
    frame = read("when;x\n" + "".join(f"{one};1\n" for one in rows.split("\n")) + "NA;2\n")
    assert plain(frame)["when"] == [pd.Timestamp(2024, 1, 31), pd.Timestamp(2024, 3, 4), None]


@pytest.mark.parametrize(
    ("content", "message", "options", "expected"),
    [
        ("x;y\n1,234;1\n", r"1,234.*'x'.*line 2.*decimal=", {"decimal": ","}, [1.234]),
        ('x,y\n5,1\n"1,234",1\n', "line 3.*decimal='.' for 1234", {"decimal": "."}, [5, 1234]),
        ("x;y\n1.234;1\n", "decimal=", {"decimal": ","}, [1234]),
        ("x,y\n03/04/2024,1\n", "dayfirst=", {"dayfirst": True}, [pd.Timestamp(2024, 4, 3)]),
        ("x,y\n03/04/2024,1\n", "03/04/2024", {"dayfirst": False}, [pd.Timestamp(2024, 3, 4)]),
        ("x,y\n31/01/68,1\n", "century", {"date_format": "%d/%m/%y"}, [pd.Timestamp(2068, 1, 31)]),
        ("1,2\n3,4\n", "header=False", {"header": False}, [1, 3]),
        ("a,2\nb,4\n", "Line 1", {"header": True}, ["b"]),
        ("x,y\nkg,cm\n1,2\n3,4\n", r"skip_lines=\[2\]", {"skip_lines": [2]}, [1, 3]),
        ("size,size\nx,y\n1,2\n3,4\n", "skip=1", {"skip": 1}, [1, 3]),
        ("x,y\n1,2\n#3,4\n5,6\n", "Line 3.*comments=", {"comments": True}, [1, 5]),
        ("x,y\na,2\n#b,4\n", "comments=False", {"comments": False}, ["a", "#b"]),
        ("x,y\n1,2\n3\n5,6\n7,8\n", "Line 3.*fill=True", {"fill": True}, [1, 3, 5, 7]),
        ("x y\n1 2\n3\n5 6\n7 8\n", "Line 3", {"skip_lines": 3}, [1, 5, 7]),
        ("x,y\n1,2\n\n3,4,5\n6,7\n8,9\n", "Line 4 has 3", {"skip_lines": [4]}, [1, 6, 8]),
        ("x,y\n1,5,2\n2,5,3\n", "quotes.*row_names=True", {"row_names": True}, [5, 5]),
        ("x,y\n1,2\n3,4\nSource: me\n", r"skip_lines=\[4\]", {"skip_lines": [4]}, [1, 3]),
    ],
)
def test_a_doubt_names_the_keyword_that_settles_it(content, message, options, expected, read):
    with pytest.raises(sr.DataError, match=message):
        read(content)
    assert read(content, **options).iloc[:, 0].tolist() == expected


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "empty"),
        (" \n\n", "empty"),
        ("x,y\n", "no rows"),
        ("x,y\n1,5,2,5\n3,5,4,5\n", "Line 2 has 4 .*quotes"),
        ('n,x\na,1\n"b,2\nc,3\n', "line 3 is not closed"),
        ('n,x\n"a,1\n"b,2\nc,3\n', "line 2 is not closed"),
        ("x,y\n1,2\n3\x004,5\n6,7\n8,9\n" + "10,11\n" * 20, "Line 3.*NUL"),
        ("x,y\n" + "1,2\n" * 300 + "3\n", "Line 302"),
        ("x,y\n" + "1,2\n" * 300 + "3,4,5\n", "Line 302"),
        (b"\xd0\xcf\x11\xe0rest", "xlsx"),
        (b"PK\x03\x04rest", "xlsx"),
        (b"PAR1\x00rest", "Parquet"),
    ],
)
def test_refuses(content, message, read):
    with pytest.raises(sr.DataError, match=f"data.csv: .*{message}"):
        read(content)


@pytest.mark.parametrize(
    "options",
    [
        {"header": 0}, {"sep": ";;"}, {"decimal": ";"}, {"skip": -1}, {"skip_lines": [99]},
        {"text": "dse"}, {"row_names": "dse"}, {"sheet": "a"}, {"encoding": "klingon"},
        {"date_format": "%Q"}, {"delimiter": ";"},
    ],
)  # fmt: skip
def test_bad_keywords(options, read):
    with pytest.raises(sr.StatregError):
        read(CLEAN, **options)


def test_paths(tmp_path):
    (tmp_path / "trial.csv").write_text("x\n1\n")
    for path, message in [
        (tmp_path / "trail.csv", "Did you mean 'trial.csv'"),
        (tmp_path, "cannot be opened"),
        ((tmp_path / "trial.csv").as_uri(), "local files"),
        (3, "path"),
    ]:
        with pytest.raises(sr.DataError, match=message):
            sr.read_table(path)


@pytest.mark.parametrize("cell", ["?", "about 3", "(3.5)", "#DIV/0!", "3,5"])
def test_a_stray_cell_among_numbers_is_named(cell, read):
    content = f"x;y\n1.5;1\n2.5;2\n{cell};3\n4.5;4\n"
    with pytest.warns(sr.StatregWarning, match="'x'.*line 4.*na_values="):
        assert read(content).x[2] == cell
    assert plain(read(content, na_values=cell))["x"] == [1.5, 2.5, None, 4.5]


def test_an_impossible_date_is_named(read):
    with pytest.warns(sr.StatregWarning, match="'2023-02-29' in line 3"):
        read("d,x\n2023-01-31,1\n2023-02-29,2\n2023-03-31,3\n")


def test_text_and_missing_values_as_told(read):
    frame = read("id,land,x\n007,NA,-99\n07,ZA,2\n", text=["id", "land"], na_values=[-99])
    assert plain(frame) == {"id": ["007", "07"], "land": ["NA", "ZA"], "x": [None, 2]}
    cyrillic = "город,x\nМосква,1\nТверь,2\n".encode("cp1251")
    assert plain(read(cyrillic, encoding="cp1251"))["город"] == ["Москва", "Тверь"]


def test_totals(read):
    with pytest.warns(sr.StatregWarning, match="Line 5, 'Total'.*left out"):
        assert plain(read("id;x\n1;1,5\n2;2\n3;4\nTotal;7,5\n")) == {
            "id": [1, 2, 3],
            "x": [1.5, 2, 4],
        }
    with pytest.warns(sr.StatregWarning, match=r"read as data.*skip_lines=\[4\]"):
        assert len(read("firm,x\nShell,1\nBP,2\nTotal,7\n")) == 3


def test_repeated_names_are_not_guessed_between(read):
    with pytest.raises(sr.DataError, match="more than one column"):
        sr.lm("y ~ x", read("y,x,x\n1,2,3\n2,4,5\n4,1,1\n"))


def test_workbook(tmp_path):
    book, day = openpyxl.Workbook(), datetime.datetime(2024, 3, 4)
    for row in [["Trial"], [], [None, "day", "x", "typed"], [None, day, 1.234, "0,5"]]:
        book.active.append(row)
    book.active.append([None, day.replace(hour=9), 2, "1,5"])
    book.save(tmp_path / "a.xlsx")
    expected = {"day": [day, day.replace(hour=9)], "x": [1.234, 2], "typed": [0.5, 1.5]}
    assert plain(sr.read_table(tmp_path / "a.xlsx")) == expected
    for row in [["z"], [1]]:
        (book["More"] if "More" in book else book.create_sheet("More")).append(row)
    book.create_sheet("Cover", 0).append(["Results of 2024"])
    book.save(tmp_path / "a.xlsx")
    with pytest.warns(sr.StatregWarning, match="'More'.*sheet="):
        assert plain(sr.read_table(tmp_path / "a.xlsx")) == expected
    assert plain(sr.read_table(tmp_path / "a.xlsx", sheet="More")) == {"z": [1]}
    with pytest.raises(sr.DataError, match="'More'"):
        sr.read_table(tmp_path / "a.xlsx", sheet="Less")


@pytest.mark.parametrize("name", sr.datasets().index)
def test_every_data_set_comes_back(name, tmp_path):
    data = sr.dataset(name).rename_axis(None)
    data.to_parquet(tmp_path / "a.parquet")
    data.to_csv(tmp_path / "a.csv", sep=";", decimal=",", encoding="cp1252")
    data.to_csv(tmp_path / "a.txt", sep=" ", na_rep="NA", index_label=False)
    numbers = data.select_dtypes("number")
    for file in ("a.parquet", "a.csv", "a.txt"):
        found = sr.read_table(tmp_path / file)
        assert (list(found), list(found.index)) == (list(data), list(data.index))
        np.testing.assert_array_equal(found[list(numbers)], numbers)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16-le", "utf-8-sig"])
def test_a_named_encoding_is_never_doubted(encoding, read):
    assert list(read("°C;€\n1;2\n".encode(encoding), encoding=encoding)) == ["°C", "€"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("rows", [2, 300])
def test_symbols_are_never_taken_for_another_encoding(encoding, rows, read):
    names = ["°C", "€", "m²", "µg", "½", "nº", "‰", "Ž", "“a”"]
    for name in names + ([] if encoding == "cp1252" else ["α", "β", "Δt", "CO₂", "東京"]):
        assert list(read((f"x{name},y\n" + "1,2\n" * rows).encode(encoding))) == [f"x{name}", "y"]
    assert plain(read("x,y\n+1,1\n\u22122,2\n")) == {"x": [1, -2], "y": [1, 2]}


def test_lines_that_a_spreadsheet_saved_as_single_cells(read):
    for table in (CLEAN, BRAZILIAN, CLEAN.replace("Açaí", '""Açaí""')):
        assert plain(read("".join(f'"{line}"\n' for line in table.splitlines()))) == TABLE
    assert plain(read('"x,y"\n"1,2"\n"3,4"\n')) == {"x": [1, 3], "y": [2, 4]}
    assert plain(read("x,y;\n1,2;\n3,4;\n")) == {"x": [1, 3], "y": [2, 4]}
    assert plain(read('"peso, kg"\n"1,2"\n"3,4"\n')) == {"peso, kg": [1.2, 3.4]}
    assert list(read("# of eggs,x\n1,2\n2,3\n")) == ["# of eggs", "x"]


@pytest.mark.parametrize(
    "content",
    [
        "id,g,y\n1,low,5\n2,high,9\n3,total,4\n",
        "g,y\nlow,1\nhigh,3\naverage,4\n",
        "g,x,y,z\nShell,1,5,2\nBP,2,6,2\nTotal,3,4,9\n",
    ],
)
def test_a_chance_agreement_does_not_make_a_row_a_total(content, read):
    with pytest.warns(sr.StatregWarning, match="read as data"):
        assert len(read(content)) == 3


def test_a_total_without_a_label(read):
    table = "g,x,y\na,1,2\nb,2,7\nc,4,3\nd,6,9\n"
    for last in (",13,21", ",3.25,5.25", "\n,,21"):
        with pytest.warns(sr.StatregWarning, match="sums up the rows above"):
            assert len(read(table + last)) == 4
    for last in (",13,20", "e,3.25,5.25", ",3.25,", "\ne,1,1"):
        assert len(read(table + last)) == 5


def test_a_long_title_straight_above_a_table_of_spaces(read):
    assert plain(read("Growth of my plants\nx y\n1 2\n3 4\n")) == {"x": [1, 3], "y": [2, 4]}


def test_a_workbook_with_merged_cells_or_pasted_lines(tmp_path):
    def saved(rows, *merges):
        book = openpyxl.Workbook()
        for row in rows:
            book.active.append(row)
        for merge in merges:
            book.active.merge_cells(merge)
        book.save(tmp_path / "a.xlsx")
        return plain(sr.read_table(tmp_path / "a.xlsx"))

    rows = [["Trial"], ["g", "y"], ["a", 1], [None, 2], ["b", 3], [None, 4]]
    assert saved(rows, "A1:B1", "A3:A4", "A5:A6", "F8:F9") == {"g": list("aabb"), "y": [1, 2, 3, 4]}
    assert saved([line] for line in BRAZILIAN.splitlines()) == TABLE
