// The challenge page: the editor with its drafts, Run and Submit, and the result below them.
import { Drafts } from "./drafts.js";
import { Editor } from "./editor.js";
import { follow, pause } from "./panels.js";

const SEND_TRIES = 5;
const MAX_FILE_BYTES = 2 ** 20;

const byId = (id) => document.getElementById(id);
const page = byId("bench").dataset;
const starters = JSON.parse(byId("starters").textContent);
const drafts = new Drafts(page.user, page.challenge);
const [form, result] = [byId("form"), byId("result")];
let sending = false;

const editor = new Editor(byId("editor"), {
  onChange() {
    const kept = drafts.set(form.value, editor.text);
    const where = page.user ? "browser" : "tab";
    byId("saved").textContent = kept ? `Draft kept in this ${where}` : "The draft cannot be kept";
  },
  onRun: () => send("run"),
  onSubmit: () => send("submit"),
});

function switchForm(name) {
  form.value = name in starters ? name : "plan";
  editor.load(drafts.get(form.value) ?? starters[form.value]);
  drafts.set("form", form.value);
}

function complain(message) {
  const notice = Object.assign(document.createElement("p"), { textContent: message });
  notice.className = "notice bad";
  result.replaceChildren(notice);
  result.hidden = false;
  byId("announcer").textContent = message;
}

async function send(mode) {
  if (!page.user) return location.assign(page.logIn);
  if (sending) return;
  sending = true;
  try {
    const source = editor.text;
    const response = await post(mode, source);
    const answer = await response.json().catch(() => ({ error: `HTTP ${response.status}` }));
    if (response.ok) watch(answer.id, source);
    else complain(answer.error);
  } catch {
    complain("The server cannot be reached. Your draft is kept; try again.");
  } finally {
    sending = false;
  }
}

async function post(mode, body) {
  const query = new URLSearchParams({ mode, card: byId("card")?.value ?? "" });
  // The same key on each try, so that an answer that is lost makes no second submission.
  const key = crypto.getRandomValues(new Uint32Array(4)).join("-");
  const headers = { "X-CSRFToken": page.csrf, "Idempotency-Key": key };
  for (let tries = 1; ; tries++) {
    try {
      return await fetch(`${page.submit}?${query}`, { method: "POST", headers, body });
    } catch (error) {
      if (tries === SEND_TRIES) throw error;
      await pause(1000);
    }
  }
}

function watch(number, source) {
  const panel = document.createElement("div");
  Object.assign(panel.dataset, { refresh: `${page.submissions}/${number}/result`, every: 0 });
  result.replaceChildren(panel);
  result.hidden = false;
  result.scrollIntoView({ block: "nearest" });
  editor.mark([]);
  follow(panel, (shown) => {
    const news = shown.querySelector(".waiting strong, .verdict-name").textContent;
    if (byId("announcer").textContent !== news) byId("announcer").textContent = news;
    // Line numbers mean nothing once the text has changed.
    if (editor.text === source) linkDiagnostics(shown);
  });
}

function linkDiagnostics(panel) {
  const items = [...panel.querySelectorAll("li[data-line]")];
  editor.mark(items.map((item) => ({
    line: Number(item.dataset.line),
    severity: item.querySelector(".bad") ? "error" : "warning",
    message: item.lastElementChild.textContent,
  })));
  for (const item of items) {
    const button = Object.assign(document.createElement("button"), { textContent: "Show" });
    button.className = "quiet";
    button.addEventListener("click", () => editor.goTo(Number(item.dataset.line)));
    item.append(button);
  }
}

async function openFile(input) {
  const [file] = input.files;
  if (file?.size > MAX_FILE_BYTES) complain(`${file.name} is too large to be a kernel.`);
  else if (file) editor.replace(await file.text());
  input.value = "";
}

/** "Open in the editor" on a submission's page leads here, as #from-NUMBER. */
async function openSubmission(number) {
  history.replaceState(null, "", location.pathname);
  const url = `/api/v1/submissions/${number}`;
  const [about, source] = await Promise.all([fetch(url), fetch(`${url}/source`)]);
  if (!about.ok || !source.ok) return complain((await about.json()).error);
  switchForm((await about.json()).form);
  editor.replace(await source.text());
}

/** What was typed before logging in takes over, as an edit that can be undone. */
function adoptDrafts(anonymous) {
  const last = anonymous.take("form") ?? "plan";
  for (const name of [...Object.keys(starters).filter((other) => other !== last), last]) {
    const text = anonymous.take(name);
    if (text === null) continue;
    switchForm(name);
    editor.replace(text);
  }
}

form.addEventListener("change", () => switchForm(form.value));
byId("reset").addEventListener("click", () => editor.replace(starters[form.value]));
byId("open").addEventListener("click", () => byId("file").click());
byId("file").addEventListener("change", (event) => openFile(event.target));
byId("run").addEventListener("click", () => send("run"));
byId("submit").addEventListener("click", () => send("submit"));

byId("hide").addEventListener("click", () => {
  result.hidden = true;
  byId("run").focus();
});
// Otherwise the next keystroke here would overwrite what was typed in another tab.
addEventListener("storage", ({ key, newValue }) => {
  if (key === drafts.key(form.value) && newValue !== null) editor.load(newValue);
});

switchForm(drafts.get("form"));
if (page.user) adoptDrafts(new Drafts("", page.challenge));
const [, wanted] = location.hash.match(/^#from-(\d+)$/) ?? [];
if (wanted) openSubmission(wanted);
