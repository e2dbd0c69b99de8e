"""OpenLineage's own Python client, with only its transport set."""

from datetime import UTC, datetime

import pytest
from openlineage.client import OpenLineageClient
from openlineage.client.event_v2 import InputDataset, Job, OutputDataset, Run, RunEvent, RunState
from openlineage.client.facet_v2 import (
    execution_parameters_run,
    output_statistics_output_dataset,
    source_code_location_job,
    sql_job,
)
from openlineage.client.uuid import generate_new_uuid

from harness import KEY, SECRET


def client_of(server, secret=SECRET, **more):
    auth = {"type": "api_key", "apiKey": f"{KEY}:{secret}"}
    return OpenLineageClient(config={"transport": {"type": "http", "url": server.url, "auth": auth, **more}})


def event(state, run, job, **datasets):
    now = datetime.now(UTC).isoformat()
    return RunEvent(eventType=state, eventTime=now, run=run, job=job, producer="https://example.com/etl", **datasets)


@pytest.mark.parametrize("transport", [{}, {"compression": "gzip"}], ids=["plain", "gzip"])
def test_a_run_appears_in_lineage(lake, transport):
    client, bucket = client_of(lake.server, **transport), f"s3://{lake.name}"
    lake.s3.put_object(Bucket=lake.name, Key="main/raw/orders.csv", Body=b"id\n1\n")
    read = lake.json("commit", "/main", "-m", "Raw")["id"]
    code = source_code_location_job.SourceCodeLocationJobFacet(type="git", url="https://example.com", version="abc123")
    job = Job("etl", "clean", facets={"sql": sql_job.SQLJobFacet(query="SELECT 1"), "sourceCodeLocation": code})
    day = execution_parameters_run.ExecutionParameter(key="day", value="2026-03-01")
    facets = {"executionParameters": execution_parameters_run.ExecutionParametersRunFacet(parameters=[day])}
    run = Run(str(generate_new_uuid()), facets=facets)

    inputs = [InputDataset(bucket, "main/raw"), InputDataset("postgres://db:5432", "shop.public.rates")]
    client.emit(event(RunState.START, run, job, inputs=inputs))
    lake.s3.put_object(Bucket=lake.name, Key="main/clean/part-0.csv", Body=b"id\n1\n")
    counted = {"outputStatistics": output_statistics_output_dataset.OutputStatisticsOutputDatasetFacet(rowCount=1)}
    client.emit(event(RunState.COMPLETE, run, job, outputs=[OutputDataset(bucket, "main/clean", outputFacets=counted)]))
    lake.varve("commit", "/main", "-m", "Clean")

    assert lake.varve("lineage", "/main/clean", "--recorded").stdout.splitlines()[1:] == [
        "Upstream:",
        "└─ (job: etl/clean)",
        f"   ├─ raw/ at {read[:12]}",
        "   └─ postgres://db:5432/shop.public.rates",
    ]
    assert [e["target"]["path"] for e in lake.json("lineage", "/main/raw")["downstream"]] == ["clean/"]
    [step] = [s["step"] for s in lake.json("stale", "/main", "--all")]
    assert (step["run"], step["sql"], step["git_commit"]) == (run.runId, "SELECT 1", "abc123")
    assert (step["params"], step["metrics"]) == ({"day": "2026-03-01"}, {"rows": 1})

    lake.s3.put_object(Bucket=lake.name, Key="main/raw/late.csv", Body=b"id\n2\n")
    assert lake.varve("stale", "/main").stdout == "clean/  raw/ has changed\n"
    assert "only the job etl/clean can make it" in lake.varve("repro", "/main", status=1).stderr


def test_a_wrong_key_is_an_error(lake):
    with pytest.raises(Exception, match="401"):
        client_of(lake.server, "wrong").emit(event(RunState.START, Run(str(generate_new_uuid())), Job("etl", "x")))
