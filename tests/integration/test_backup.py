"""`iolab backup` and `iolab restore`."""

import stat

import pytest

from tests.support.stack import Stack

CSV = """host,kernel,engine,rw,block_size,iodepth,iops
lab,6.1,io_uring,randread,4096,1,1000
lab,6.6,io_uring,randread,4096,1,900
"""


def contents(stack, result_set):
    with stack.api() as api:
        return (
            stack.json("runs"),
            stack.json("findings"),
            api.get(f"/result-sets/{result_set}").json()["runs"],
        )


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    """A server that was backed up while it ran and has been stopped since, and what it held."""
    with Stack(tmp_path_factory.mktemp("original"), agent=False).start() as stack:
        (stack.home / "runs.csv").write_text(CSV)
        assert stack.json("import", "runs.csv")["imported"] == 2
        result_set = stack.json("share", "--host", "lab")["id"]
        held = contents(stack, result_set)
        assert stack.cli("backup", "running.dump").returncode == 0
        assert "is in use by another iolab" in restore(stack, stack.home / "running.dump").stderr
    return stack, result_set, held


def restore(stack, file):
    return stack.cli("restore", file, "--data-dir", stack.data_dir)


def test_a_restored_server_has_the_same_runs_findings_and_permalinks(original, tmp_path):
    source, result_set, held = original
    backup = source.home / "running.dump"
    assert stat.S_IMODE(backup.stat().st_mode) == 0o600
    copy = Stack(tmp_path, agent=False)

    (tmp_path / "cut.dump").write_bytes(backup.read_bytes()[:-200])
    failed = restore(copy, "cut.dump")
    assert failed.returncode == 2 and "nothing was changed" in failed.stderr

    assert restore(copy, backup).returncode == 0
    with copy.start():
        assert contents(copy, result_set) == held


def test_a_stopped_server_is_backed_up_but_never_overwritten(original):
    stack, *_ = original
    assert stack.cli("backup", "stopped.dump", "--data-dir", stack.data_dir).returncode == 0
    refused = restore(stack, "stopped.dump")
    assert refused.returncode == 2 and "already holds data" in refused.stderr
    assert stack.processes() == {}


def test_a_file_that_is_not_a_backup_is_neither_replaced_nor_restored(original, tmp_path):
    stack, *_ = original
    assert "is not a backup" in stack.cli("backup", "runs.csv", "--data-dir", stack.data_dir).stderr
    assert (stack.home / "runs.csv").read_text() == CSV
    empty = Stack(tmp_path)
    assert "is not a whole backup" in restore(empty, stack.home / "runs.csv").stderr
    assert "holds no iolab data" in empty.cli("backup", "x.dump", "--data-dir", empty.data_dir).stderr
    assert not empty.data_dir.exists()
