// Uploads the files and folders that are dropped on a page, or chosen in its form.

const zone = document.querySelector("[data-upload]");
const atOnce = 4;
let running = 0, failed = false;

/** Yields a dropped file, or all those in a dropped folder, with their names. */
async function* walk(entry) {
  if (entry.isFile) {
    yield [entry.fullPath.replace(/^\//, ""), await new Promise((done, fail) => entry.file(done, fail))];
    return;
  }
  const reader = entry.createReader();
  for (let batch; (batch = await new Promise((done, fail) => reader.readEntries(done, fail))).length;) {
    for (const inside of batch) yield* walk(inside);
  }
}

/** Yields the files of a drop's items, which have an entry if they lie on a disk. */
async function* dropped(items) {
  for (const { entry, file } of items) {
    if (entry) yield* walk(entry);
    else yield [file.name, file];
  }
}

function row(name) {
  const item = document.createElement("li");
  item.append(Object.assign(document.createElement("span"), { className: "cut", textContent: name }));
  zone.querySelector(".uploads").append(item);
  return item;
}

function blame(item, why) {
  failed = true;
  item.querySelector("progress")?.remove();
  item.append(Object.assign(document.createElement("span"), { className: "bad", role: "alert", textContent: why }));
}

// Only XMLHttpRequest tells how much has been sent.
function send(name, file) {
  const url = new URL(zone.dataset.upload, location), body = new FormData(), request = new XMLHttpRequest();
  url.searchParams.set("do", "upload");
  url.searchParams.set("name", name);
  if (zone.elements) body.append("folder", zone.elements.folder.value);
  body.append("files", file);
  const item = row(name), bar = item.appendChild(document.createElement("progress"));
  request.upload.onprogress = ({ loaded, total }) => { bar.value = loaded / total; };
  return new Promise((done) => {
    request.onloadend = () => {
      if (request.status === 200) item.remove();
      else blame(item, request.response?.body.textContent.trim() || "It was not uploaded: the connection broke, or the file cannot be read.");
      done();
    };
    request.open("POST", url);
    request.responseType = "document";
    request.setRequestHeader("X-Varve-Part", "1");
    request.send(body);
  });
}

/** Sends what an iterator yields. Once all has arrived it shows the changes, and otherwise what has not. */
async function upload(files) {
  if (running++ === 0) {
    failed = false;
    zone.querySelector(".uploads").replaceChildren();
  }
  let sent = 0;
  await Promise.all(Array.from({ length: atOnce }, async () => {
    try {
      for (let next; !(next = await files.next()).done; sent++) await send(...next.value);
    } catch (error) {
      blame(row("The upload has stopped"), error.message);
    }
  }));
  if (--running === 0 && !failed && sent > 0) location.assign(zone.dataset.then);
}

if (zone) {
  const hasFiles = (event) => event.dataTransfer.types.includes("Files");
  addEventListener("dragover", (event) => {
    if (!hasFiles(event)) return;
    event.preventDefault();
    document.body.classList.add("dropping");
  });
  addEventListener("dragleave", (event) => document.body.classList.toggle("dropping", hasFiles(event) && event.relatedTarget !== null));
  addEventListener("drop", (event) => {
    if (!hasFiles(event)) return;
    event.preventDefault();
    document.body.classList.remove("dropping");
    // A drop's items can be read only during its event.
    const items = [...event.dataTransfer.items].filter((item) => item.kind === "file");
    upload(dropped(items.map((item) => ({ entry: item.webkitGetAsEntry(), file: item.getAsFile() }))));
  });
  zone.querySelector("input[type=file]")?.addEventListener("change", ({ target }) => {
    upload([...target.files].map((file) => [file.name, file]).values());
    target.value = "";
  });
  addEventListener("beforeunload", (event) => { if (running) event.preventDefault(); });
}
