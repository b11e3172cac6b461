"""The one writer of files: whatever goes wrong, the old file stays whole and no draft stays for long."""

import fcntl
import os
import subprocess
import sys

import pytest

from stochd.errors import InputError
from stochd.files import clear_drafts, replacing, write_atomically

DIES_WHILE_WRITING = """
import os, pathlib, sys
from stochd.files import replacing
with replacing(pathlib.Path(sys.argv[1])) as draft:
    draft.write_text("half")
    os._exit(9)
"""


@pytest.fixture
def old(tmp_path):
    write_atomically(tmp_path / "file", "old")
    return tmp_path / "file"


def contents(folder):
    return sorted(path.read_text() for path in folder.iterdir())


def test_a_failed_write_leaves_the_old_file_and_no_draft(old, monkeypatch):
    def no_space(_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", no_space)
    with pytest.raises(InputError, match="file: No space left"):
        write_atomically(old, "new")
    assert contents(old.parent) == ["old"]


def test_a_file_whose_name_cannot_be_synced_is_replaced_with_a_warning(old, monkeypatch, caplog):
    def fails_on_folders(descriptor):
        if os.path.samestat(os.fstat(descriptor), old.parent.stat()):
            raise OSError(5, "Input/output error")

    monkeypatch.setattr(os, "fsync", fails_on_folders)
    write_atomically(old, "new")
    assert contents(old.parent) == ["new"]
    assert "a power cut may undo that: Input/output error" in caplog.text


def test_what_could_not_be_read_back_is_not_written(old):
    with pytest.raises(InputError, match="would take 3 KiB, and the limit is 2 KiB"):
        write_atomically(old, "x" * 3072, max_bytes=2048)
    assert contents(old.parent) == ["old"]


def test_a_private_file_stays_private(old):
    old.chmod(0o600)
    write_atomically(old, "new")
    assert old.stat().st_mode & 0o777 == 0o600


def test_an_empty_draft_replaces_nothing(old):
    with replacing(old):
        pass
    assert contents(old.parent) == ["old"]


def test_a_read_only_file_is_kept(old):
    old.chmod(0o444)
    with pytest.raises(InputError, match="read-only"):
        write_atomically(old, "new")


def test_a_link_is_written_through(old):
    old.with_name("link").symlink_to(old)
    write_atomically(old.with_name("link"), "new")
    assert old.read_text() == "new"


def test_a_draft_left_by_a_kill_goes_with_the_next_write_to_its_folder(old):
    subprocess.run([sys.executable, "-c", DIES_WHILE_WRITING, old], check=False)
    assert contents(old.parent) == ["half", "old"]
    write_atomically(old.with_name("other"), "other")
    assert contents(old.parent) == ["old", "other"]


def test_a_draft_that_is_being_written_is_left_alone(old):
    with replacing(old) as draft:
        draft.write_text("new")
        clear_drafts(old.parent)
    assert contents(old.parent) == ["new"]


def test_a_draft_that_another_writer_clears_before_it_is_locked_is_made_again(old, monkeypatch):
    flock = fcntl.flock

    def late(*arguments):
        monkeypatch.undo()
        clear_drafts(old.parent)
        flock(*arguments)

    monkeypatch.setattr(fcntl, "flock", late)
    with replacing(old) as draft:
        clear_drafts(old.parent)
        with draft.open("r+") as file:
            file.write("new")
    assert contents(old.parent) == ["new"]
