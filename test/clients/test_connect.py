"""The settings on a repository's Connect page, as they are written there, with the real clients."""

import html
import re
import sys
from urllib.parse import urlencode
from urllib.request import HTTPCookieProcessor, Request, build_opener

import pytest

from git_harness import Person
from harness import KEY, SECRET, Server, spark_arguments


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("server"), "--mysql-listen", "127.0.0.1:0") as running:
        yield running


@pytest.fixture
def settings(lake):
    """The page's settings by their headings, for the branch work, which has t.csv. It is opened as localhost."""
    lake.varve("branch", "create", "/work")
    lake.s3.put_object(Bucket=lake.name, Key="work/t.csv", Body=b"id\n41\n")
    lake.varve("commit", "/work", "-m", "Add")
    browser, origin = build_opener(HTTPCookieProcessor()), lake.server.url.replace("127.0.0.1", "localhost")
    form = urlencode({"do": "login", "key": KEY, "secret": SECRET}).encode()
    browser.open(Request(f"{origin}/ui/login", form, {"Origin": origin})).close()
    with browser.open(f"{origin}/ui/r/{lake.name}/connect?ref=work") as reply:
        found = re.findall(r"<h2>(.*?)</h2>.*?<pre[^>]*>(.*?)</pre>", reply.read().decode(), re.S)
    return {title: html.unescape(text) + "\n" for title, text in found}


@pytest.fixture
def sh(lake, settings, tmp_path):
    """Runs a script in a Git repository, with no settings but the page's first."""
    ana = Person(lake, tmp_path, "ana").clone()
    credentials = tmp_path / "ana/.git-credentials"
    credentials.write_text(credentials.read_text().replace("127.0.0.1", "localhost"))
    key = settings["Your key, for all that follows"].replace("…", KEY, 1).replace("…", SECRET, 1)
    return lambda script: ana.sh(f"unset AWS_DEFAULT_REGION VARVE_ENDPOINT\n{key}{script}")


def test_varve(sh, settings):
    assert "41" in sh(settings["Varve"] + "cat */t.csv").split()


def test_aws(sh, settings):
    assert "t.csv" in sh(settings["AWS CLI"])


def test_python(sh, settings):
    assert "['work/t.csv']" in sh(f"{sys.executable} <<'END'\n{settings['Python']}END")


def test_spark(sh, settings, lake):
    # The jars that --packages would fetch are here already, in the version that pom.xml names.
    package = re.search(r"--packages org.apache.hadoop:hadoop-aws:(\S+)", settings["Spark"])
    local = spark_arguments().removesuffix("pyspark-shell")
    assert f"hadoop-aws-{package[1]}.jar" in local
    query = f"print('id', spark.read.csv('s3a://{lake.name}/work/t.csv', header=True).first().id)"
    python = (
        f"export PYSPARK_PYTHON={sys.executable} PYSPARK_DRIVER_PYTHON={sys.executable} PYSPARK_DRIVER_PYTHON_OPTS=-i"
    )
    assert "id 41" in sh(f'{python}; echo "{query}" | ' + settings["Spark"].replace(package[0], local))


def test_dvc(sh, settings):
    assert "1 file pushed" in sh(f"dvc init -q\n{settings['DVC']}echo 1 > a; dvc add -q a; dvc push")


def test_git_lfs(sh, settings):
    track = "git lfs install --local; git lfs track '*.bin'; echo 41 > a.bin; git add -A; git commit -qm Add\n"
    again = "git push -q origin main; rm -r .git/lfs/objects a.bin; git checkout -q a.bin; echo has $(cat a.bin)"
    assert "has 41" in sh(settings["Git LFS"] + track + again)


def test_mysql(sh, settings):
    typed = settings["MySQL"].replace("mysql ", "mysql --no-defaults ", 1).replace(" -p ", f" -p{SECRET} ")
    assert "42" in sh(f"echo 'SELECT id + 1 FROM t' | {typed}").split()
