"""The shape of the project: imports, extras, help, the manual's commands and the workflow."""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
import reference

from cisscan.cli.main import program
from cisscan.scanner.model.file import bundled, read_model

ROOT = Path(__file__).parent.parent
ON_PATH = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
BARE = """
import sys
class Bar:
    def find_spec(self, name, *_):
        if name in ("torch", "onnx", "sklearn", "scipy", "matplotlib", "jinja2", "pandas", "pyBigWig", "cv2"):
            raise ModuleNotFoundError(name=name)
sys.meta_path.insert(0, Bar())
sys.addaudithook(lambda event, _: sys.exit(event) if event in ("socket.connect", "socket.getaddrinfo") else None)
from cisscan.cli import main as programs
getattr(programs, sys.argv[1])(sys.argv[2:])
"""


def bare(line):
    """Run a command as if no extra were installed, and fail it if Python opens a connection."""
    return subprocess.run(
        [sys.executable, "-c", BARE, *line.split()], cwd=ROOT / "examples", capture_output=True, text=True
    )


@pytest.mark.parametrize(
    "line",
    [
        "crmscan genome --tracks tracks.yaml",
        "crmscan regions candidates.bed --tracks tracks.yaml",
        "tfscan fasta peaks.fa",
        "tfscan variants variants.vcf --genome dm6_eve.fa.gz --model fly-tf",
        "tfscan evaluate --tf CTCF --positives peaks.fa --negatives background.fa",
        "tfscan info",
    ],
)
def test_scanning_needs_no_extra_and_no_network(line):
    result = bare(line)
    assert result.returncode == 0 and result.stdout, result.stderr


@pytest.mark.parametrize(
    ("line", "extra"),
    [
        ("tfscan train --positives peaks.fa --negatives background.fa -o x.onnx", "train"),
        ("tfscan fasta peaks.fa --report x.html", "report"),
    ],
)
def test_a_missing_extra_names_its_install_line(line, extra):
    result = bare(line)
    assert result.returncode == 1 and result.stderr.count("\n") == 1 and f"pip install '.[{extra}]'" in result.stderr


def test_help_ends_with_an_example_and_the_reference_is_current(ok):
    for group in (program("crm"), program("tf")):
        for name in group.commands:
            assert ok(group.name, name, "--help").out.splitlines()[-1].split()[:2] == [group.name, name]
    assert reference.PAGE.read_text() == reference.render()


def test_shell_completion():
    env = ON_PATH | {"_TFSCAN_COMPLETE": "bash_complete", "COMP_WORDS": "tfscan fas", "COMP_CWORD": "1"}
    assert subprocess.run(["tfscan"], env=env, capture_output=True, text=True).stdout.strip() == "plain,fasta"


def test_bundled_models_are_small_and_documented():
    assert sum(path.stat().st_size for path in bundled().values()) < 25_000_000
    for card in (read_model(name).card for name in ("fly-crm", "human-tf", "fly-tf")):
        assert card.training.data and card.training.credit and card.training.limits
        assert all(target.backgrounds and target.held_out for target in card.targets)


GUIDES = [page for page in sorted((ROOT / "docs").glob("*.md")) if re.search("```(sh|python)\n", page.read_text())]


@pytest.mark.parametrize("page", GUIDES, ids=lambda page: page.name)
def test_the_guides_run(ok, page, tmp_path, monkeypatch):
    """Every `sh` and `python` block, in order. Commands on a reader's own files are shown as `text`."""
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    monkeypatch.chdir(tmp_path)
    for kind, block in re.findall(r"```(sh|python)\n(.*?)```", page.read_text(), re.DOTALL):
        if kind == "python":
            exec(block, {})
        for line in block.replace("\\\n", "").splitlines() if kind == "sh" else []:
            words = shlex.split(line, comments=True)
            if words[0] in ("crmscan", "tfscan") and "|" not in words:
                ok(*words)
            else:
                subprocess.run(["bash", "-o", "pipefail", "-c", line], env=ON_PATH, check=True, capture_output=True)


def test_the_workflow_gives_one_runs_result(ok, examples, tmp_path):
    words = ["snakemake", "--snakefile", examples / "workflow/Snakefile", "--cores", "2"]
    subprocess.run(words, cwd=tmp_path, env=ON_PATH, check=True)
    assert (tmp_path / "results/eve.bed").read_text() == ok(
        "crmscan", "genome", "--tracks", examples / "tracks.yaml"
    ).out
