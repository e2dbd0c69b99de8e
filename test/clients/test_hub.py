"""The web pages, in headless Chromium."""

import re
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from harness import KEY, SECRET, Server

HOSTILE = "<img src=x onerror=\"alert('ran')\">"
CRIME = "".join(
    f"Reported crime in '{state}',\n2004,+{base}.3\n2005,+{base + 7}.1\n\n"
    for state, base in [("Alabama", 4029), ("Alaska", 3370), ("New Mexico", 4198)]
)


@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    assert program, "Chromium is missing; `make chromium` installs it"
    with sync_playwright() as playwright:
        no_names = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
        yield playwright.chromium.launch(executable_path=program, args=[no_names])


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("server"), "--demo") as running:
        yield running


def log_in(page, server):
    page.goto(server.url)
    page.get_by_label("Access key id").fill(KEY)
    page.get_by_label("Secret access key").fill(SECRET)
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", name="Repositories")).to_be_visible()


@pytest.fixture
def troubles():
    """What the console has said, dialogs, and requests to other servers. There must be none left at the end."""
    found = []
    yield found
    assert found == []


@pytest.fixture
def page(browser, demo, troubles):
    expect.set_options(timeout=60_000)
    with browser.new_context(base_url=demo.url + "/ui/") as context:
        context.set_default_timeout(60_000)
        context.on("console", lambda message: troubles.append(message.text))
        context.on("weberror", lambda error: troubles.append(error.error.message))
        context.on("dialog", lambda d: d.accept() if d.type == "confirm" else (troubles.append(d.message), d.dismiss()))
        context.on("request", lambda r: r.url.startswith(demo.url + "/") or troubles.append(r.url))
        page = context.new_page()
        log_in(page, demo)
        yield page


def click(page, name):
    role = page.get_by_role
    role("link", name=name, exact=True).or_(role("button", name=name, exact=True)).first.click()


def create(page, name):
    click(page, "New repository")
    page.get_by_label("Name").fill(name)
    click(page, "Create repository")
    expect(page.get_by_text("No files here yet")).to_be_visible()


def drop(page, files):
    """Drops files, by their names, on the page."""
    page.wait_for_load_state()
    page.evaluate(
        """files => {
            const dataTransfer = new DataTransfer();
            for (const [name, text] of Object.entries(files)) dataTransfer.items.add(new File([text], name));
            document.body.dispatchEvent(new DragEvent("drop", {dataTransfer, bubbles: true, cancelable: true}));
        }""",
        files,
    )


def commit(page, branch, message):
    page.get_by_label("Commit message").fill(message)
    click(page, f"Commit to {branch}")
    expect(page.get_by_role("status")).to_have_text(f"Committed to {branch}.")


def run_sql(page, sql):
    click(page, "SQL")
    page.wait_for_load_state()
    page.get_by_role("textbox", name="SQL").fill(sql)
    page.keyboard.press("Control+Enter")


def expect_rows(page, *rows):
    expect(page.locator(".grid tbody td")).to_have_text([cell for row in rows for cell in row])


