// Run and Submit, and the result below them.
//
// A request is remembered, with its Idempotency-Key, until its verdict has been shown. Until then,
// sending the same again, even after a reload, leads to the same submission.
import { randomKey } from "./drafts.js";
import { byId, element, quietButton } from "./elements.js";
import { follow, logInLink, pause } from "./panels.js";

const SEND_TRIES = 5;
const MODES = ["run", "submit"];

const page = byId("bench").dataset;
const result = byId("result");

export function complain(message, ...more) {
  show(element("p", { className: "notice bad" }, message, " ", ...more));
  result.scrollIntoView({ block: "nearest" });
  byId("announcer").textContent = message;
}

/** Explains an answer of the API that is not ok. */
export async function explain(response) {
  if (response.status === 401) return complain("You are not logged in. Your draft is kept.", logInLink());
  const answer = await response.json().catch(() => ({}));
  complain(answer.error ?? `The server answered with HTTP ${response.status}. Try again.`);
}

function show(content) {
  result.replaceChildren(content);
  result.hidden = false;
}

export class Grading {
  #sending = false;

  constructor(editor, drafts) {
    Object.assign(this, { editor, drafts });
    for (const event of ["edit", "load"]) editor.addEventListener(event, () => this.#enableLinks());
    const unseen = MODES.map((mode) => drafts.record(`sent/${mode}`)).filter((sent) => sent?.id);
    if (unseen.length) this.#watch(unseen.sort((a, b) => b.id - a.id)[0]);
  }

  /** `choices` are the API's query arguments. */
  async send(mode, choices) {
    if (!page.user) return location.assign(logInLink().href);
    if (this.#sending) return;
    this.#sending = true;
    const [query, source] = [String(new URLSearchParams({ mode, ...choices })), this.editor.text];
    let sent = this.drafts.record(`sent/${mode}`);
    if (sent?.query !== query || sent.source !== source) sent = { mode, query, source, key: randomKey() };
    this.#remember(sent);
    this.editor.track(source);
    try {
      const response = await post(sent);
      if (!response.ok) return await explain(response);
      sent.id = (await response.json()).id;
      this.#remember(sent);
      this.#watch(sent);
      result.scrollIntoView({ block: "nearest" });
    } catch {
      complain("The server cannot be reached. Your draft is kept; try again.");
    } finally {
      this.#sending = false;
    }
  }

  #remember(sent) {
    this.drafts.set(`sent/${sent.mode}`, JSON.stringify(sent));
  }

  async #watch({ mode, source, key, id }) {
    const panel = element("div", {});
    Object.assign(panel.dataset, { refresh: `${page.submissions}/${id}/result`, every: 0 });
    show(panel);
    this.editor.track(source);
    this.editor.mark([]);
    const ended = await follow(panel, (shown) => {
      const news = shown.querySelector(".waiting strong, .verdict-name").textContent;
      if (byId("announcer").textContent !== news) byId("announcer").textContent = news;
      this.#linkDiagnostics(shown);
    });
    if (ended && this.drafts.record(`sent/${mode}`)?.key === key) this.drafts.take(`sent/${mode}`);
  }

  #linkDiagnostics(panel) {
    const items = [...panel.querySelectorAll("li[data-line]")];
    this.editor.mark(items.map((item) => ({
      line: Number(item.dataset.line),
      severity: item.querySelector(".bad") ? "error" : "warning",
      message: item.lastElementChild.textContent,
    })));
    for (const item of items) {
      item.append(quietButton("Show", () => this.editor.goTo(Number(item.dataset.line))));
    }
    this.#enableLinks();
  }

  #enableLinks() {
    for (const button of result.querySelectorAll("li[data-line] button")) {
      button.disabled = !this.editor.find(Number(button.parentElement.dataset.line));
      button.title = button.disabled ? "This line is no longer in the editor." : "";
    }
  }
}

async function post({ query, source, key }) {
  const headers = { "X-CSRFToken": page.csrf, "Idempotency-Key": key };
  for (let tries = 1; ; tries++) {
    try {
      return await fetch(`${page.submit}?${query}`, { method: "POST", headers, body: source });
    } catch (error) {
      if (tries === SEND_TRIES) throw error;
      await pause(1000);
    }
  }
}
