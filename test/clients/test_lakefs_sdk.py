"""The routes about repositories and the server, through lakefs_sdk, which validates each reply."""

import re

import lakefs_sdk as m
import pytest
from botocore.exceptions import ClientError

from harness import BINARY, run
from lakefs_harness import changes, commit, md5, read, refused


def test_server(sdk, presign):
    sdk.health_check_api.health_check()
    config, internal = sdk.config_api.get_config(), sdk.internal_api
    assert (config.storage_config.pre_sign_support, config.storage_config_list) == (presign, [])
    assert config.version_config.version_context in (None, "", "lakeFS")
    assert re.match(config.storage_config.blockstore_namespace_validity_regex, "local://a")
    assert internal.get_storage_config() == config.storage_config
    assert internal.get_lake_fs_version() == config.version_config
    assert internal.get_auth_capabilities().invite_user is False
    assert internal.get_usage_report_summary().reports == []
    internal.post_stats_events(m.StatsEventsList(events=[m.StatsEvent(var_class="cli", name="ls", count=1)]))

    assert internal.get_setup_state().state == "initialized"
    with refused(409):
        internal.setup(m.Setup(username="intruder"))


def test_repositories(sdk, name):
    api = sdk.repositories_api
    made = api.create_repository(m.RepositoryCreation(name=name, storage_namespace=f"local://{name}"), bare=True)
    assert api.get_repository(name) == made
    assert api.list_repositories(search=name[3:]).results == [made]
    assert sdk.branches_api.list_branches(name).results == []
    sdk.internal_api.set_repository_metadata(name, m.RepositoryMetadataSet(metadata={"a": "1", "b": "2"}))
    sdk.internal_api.delete_repository_metadata(name, m.RepositoryMetadataKeys(keys=["a"]))
    assert api.get_repository_metadata(name) == {"b": "2"}
    api.delete_repository(name)
    with refused(404, "repository not found"):
        api.get_repository(name)


def test_refs(sdk, repo, main):
    r, first = repo.id, commit(main, "First", a="1")
    assert sdk.branches_api.create_branch(r, m.BranchCreation(name="etl", source="main", hidden=True)) == first.id
    page = sdk.branches_api.list_branches(r, show_hidden=True, amount=1)
    assert (page.results, page.pagination.next_offset) == ([sdk.branches_api.get_branch(r, "etl")], "etl")
    tag = sdk.tags_api.create_tag(r, m.TagCreation(id="v1", ref="main"))
    assert sdk.tags_api.list_tags(r).results == [tag] == [sdk.tags_api.get_tag(r, "v1")]
    sdk.experimental_api.hard_reset_branch(r, "etl", "main~1")
    assert sdk.commits_api.get_commit(r, "etl").id == first.parents[0]
    sdk.tags_api.delete_tag(r, "v1")
    sdk.branches_api.delete_branch(r, "etl")
    with refused(404, "tag not found"):
        sdk.tags_api.get_tag(r, "v1")
    with refused(404, "branch not found"):
        sdk.branches_api.get_branch(r, "etl")


def test_history(sdk, repo, main):
    r, root, etl = repo.id, main.head.id, repo.branch("etl").create("main")
    etl.object("a").upload("1", metadata={"k": "v"})
    assert changes(sdk.branches_api.diff_branch(r, "etl").results) == [("added", "a")]
    made = sdk.commits_api.commit(r, "etl", m.CommitCreation(message="Add", date=1_900_000_000))
    assert (made.creation_date, made.generation, made.version) == (1_900_000_000, 2, 1)
    (diff,) = sdk.refs_api.diff_refs(r, "main", "etl", include_right_stats=True).results
    assert (diff.size_bytes, diff.right.checksum, diff.right.metadata) == (1, md5(b"1"), {"k": "v"})
    assert sdk.refs_api.find_merge_base(r, "etl", "main").base_commit_id == root

    merge = sdk.refs_api.merge_into_branch(r, "etl", "main").reference
    overrides = m.CommitOverrides(message="Undo")
    sdk.branches_api.revert_branch(r, "main", m.RevertCreation(ref=merge, parent_number=1, commit_overrides=overrides))
    sdk.branches_api.cherry_pick(r, "main", m.CherryPickCreation(ref="etl"))
    log = sdk.refs_api.log_commits(r, "main", amount=2, limit=True)
    assert ([c.message for c in log.results], log.pagination.has_more) == (["Add", "Undo"], False)
    main.object("a").delete()
    sdk.branches_api.reset_branch(r, "main", m.ResetCreation(type="reset"))
    assert read(main, "a") == b"1"


def test_commit_record(sdk, repo, main):
    record = m.CommitRecordCreation(
        commit_id="ab" * 32,
        version=1,
        committer="ana",
        message="From elsewhere",
        metarange_id="",
        creation_date=1_500_000_000,
        parents=[main.head.id],
        generation=2,
    )
    sdk.internal_api.create_commit_record(repo.id, record)
    got = sdk.commits_api.get_commit(repo.id, "abababab")
    assert (got.id, got.committer, got.creation_date) == ("ab" * 32, "ana", 1_500_000_000)


