"""A real server for tests with real clients. `make test-all` installs those."""

import hashlib
import os
import re

import pytest

from harness import KEY, SECRET, Lake, Server, spark_arguments

# No client may find the user's own settings, or look for a cloud's.
for variable in list(os.environ):
    if variable.startswith(("AWS_", "VARVE_", "LAKECTL_", "RCLONE_")):
        del os.environ[variable]
os.environ.update(
    AWS_EC2_METADATA_DISABLED="true",
    AWS_CONFIG_FILE=os.devnull,
    AWS_SHARED_CREDENTIALS_FILE=os.devnull,
    AWS_ACCESS_KEY_ID=KEY,
    AWS_SECRET_ACCESS_KEY=SECRET,
    AWS_DEFAULT_REGION="us-east-1",
    SPARK_LOCAL_IP="127.0.0.1",
    PYSPARK_SUBMIT_ARGS=spark_arguments(),
    NO_PROXY="*",
    no_proxy="*",
)


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("server"), "--s3-domain", "s3.varve.test") as running:
        yield running


@pytest.fixture
def lake(server, request):
    """A new repository, named after the test."""
    words = re.sub("[^a-z0-9]+", "-", request.node.name.lower())[5:40]
    return Lake(server, words + hashlib.sha256(request.node.nodeid.encode()).hexdigest()[:8])
