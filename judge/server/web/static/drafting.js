// Keeps the editor and the stored drafts in step. Only typing takes text away: whatever replaces a
// draft first puts it among the earlier ones, which are listed above the editor.
import { Drafts } from "./drafts.js";
import { byId, element, localTime, quietButton } from "./elements.js";

const options = () => [...byId("form").options];
const suffixOf = (form) => options().find((option) => option.value === form).dataset.suffix;

export class Drafting {
  /** The form whose draft is in the editor. A browser may set the selector by itself, on Back. */
  #form;
  /** The stored draft, as this tab last read or wrote it. */
  #known;

  constructor(editor, drafts, starters) {
    Object.assign(this, { editor, drafts, starters });
    this.#show(drafts.get("form"));
    byId("form").addEventListener("change", (event) => this.#show(event.target.value));
    for (const event of ["storage", "pageshow"]) addEventListener(event, () => this.#catchUp());
    addEventListener("beforeunload", (event) => this.#atRisk && event.preventDefault());
    editor.addEventListener("edit", () => this.#save());
    this.#listEarlier();
  }

  /** The name of the file that the draft was opened from, or "". */
  get file() {
    return this.drafts.get(`file/${this.#form}`) ?? "";
  }

  /** How the names of files in the draft's language end. */
  get suffix() {
    return suffixOf(this.#form);
  }

  /** Where a file of this language belongs: if not in the draft shown, in one that it names. */
  formFor(suffix, text) {
    const fitting = this.#forms.filter((form) => suffixOf(form) === suffix);
    if (!fitting.length || fitting.includes(this.#form)) return this.#form;
    return fitting.find((form) => text.includes(form)) ?? fitting[0];
  }

  /** An edit that can be undone, of the given form's draft or else of the one that is shown. */
  replace({ form = this.#form, file = "", text, by }) {
    if (form !== this.#form) this.#show(form);
    const draft = { form: this.#form, file: this.file, text: this.editor.text };
    if (draft.text !== text.replace(/\r\n?/g, "\n")) this.#keep({ ...draft, why: `Replaced by ${by}` });
    this.drafts.set(`file/${this.#form}`, file);
    this.editor.replace(text);
  }

  reset() {
    this.replace({ text: this.starters[this.#form], by: "the starter" });
  }

  /** What was typed before logging in becomes the draft only where the user has none. */
  adopt(challenge) {
    const anonymous = new Drafts("", challenge);
    for (const draft of anonymous.earlier.reverse()) {
      this.#keep(draft);
      anonymous.take(draft.name);
    }
    const last = anonymous.take("form");
    for (const form of this.#forms.sort((a, b) => (a === last) - (b === last))) {
      const typed = { form, file: anonymous.take(`file/${form}`) ?? "", text: anonymous.take(form) };
      const saved = this.drafts.get(form);
      if (!this.#isWork(form, typed.text) || typed.text === saved) continue;
      if (this.#isWork(form, saved)) this.#keep({ ...typed, why: "Typed before you logged in" });
      else this.replace({ ...typed, by: "what you typed before you logged in" });
    }
  }

  get #forms() {
    return options().map((option) => option.value);
  }

  get #atRisk() {
    return this.drafts.atRisk(this.#forms);
  }

  #isWork(form, text) {
    return Boolean(text?.trim()) && text !== this.starters[form];
  }

  #show(form) {
    this.#form = byId("form").value = this.#forms.includes(form) ? form : this.#forms[0];
    this.#known = this.drafts.get(this.#form);
    this.editor.load(this.#known ?? this.starters[this.#form], this.suffix);
    this.drafts.set("form", this.#form);
    byId("saved").textContent = this.file;
  }

  #save() {
    const [form, stored] = [this.#form, this.drafts.get(this.#form)];
    if (stored !== this.#known) this.#keep({ form, file: this.file, text: stored, why: "Typed in another tab" });
    this.drafts.set(form, (this.#known = this.editor.text));
    const kept = `Draft kept in this ${this.drafts.user ? "browser" : "tab"}`;
    byId("saved").textContent = [this.file, this.#atRisk ? "" : kept].filter(Boolean).join(" · ");
    byId("unkept").hidden = !this.#atRisk;
  }

  /** Shows what another tab has typed, or this one before it came back from the history. */
  #catchUp() {
    byId("form").value = this.#form;
    const stored = this.drafts.get(this.#form);
    if (stored !== null && stored !== this.#known) this.editor.load((this.#known = stored), this.suffix);
    this.#listEarlier();
  }

  #keep(draft) {
    if (!this.#isWork(draft.form, draft.text)) return;
    this.drafts.keep(draft);
    this.#listEarlier();
    byId("earlier").open = true;
    byId("announcer").textContent = `A draft is kept above the editor. ${draft.why}.`;
  }

  #listEarlier() {
    const { earlier } = this.drafts;
    const [summary, list, discardAll] = byId("earlier").children;
    byId("earlier").hidden = !earlier.length;
    summary.textContent = `${earlier.length} earlier draft${earlier.length === 1 ? " is" : "s are"} kept`;
    list.replaceChildren(...earlier.map((draft) => this.#entry(draft)));
    discardAll.hidden = earlier.length < 2;
    discardAll.onclick = () => confirm(`Discard ${earlier.length} drafts for good?`) && this.#forget(...earlier);
  }

  #forget(...drafts) {
    for (const { name } of drafts) this.drafts.take(name);
    this.#listEarlier();
    this.editor.focus();
  }

  #entry(draft) {
    const bringBack = () => {
      this.replace({ ...draft, by: "an earlier draft" });
      this.#forget(draft);
    };
    const starter = new Set(this.starters[draft.form]?.split("\n"));
    const ownLine = draft.text.split("\n").find((line) => line.trim() && !starter.has(line)) ?? "";
    return element(
      "li",
      {},
      element(
        "span",
        {},
        `${draft.why} · ${localTime.format(draft.at)}`,
        element("code", {}, ownLine.trim().slice(0, 200)),
      ),
      quietButton("Bring back", bringBack),
      quietButton("Discard", () => confirm("Discard this draft for good?") && this.#forget(draft)),
    );
  }
}
