"""Every recipe in docs/clients.md, as it is written there."""

import re
import sys

import pytest

from harness import ROOT, Lake, Server, run

RECIPES = re.findall(r"^## (.+?)\n.*?^```(\w+)\n(.*?)^```", (ROOT / "docs/clients.md").read_text(), re.S | re.M)


def test_every_client_has_one():
    assert [r[0] for r in RECIPES] == ["Spark", "boto3", "AWS CLI", "rclone", "pyarrow", "pandas", "delta-rs"]


@pytest.mark.parametrize(("language", "code"), [pytest.param(*r[1:], id=r[0]) for r in RECIPES])
def test_recipe(language, code, tmp_path):
    with Server(tmp_path) as server:
        lake = Lake(server, "lake")
        lake.varve("branch", "create", "/etl")
        interpreter = {"python": [sys.executable, "-c"], "sh": ["sh", "-ec"]}[language]
        code = code.replace("http://127.0.0.1:8000", server.url)
        assert run(*interpreter, code, cwd=tmp_path, env={"HOME": str(tmp_path)}).stdout.split()[-1] == "3"
        assert lake.json("status", "/etl")
        assert lake.keys("main/") == []