def test_from_an_upload_through_a_conflict_to_a_query(page):
    create(page, "shop")
    click(page, "Upload")
    page.wait_for_load_state()
    prices = {"name": "prices.csv", "mimeType": "text/csv", "buffer": b"id,item,price\n1,tea,3\n2,jam,5\n3,oil,9\n"}
    page.locator("input[type=file]").set_input_files(prices)
    expect(page.get_by_text("3 rows added")).to_be_visible()
    page.goto("r/shop/files?path=prices.csv")
    click(page, "Blame")
    page.get_by_label("id", exact=True).check()
    click(page, "Declare the key")
    click(page, "Changes")
    commit(page, "main", "Add the prices")

    click(page, "Branches")
    page.get_by_label("New branch").fill("sale")
    click(page, "Create branch")
    expect(page.get_by_role("status")).to_have_text("Created the branch sale.")
    drop(page, {"prices.csv": "id,item,price\n1,tea,2\n2,jam,4\n3,oil,9\n"})
    commit(page, "sale", "Lower two prices")

    click(page, "Files")
    page.get_by_title("Choose a branch").click()
    page.locator(".choices").get_by_role("link", name="main").click()
    expect(page.get_by_title("Choose a branch")).to_have_text("main")
    run_sql(page, "UPDATE prices SET price = price + 3 WHERE id > 1")
    expect(page.get_by_text("2 rows changed")).to_be_visible()
    click(page, "Changes")
    commit(page, "main", "Raise two prices")

    click(page, "Pull requests")
    click(page, "New pull request")
    page.get_by_label("Changes of").fill("sale")
    page.keyboard.press("Enter")
    click(page, "Open a pull request")
    expect(page.get_by_text("Conflicts in 1 file")).to_be_visible()
    page.get_by_label("Pull request", exact=True).get_by_role("link", name="Changes").click()
    expect(page.locator("td.changed del")).to_have_text(["3", "5"])
    expect(page.locator("td.changed ins")).to_have_text(["2", "4"])

    click(page, "Merge")
    expect(page.locator(".choice")).to_have_text(["8", "4"])
    click(page, "All from main")
    expect(page.get_by_label("8", exact=True)).to_be_checked()
    page.get_by_label("4", exact=True).check()
    click(page, "Merge into main")
    expect(page.locator(".state")).to_have_text("Merged")

    run_sql(page, "SELECT item, price FROM prices ORDER BY id")
    expect_rows(page, ["tea", "2"], ["jam", "4"], ["oil", "12"])
    expect(page.locator("svg.chart").first).to_contain_text("oil")
    with page.expect_download() as saved:
        click(page, "CSV")
    assert saved.value.path().read_text("utf-8-sig") == "item,price\ntea,2\njam,4\noil,12\n"


def test_ingest_by_example(page):
    create(page, "crime")
    drop(page, {"crime.txt": CRIME + "2006,unknown\n"})
    commit(page, "main", "Add the report")
    page.goto("r/crime/files?path=crime.txt")
    click(page, "Ingest")
    page.get_by_label("Some records").fill(CRIME.split("\n\n")[0])
    page.get_by_label("The rows that they become").fill("state,2004,2005\nAlabama,4029.3,4036.1")
    click(page, "Preview")
    rows = [["Alabama", "4029.3", "4036.1"], ["Alaska", "3370.3", "3377.1"], ["New Mexico", "4198.3", "4205.1"]]
    expect_rows(page, *rows)
    expect(page.locator(".misfits tbody tr")).to_have_text([re.compile("^132006,unknown")])
    click(page, "Save on main")
    expect(page.get_by_role("status")).to_contain_text("3 rows, without 1 line that did not fit")
    expect_rows(page, *rows)
    page.get_by_label("Views").get_by_role("link", name="Lineage").click()
    expect(page.locator(".lineage .node").filter(has_text="crime.txt")).to_have_count(1)


def test_a_hostile_name_cell_and_message_stay_inert(page):
    create(page, "hostile")
    cell = '"' + HOSTILE.replace('"', '""') + '"'
    drop(page, {HOSTILE + ".csv": f"name,n\n{cell},1\nb,5\nc,9\n", "README.md": HOSTILE})
    expect(page.locator(".diff td").filter(has_text=HOSTILE)).to_be_visible()
    commit(page, "main", HOSTILE)
    expect(page.get_by_role("heading", level=1)).to_have_text(HOSTILE)
    click(page, "Files")
    expect(page.locator(".markdown")).to_have_text(HOSTILE)
    click(page, HOSTILE + ".csv")
    expect_rows(page, [HOSTILE, "1"], ["b", "5"], ["c", "9"])
    for view, where in [("Columns", ".summaries"), ("Charts", ".gallery"), ("History", ".log")]:
        page.get_by_label("Views").get_by_role("link", name=view).click()
        expect(page.locator(where)).to_contain_text(HOSTILE[:10])
        expect(page.locator("main img")).to_have_count(0)


