"""What is stored survives partial runs, crashes, bad files and other writers."""

import codecs
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest

from pytest_jitfold.cli import main
from pytest_jitfold.results.store import Store, read_run

TWO = """
def test_a(jitfold): jitfold.check("n", {}, at_most=9)
def test_b(jitfold): {}
"""
HOLDS = "jitfold.check('n', 1, at_most=9)"
posix = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals and limits")


@pytest.fixture
def recorded(project):
    project.write(TWO.format(1, HOLDS))
    project.record().assert_outcomes(passed=2)
    return project


def test_a_partial_run_updates_only_what_it_ran(recorded):
    recorded.write(TWO.format(2, "assert False"))
    for selection in (["-k", "test_a"], ["test_claims.py::test_a"]):
        recorded.record(*selection)
        assert recorded.claims["test_a"]["checks"][0]["value"] == 2
        assert recorded.claims["test_b"]["outcome"] == "passed"


def test_a_deleted_claim_goes_and_one_that_cannot_be_collected_fails(recorded):
    recorded.write(f"def test_a(jitfold): {HOLDS}")
    recorded.record()
    assert list(recorded.claims) == ["test_a"]
    recorded.write("import no_such_module")
    recorded.record()
    assert recorded.claims["test_a"]["outcome"] == "failed"


def test_the_same_run_stores_the_same_bytes(recorded):
    before = recorded.stored_bytes()
    recorded.record()
    assert recorded.stored_bytes() == before


@posix
@pytest.mark.parametrize(
    ("death", "extra"),
    [
        ("os.kill(os.getpid(), 9)", []),
        ("import ctypes; ctypes.string_at(0)", []),
        ("os.kill(os.getpid(), 9)", ["-n1"]),
    ],
)
def test_a_crashed_claim_is_never_shown_as_holding(recorded, death, extra):
    recorded.write(TWO.format(2, death))
    assert recorded.spawn("--jitfold-machine=m", *extra).ret != 0
    deadline = time.monotonic() + 60
    while "crashed" not in recorded.page and time.monotonic() < deadline:
        time.sleep(0.05)
    assert recorded.claims["test_b"]["outcome"] == "crashed"
    assert recorded.claims["test_a"]["checks"][0]["value"] == 2
    assert "1 holds, 1 crashed" in recorded.page


def test_ctrl_c_keeps_what_had_ended(recorded):
    recorded.write(TWO.format(2, "raise KeyboardInterrupt"))
    recorded.spawn("--jitfold-machine=m")
    assert recorded.claims["test_a"]["checks"][0]["value"] == 2
    assert recorded.claims["test_b"]["checks"][0]["value"] == 1


@posix
def test_a_full_disk_damages_nothing(recorded):
    before = recorded.stored_bytes()
    recorded.write(TWO.format(2, "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))"))
    command = [sys.executable, "-m", "pytest", "--jitfold-machine=m", "-s", "-p", "no:cacheprovider"]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 1
    assert "what was stored before is intact" in result.stdout
    assert recorded.stored_bytes() == before
    assert main(["report"]) == 0
    assert recorded.claims["test_a"]["checks"][0]["value"] == 2


def test_concurrent_writers_lose_nothing(project):
    project.write("\n".join(f"def test_{n}(jitfold): {HOLDS}" for n in range(3)))
    command = [sys.executable, "-m", "pytest", "--jitfold-machine=m", "-k"]
    writers = [subprocess.Popen([*command, f"test_{n}"], stdout=subprocess.DEVNULL) for n in range(3)]
    assert [writer.wait() for writer in writers] == [0, 0, 0]
    assert len(project.claims) == 3


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda data: data[:100], "not a stored run"),
        (lambda data: b"", "not a stored run"),
        (lambda data: b"[" * 100_000, "not a stored run"),
        (lambda data: b"<<<<<<< HEAD\n" + data, "merge conflict"),
        (lambda data: data.replace(b'"format": 1', b'"format": 2'), "Upgrade pytest-jitfold"),
        (lambda data: data.decode().encode("utf-16"), "not UTF-8"),
    ],
)
def test_a_bad_file_is_named_and_left_alone(recorded, spoil, cause, capsys):
    recorded.run_file.write_bytes(spoil(recorded.run_file.read_bytes()))
    before = recorded.stored_bytes()
    for result in (recorded.record(), recorded.check()):
        assert result.ret != 0
        result.stderr.fnmatch_lines([f"*{recorded.run_file.name}*{cause}*"])
    assert main(["report"]) == 2
    assert cause in capsys.readouterr().err
    assert recorded.stored_bytes() == before


def test_files_saved_on_windows_read_the_same(recorded):
    run = read_run(recorded.run_file)
    for path, data in recorded.stored_bytes().items():
        path.write_bytes(codecs.BOM_UTF8 + data.replace(b"\n", b"\r\n"))
    assert read_run(recorded.run_file) == run
    assert (recorded.check().ret, recorded.record().ret) == (0, 0)


def test_a_name_in_other_letter_case_is_refused(recorded):
    recorded.run("--jitfold-machine=M").stderr.fnmatch_lines(["*only in letter case*"])


def test_a_readme_of_the_users_is_not_overwritten(project):
    project.reports.mkdir()
    (project.reports / "README.md").write_text("mine")
    project.write(TWO.format(1, HOLDS))
    assert project.record().ret == 1
    assert (project.reports / "README.md").read_text() == "mine"
    assert len(project.claims) == 2


def test_format_1_opens_whole(tmp_path):
    """The sample has every field of the format. It must never be rewritten."""
    shutil.copytree(Path(__file__).with_name("format_1"), tmp_path, dirs_exist_ok=True)
    store, (path,) = Store(tmp_path), tmp_path.glob("*/runs/*.json")
    stored = path.read_text("utf-8")
    store.save("sample", path.stem, read_run(path), {})
    assert path.read_text("utf-8") == stored
    assert main(["report", "--reports", str(tmp_path)]) == 0
