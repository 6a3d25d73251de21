import runpy
from pathlib import Path


def test_a_program_written_against_the_release_still_runs(stored):
    runpy.run_path(str(Path(__file__).with_name("program.py")))
    assert (stored / "applied.csv").exists() and (stored / "found.csv").exists()