def test_an_uploaded_page_or_drawing_runs_no_script(page, demo, troubles):
    create(page, "scripts")
    script = "<script>document.documentElement.setAttribute('ran', 'yes')</script>"
    drop(page, {"a.svg": f'<svg xmlns="http://www.w3.org/2000/svg" width="9" height="9">{script}</svg>'})
    expect(page.locator("img.picture")).to_have_js_property("naturalWidth", 9)
    demo.s3().put_object(Bucket="scripts", Key="main/a.html", Body=script, ContentType="text/html")
    with page.expect_download():
        page.goto("r/scripts/files?path=a.html")
        click(page, "Download")
    signed = demo.s3().generate_presigned_url("get_object", {"Bucket": "scripts", "Key": "main/a.html"})
    for url in ["r/scripts/raw?path=a.svg&show=1", signed]:
        page.goto(url)
        assert page.evaluate("[origin, document.documentElement.getAttribute('ran')]") == ["null", None]
    assert any("sandboxed" in said for said in troubles)
    troubles.clear()


def test_a_dropped_folder_keeps_its_shape(page, demo, tmp_path):
    create(page, "folders")
    names = [f"set/many/{i:03}.txt" for i in range(130)] + ["set/a b/#1 100%.txt", "set/a b/é/.hidden", "alone.txt"]
    for name in names:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(name)
    page.wait_for_load_state()
    dragged = {"items": [], "files": [str(tmp_path / "set"), str(tmp_path / "alone.txt")], "dragOperationsMask": 1}
    tools = page.context.new_cdp_session(page)
    for step in ["dragEnter", "dragOver", "drop"]:
        tools.send("Input.dispatchDragEvent", {"type": step, "x": 300, "y": 300, "data": dragged})
    expect(page.get_by_label("Commit message")).to_be_visible()
    stored = demo.s3().list_objects_v2(Bucket="folders", Prefix="main/")["Contents"]
    assert {o["Key"]: o["Size"] for o in stored} == {"main/" + name: len(name.encode()) for name in names}


def test_a_refused_upload_says_why(page, troubles):
    create(page, "refusing")
    drop(page, {"n" * 2000: "x", "fine.txt": "x"})
    expect(page.get_by_role("alert")).to_contain_text("1024")
    assert ["400" in said for said in troubles] == [True]
    troubles.clear()


@pytest.mark.parametrize("width", [360, 1280])
def test_the_demo_fits_the_screen(page, width):
    page.set_viewport_size({"width": width, "height": 800})
    table = [f"{view}?path=trips.parquet" for view in ["files", "columns", "charts", "blame", "history", "lineage"]]
    others = "files commits commit branches changes?ref=january pulls pulls/2 pulls/2/changes pulls/3/merge checks sql"
    for view in [
        *table,
        *others.split(),
        "connect",
        "retention",
        "storage",
        "../../search?q=trips",
        "../../admin/audit",
    ]:
        page.goto("r/demo/" + view, wait_until="networkidle")
        assert page.evaluate("document.documentElement.scrollWidth") <= width, view


def test_the_keyboard_and_the_theme(page):
    page.goto("r/demo/files")
    page.keyboard.press("Tab")
    expect(page.get_by_text("Skip to the content")).to_be_focused()
    page.get_by_title("Choose a branch").press("Enter")
    expect(page.get_by_label("Branch, tag or commit")).to_be_focused()
    page.keyboard.type("dock")
    expect(page.locator(".choices a:visible")).to_have_text(["dock-audit"])
    page.keyboard.press("Escape")
    page.keyboard.type("/harbour\n")
    expect(page.locator(".hits")).to_contain_text("maps/harbour.png")

    light = page.evaluate("getComputedStyle(document.body).backgroundColor")
    page.wait_for_load_state()
    click(page, "Switch between light and dark")
    page.reload()
    expect(page.locator("body")).not_to_have_css("background-color", light)


def test_pages_work_without_scripts(browser, demo):
    with browser.new_context(base_url=demo.url + "/ui/", java_script_enabled=False) as context:
        page = context.new_page()
        log_in(page, demo)
        create(page, "plain")
        click(page, "Upload")
        page.locator("input[type=file]").set_input_files({"name": "t.csv", "mimeType": "text/csv", "buffer": b"a\n1\n"})
        click(page, "Upload")
        page.locator(".change").get_by_role("link", name="Show").click()
        expect(page.get_by_text("1 row added")).to_be_visible()
