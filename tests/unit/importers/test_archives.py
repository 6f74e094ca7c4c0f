"""Folders and archives, and their limits."""

import bz2
import gzip
import io
import lzma
import zipfile

import pytest

from iolab.importers import limits
from tests.support.importing import fio_json, read_content, read_paths, refusal_of, runs_in, tar_of, write

REPORT = fio_json().encode()
PICTURE = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR" + bytes(range(256))


def zip_of(files):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return packed.getvalue()


@pytest.mark.parametrize(
    "pack",
    [
        gzip.compress,
        bz2.compress,
        lzma.compress,
        lambda content: tar_of({"x": content}, "w"),
        lambda content: zip_of({"x": content}),
        lambda content: zip_of({"inner.tgz": tar_of({"d/x.gz": gzip.compress(content)})}),
    ],
)
def test_packing_changes_nothing(pack):
    assert runs_in(pack(REPORT)) == runs_in(REPORT)


def test_good_files_go_in_bad_ones_are_named_and_others_are_skipped():
    files = {"good": REPORT, "copy": REPORT, "cut.json": REPORT[:300], "empty.json": b""}
    others = {"plot.png": PICTURE, "notes.txt": "host, kernel: see mail", "job.fio": "[a]\nrw=read\n"}
    others["sheet.xlsx"] = zip_of({"[Content_Types].xml": "<x/>"})

    report, _ = read_content(tar_of(files | others))

    assert (report.imported, report.duplicates) == (1, 1)
    assert [note.file.rpartition("/")[2] for note in report.refused] == ["cut.json", "empty.json"]
    assert [note.file.rpartition("/")[2] for note in report.skipped] == list(others)


def test_a_picture_asked_for_by_name_is_refused():
    assert "not text" in refusal_of(PICTURE)


def test_members_are_never_written_under_their_own_names(tmp_path):
    outside = tmp_path / "outside"
    names = {str(outside): REPORT, f"../../../../../..{outside}": REPORT}

    for archive in (tar_of(names), zip_of(names)):
        assert len(runs_in(archive)) == 1
    assert not outside.exists()


@pytest.mark.parametrize("mode", ["w", "w:gz"])
def test_an_archive_that_is_cut_off_gives_nothing(mode):
    archive = tar_of({"a": REPORT, "b": REPORT}, mode)
    after_first_member = 512 + -(-len(REPORT) // 512) * 512

    assert "cut off" in refusal_of(archive[: after_first_member if mode == "w" else -20])


def test_a_bomb_is_refused():
    assert "unpacks to more than the limit" in refusal_of(gzip.compress(bytes(limits.MIB)) * 300)


def test_deep_nesting_is_refused():
    content = REPORT
    for _ in range(limits.NESTING + 2):
        content = gzip.compress(content)

    assert "levels deep" in refusal_of(content)


def test_too_many_members_are_refused(monkeypatch):
    monkeypatch.setattr(limits, "FILES", 3)

    assert "limit of 3 files" in refusal_of(tar_of(dict.fromkeys("abcde", REPORT)))


def test_a_huge_file_is_refused_unread(tmp_path):
    with (tmp_path / "disk.img").open("wb") as file:
        file.truncate(limits.FILE_BYTES + 1)

    assert "larger than the limit" in read_paths(tmp_path / "disk.img")[0].refused[0].reason


def test_a_folder_that_links_to_itself_is_read_once(tmp_path):
    write(tmp_path / "a" / "x.json", REPORT)
    (tmp_path / "a" / "loop").symlink_to(tmp_path)

    report, _ = read_paths(tmp_path)

    assert (report.imported, report.duplicates) == (1, 0)
