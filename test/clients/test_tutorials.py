"""Each tutorial, as it is written, and the binary as a stranger gets it.

A block of sh is typed into one shell. A block of text after it is all that it prints, where … stands for anything.
It must fail if that has a line that starts with `varve: `, and else succeed.
"""

import contextlib
import os
import re
import signal
import socket
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest

from harness import BINARY, ROOT, run

BLOCK = re.compile(r"^```sh\n(.*?)^```\n(?:\n```text\n(.*?)^```)?", re.S | re.M)


def fits(printed, expected):
    pattern = "".join(
        r"(.*\n)*" if line == "…" else ".*".join(map(re.escape, line.split("…"))) + r" *\n"
        for line in expected.splitlines()
    )
    return re.fullmatch(pattern, printed)


def follow(blocks, home, binary):
    """Types blocks of commands as a new user, whose server's port is a free one."""
    with socket.create_server(("127.0.0.1", 0)) as spare:
        address = f"127.0.0.1:{spare.getsockname()[1]}"
    script = "trap 'failed=yes' ERR\n" + "".join(
        f"failed=no\n{{\n{commands}}} > ~/{n}.out 2>&1 < /dev/null\necho $failed > ~/{n}.failed\n"
        for n, (commands, _) in enumerate(blocks)
    )
    env = {name: value for name, value in os.environ.items() if not name.startswith("XDG_")} | {
        "HOME": str(home),
        "PATH": os.pathsep.join([str(binary.parent), str(Path(sys.executable).parent), os.environ["PATH"]]),
        "VARVE_LISTEN": address,
        "VARVE_ENDPOINT": f"http://{address}",
        **{f"GIT_{role}_{field}": "tutorial" for role in ["AUTHOR", "COMMITTER"] for field in ["NAME", "EMAIL"]},
    }
    command = ["bash", "-c", script.replace("127.0.0.1:8000", address)]
    with subprocess.Popen(command, cwd=home, env=env, start_new_session=True) as shell:
        try:
            shell.wait(900)
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(shell.pid, signal.SIGKILL)
    for n, (commands, expected) in enumerate(blocks):
        printed = (home / f"{n}.out").read_text().replace(address, "127.0.0.1:8000")
        failed = (home / f"{n}.failed").read_text() == "yes\n"
        assert failed == bool(re.search("^varve: ", expected, re.M)), f"{commands}\n{printed}"
        assert not expected or fits(printed, expected), f"{commands}\n{printed}"


@pytest.mark.parametrize("page", ["lake", "model", "spreadsheet"])
def test_tutorial(page, tmp_path):
    blocks = BLOCK.findall((ROOT / f"docs/tutorials/{page}.md").read_text())
    assert sum(bool(expected) for _, expected in blocks) >= 5
    follow(blocks, tmp_path, BINARY)


def test_the_archive_runs_the_readme_outside_the_checkout(tmp_path):
    # Without -trimpath, so that nothing is compiled again.
    run("make", "dist", "VERSION=v0.0.0-test", "DISTFLAGS=", f"DISTDIR={tmp_path}/dist", cwd=ROOT)
    [archive] = (tmp_path / "dist").iterdir()
    with tarfile.open(archive) as packed:
        packed.extractall(tmp_path, filter="data")
    [folder] = tmp_path.glob("varve-v0.0.0-test-*")
    assert "==== github.com/cockroachdb/pebble" in (folder / "THIRD-PARTY-LICENSES").read_text()
    first, second = [commands for commands, _ in BLOCK.findall((folder / "README.md").read_text())]
    assert first.startswith("go run ./cmd/varve serve --demo")
    start = "varve serve --demo 2> log &\nuntil grep -sE 'listening|^varve:' log; do sleep 1; done\n"
    fetch = "import sys, urllib.request as web; print(web.urlopen(sys.argv[1]).read().decode())"
    page = f"python3 -c '{fetch}' http://127.0.0.1:8000/ui/\n"
    blocks = [
        ("unset VARVE_ENDPOINT\n", ""),
        (start, "Varve v0.0.0-test has its data in …/.local/share/varve and is listening on http://127.0.0.1:8000"),
        (second, "…\nstations.csv…1 modified…\n…"),
        (page, "…\n…<title>…Varve…\n…"),
        ("kill %1; wait\n", ""),
    ]
    follow(blocks, tmp_path, folder / "varve")
