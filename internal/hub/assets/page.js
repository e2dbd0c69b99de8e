// What makes pages quicker to use. Every page works without it.

const all = (selector, within = document) => [...within.querySelectorAll(selector)];

/** Calls handle for events on whatever matches a selector, now or later. */
function on(type, selector, handle) {
  document.addEventListener(type, (event) => {
    const target = event.target.closest?.(selector);
    if (target) handle(target, event);
  }, true);
}

// Parts of a page are fetched as they come into view, two at a time: each may keep a worker of the server busy.
const queues = [Promise.resolve(), Promise.resolve()];
const watcher = new IntersectionObserver((entries) => {
  for (const { target } of entries.filter((entry) => entry.isIntersecting)) {
    watcher.unobserve(target);
    queues.push(queues.shift().then(() => load(target)));
  }
}, { rootMargin: "600px" });

async function load(part) {
  const link = part.querySelector("a");
  try {
    const reply = await fetch(part.dataset.load, { headers: { "X-Varve-Part": "1" } });
    if (!reply.headers.get("Content-Type")?.startsWith("text/html")) throw new Error(reply.statusText);
    part.innerHTML = await reply.text();
    part.querySelector("[data-narrows]")?.focus();
  } catch {
    link.textContent = "This could not be loaded. Open it by itself";
  }
  part.removeAttribute("aria-busy");
}

for (const part of all("[data-load]")) {
  part.querySelector("a").textContent = "Loading…";
  part.setAttribute("aria-busy", "true");
  if (!part.closest(".menu")) watcher.observe(part);
}

on("toggle", ".menu[open]", (menu) => {
  all("[data-load][aria-busy]", menu).forEach(load);
  menu.querySelector("input")?.focus();
});

on("input", "[data-narrows]", (field) => {
  for (const choice of all(".choices a", field.closest(".popup"))) {
    choice.hidden = !choice.textContent.toLowerCase().includes(field.value.trim().toLowerCase());
  }
});

on("click", "html", (_, event) => all(".menu[open]").forEach((menu) => { menu.open = menu.contains(event.target); }));

on("keydown", "html", (_, event) => {
  const menu = document.querySelector(".menu[open]");
  if (event.key === "Escape" && menu) {
    menu.open = false;
    menu.querySelector("summary").focus();
  } else if (event.key === "/" && !event.target.matches("input, textarea, select") && !event.ctrlKey && !event.metaKey) {
    event.preventDefault();
    document.getElementById("find")?.focus();
  } else if (event.key === "Enter" && (event.ctrlKey || event.metaKey) && event.target.matches("textarea")) {
    event.target.form.querySelector("button[name=do]").click();
  }
});

// A second click on a slow form must not send it twice.
on("submit", "form[method=post]", (form, event) => {
  if (form.hasAttribute("aria-busy") || form.dataset.confirm && !confirm(form.dataset.confirm)) {
    event.preventDefault();
    return;
  }
  form.setAttribute("aria-busy", "true");
  setTimeout(() => form.removeAttribute("aria-busy"), 10_000); // the user may have stopped it
});
addEventListener("pageshow", () => all("form[aria-busy]").forEach((form) => form.removeAttribute("aria-busy")));

on("click", "#theme", () => {
  const root = document.documentElement;
  const dark = root.dataset.theme ? root.dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  root.dataset.theme = dark ? "light" : "dark";
  document.cookie = `varve_theme=${root.dataset.theme}; path=/; max-age=31536000; samesite=lax`;
});

on("click", "[data-take]", (button) => {
  all(`input[value=${button.dataset.take}]`, button.closest(".conflict")).forEach((choice) => { choice.checked = true; });
});

on("click", "[data-copy]", async (button) => {
  const text = button.closest(".card").querySelector("pre");
  try {
    await navigator.clipboard.writeText(text.textContent);
    button.textContent = "Copied";
  } catch { // browsers keep the clipboard from pages that came without TLS
    getSelection().selectAllChildren(text);
    button.textContent = "Selected";
  }
  setTimeout(() => { button.textContent = "Copy"; }, 2000);
});

// On a narrow screen the current tab may lie out of sight.
const tab = document.querySelector(".tabs [aria-current]");
if (tab) tab.parentElement.scrollLeft = tab.offsetLeft - (tab.parentElement.clientWidth - tab.clientWidth) / 2;
