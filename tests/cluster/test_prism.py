"""The job on Prism, which is Beam's default local runner."""

from own_program import assert_program_ran, run_program
from servers import TOOLS, assert_same_rows, large_file, mixed_files
from support import command, write_files

PRISM = ["--runner=PrismRunner", f"--prism_location={TOOLS / 'prism'}"]


def test_a_users_own_program(tmp_path):
    run_program(write_files(tmp_path / "drop", mixed_files()) / "*.csv", tmp_path / "own", *PRISM)
    assert_program_ran(tmp_path / "own")


def test_rows_equal_the_local_run(tmp_path):
    drop = write_files(tmp_path / "drop", mixed_files() | {"large.log": large_file(40)})
    for name, flags in [("local", []), ("prism", PRISM)]:
        done = command("run", drop, "--output", tmp_path / name, "--max-dead-ratio=1", *flags, timeout=600)
        assert done.returncode == 0, done.stderr
    assert_same_rows(tmp_path / "local", tmp_path / "prism")