def test_objects(sdk, repo, tmp_path):
    r, api = repo.id, sdk.objects_api
    (tmp_path / "a.csv").write_bytes(b"0123456789")
    sdk.internal_api.upload_object_preflight(r, "main", "d/a")
    stats = api.upload_object(r, "main", "d/a", content=str(tmp_path / "a.csv"))
    assert (stats.checksum, stats.content_type) == (md5(b"0123456789"), "text/csv")
    with refused(412):
        api.upload_object(r, "main", "d/a", if_none_match="*", content=str(tmp_path / "a.csv"))
    assert api.get_object(r, "main", "d/a", range="bytes=5-99") == b"56789"
    assert api.head_object_with_http_info(r, "main", "d/a").headers["Content-Length"] == "10"
    with refused(304):
        api.get_object(r, "main", "d/a", if_none_match=f'"{stats.checksum}"')
    with refused(416):
        api.get_object(r, "main", "d/a", range="bytes=10-")
    assert api.get_underlying_properties(r, "main", "d/a").storage_class is None

    api.update_object_user_metadata(r, "main", "d/a", m.UpdateObjectUserMetadata(set={"k": "v"}))
    assert api.copy_object(r, "main", "b", m.ObjectCopyCreation(src_path="d/a")).metadata == {"k": "v"}
    assert api.stat_object(r, "main", "b", user_metadata=False).metadata == {}
    listed = api.list_objects(r, "main", delimiter="/").results
    assert [(o.path, o.path_type) for o in listed] == [("b", "object"), ("d/", "common_prefix")]
    api.delete_object(r, "main", "b")
    assert api.delete_objects(r, "main", m.PathList(paths=["d/a", "absent"])).errors == []
    assert api.list_objects(r, "main").results == []


def test_stage_and_import(sdk, repo, main, imports, tmp_path):
    for folder in (imports, tmp_path):
        (folder / repo.id).write_bytes(b"in place")

    def stage(folder):
        body = m.ObjectStageCreation(
            physical_address=f"local://{folder}/{repo.id}", checksum=md5(b"in place"), size_bytes=8
        )
        return sdk.internal_api.stage_object(repo.id, "main", "staged", body)

    with refused(403):
        stage(tmp_path)
    assert (stage(imports).size_bytes, read(main, "staged")) == (8, b"in place")
    main.commit("Stage")

    place = m.ImportLocation(type="object", path=f"local://{imports}/{repo.id}", destination="imported")
    body = m.ImportCreation(paths=[place], commit=m.CommitCreation(message="Import"))
    job = sdk.import_api.import_start(repo.id, "main", body).id
    while not (status := sdk.import_api.import_status(repo.id, "main", job)).completed:
        assert status.error is None
    assert (status.commit.id, read(main, "imported")) == (main.head.id, b"in place")
    with refused(409):
        sdk.import_api.import_cancel(repo.id, "main", job)


def test_a_cancelled_import_commits_nothing(sdk, repo, main, imports):
    (folder := imports / repo.id).mkdir()
    for n in range(5000):
        (folder / str(n)).touch()
    place = m.ImportLocation(type="common_prefix", path=f"local://{folder}/", destination="raw/")
    body, before = m.ImportCreation(paths=[place], commit=m.CommitCreation(message="Import")), main.head.id
    job = sdk.import_api.import_start(repo.id, "main", body).id
    try:
        sdk.import_api.import_cancel(repo.id, "main", job)
    except m.ApiException as refusal:
        if refusal.status != 409:
            raise
        pytest.skip("the import ended first")
    status = sdk.import_api.import_status(repo.id, "main", job)
    assert (status.completed, "Canceled" in status.error.message, main.head.id) == (False, True, before)


@pytest.mark.parametrize(
    "call",
    [
        lambda sdk, r: sdk.repositories_api.dump_submit(r),
        lambda sdk, r: sdk.metadata_api.get_meta_range(r, "ab" * 32),
        lambda sdk, r: sdk.internal_api.prepare_garbage_collection_commits(r),
        lambda sdk, r: sdk.auth_api.list_user_external_principals("admin"),
    ],
    ids=["dump", "meta-range", "spark-gc", "external-principals"],
)
def test_what_is_not_offered_says_so(sdk, repo, call):
    with refused(501, "message"):
        call(sdk, repo.id)


def test_gc_rules(lakefs_server, sdk, repo, main):
    api, r = sdk.repositories_api, repo.id
    with refused(404):
        api.get_gc_rules(r)
    branches = [m.GarbageCollectionRule(branch_id="main", retention_days=0)]
    rules = m.GarbageCollectionRules(default_retention_days=21, branches=branches)
    sdk.internal_api.set_garbage_collection_rules_preflight(r)
    api.set_gc_rules(r, rules)
    assert api.get_gc_rules(r) == rules

    old = commit(main, "First", a="1")
    commit(main, "Second", a="2")
    for _ in range(2):
        run(BINARY, "gc", r, "--grace", "0s", "--yes", env=lakefs_server.env)
    with refused(410, "retention of 0 days for the branch main"):
        sdk.objects_api.get_object(r, old.id, "a")
    with pytest.raises(ClientError, match="retention of 0 days") as caught:
        lakefs_server.s3().get_object(Bucket=r, Key=f"{old.id}/a")
    assert caught.value.response["ResponseMetadata"]["HTTPStatusCode"] == 410
    assert read(main, "a") == b"2"

    api.delete_gc_rules(r)
    with refused(404):
        api.get_gc_rules(r)
