"""A workbook's formats, formulas, merged cells and size affect how it is read."""

import cProfile
import pstats
import zipfile
from importlib.metadata import version

import openpyxl
import pytest
import xlsxwriter

from farmetric.data.files import limits, read_table

CALAMINE = tuple(map(int, version("python-calamine").split(".")[:2]))
ROWS = [["a", "b", "label"], *([i, i / 2, "uv"[i % 2]] for i in range(40))]


@pytest.fixture
def book(tmp_path):
    """Return a workbook, its sheet that holds a table, and a function that saves and reads it."""
    book = xlsxwriter.Workbook(tmp_path / "book.xlsx")
    sheet = book.add_worksheet()
    for number, row in enumerate(ROWS):
        sheet.write_row(number, 0, row)

    def read(**options):
        book.close()
        return read_table(tmp_path / "book.xlsx", **options)

    return book, sheet, read


@pytest.mark.parametrize("place", ["Z16001", "XFD5001"])
def test_a_far_remark_is_skipped_without_reading_the_cells_between(book, place):
    _, sheet, read = book
    sheet.write(place, "checked")
    frame = read()
    assert frame.shape == (40, 3)
    assert "'checked'" in frame.attrs["notes"][0]
    # Reading a cell takes at least one call, and there are 400,000 between.
    profile = cProfile.Profile()
    profile.runcall(read)
    assert pstats.Stats(profile).total_calls < 200_000


def test_a_far_blank_cell_counts_for_nothing(book):
    book, sheet, read = book
    for worksheet in sheet, book.add_worksheet():
        worksheet.write_blank("XFD10000", None, book.add_format({"bold": True}))
    assert read().shape == (40, 3)


def test_skip_rows_counts_the_rows_of_a_sheet_with_a_far_cell(book):
    _, sheet, read = book
    for number, row in enumerate(ROWS[:4]):
        sheet.write_row(300 + number, 0, row)
    sheet.write("XFD5001", "checked")
    assert read(skip_rows=300).shape == (3, 3)


def test_a_sheet_over_the_limit_is_refused_with_the_limit(book, monkeypatch):
    _, _, read = book
    monkeypatch.setattr(limits, "MAX_SHEET_CELLS", 100)
    with pytest.raises(ValueError, match="reaches cell C41, over the limit of 100 cells"):
        read()


def test_one_long_text_in_many_cells_is_refused_before_it_is_copied(book, monkeypatch):
    _, sheet, read = book
    sheet.write_column("D2", ["x" * 32_400] * 100)
    monkeypatch.setattr(limits, "MAX_REPEATED_TEXT_BYTES", 2**20)
    with pytest.raises(ValueError, match="come to 3 MiB, over the limit of 1 MiB"):
        read()


@pytest.mark.parametrize(
    ("code", "shown"),
    [("00000", "01067"), ("00000\\-0000", "00000-1067"), ('"A-"000', "A-1067"), ("0.00", 1067)],
)
def test_a_number_padded_with_zeros_is_the_text_that_is_shown(book, code, shown):
    book, sheet, read = book
    sheet.write("D1", "zip")
    sheet.write_column("D2", [1067] * 40, book.add_format({"num_format": code}))
    assert set(read()["zip"]) == {shown}


def test_digits_formatted_as_text_stay_text(book):
    book, sheet, read = book
    sheet.write("D1", "version")
    sheet.write_column("D2", ["1.10", "1.1"] * 20, book.add_format({"num_format": 49}))
    assert set(read()["version"]) == {"1.10", "1.1"}


def test_merged_names_are_joined_with_those_under_them(tmp_path):
    book = openpyxl.Workbook()
    for row in [
        ["id", 2023, None, 2024],
        [None, "in", "out", "in", "out"],
        *[["p", 1, 2, 3, 4]] * 3,
    ]:
        book.active.append(row)
    for cells in "A1:A2", "B1:C1", "D1:E1":
        book.active.merge_cells(cells)
    book.save(tmp_path / "t.xlsx")
    assert list(read_table(tmp_path / "t.xlsx")) == [
        "id",
        "2023 in",
        "2023 out",
        "2024 in",
        "2024 out",
    ]


def test_only_formulas_without_a_result_are_noted(book, tmp_path):
    _, sheet, read = book
    sheet.write_formula("A2", "=1+1", None, 2)
    assert read().attrs["notes"] == []
    edited = openpyxl.load_workbook(tmp_path / "book.xlsx")
    edited.save(tmp_path / "edited.xlsx")
    [note] = read_table(tmp_path / "edited.xlsx").attrs["notes"]
    assert "no stored result, read as missing: 1. Open the workbook" in note


@pytest.mark.skipif(CALAMINE < (0, 11), reason="older releases may allocate the sheet")
def test_an_oversized_ods_sheet_is_refused_as_too_large(tmp_path):
    with zipfile.ZipFile(tmp_path / "t.ods", "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        archive.writestr(
            "content.xml",
            '<table:table table:name="S"><table:table-row table:number-rows-repeated="1000000">'
            '<table:table-cell table:number-columns-repeated="1000" office:value-type="float" '
            'office:value="1"/></table:table-row></table:table>',
        )
    with pytest.raises(ValueError, match="A sheet is too large"):
        read_table(tmp_path / "t.ods")
