// The challenge page: connects its controls to the editor, the drafts and the grading.
import { Drafting } from "./drafting.js";
import { Drafts } from "./drafts.js";
import { Editor } from "./editor.js";
import { byId } from "./elements.js";
import { complain, explain, Grading } from "./grading.js";

const MAX_FILE_BYTES = 2 ** 20;

const page = byId("bench").dataset;
const drafts = new Drafts(page.user, page.challenge);
const editor = new Editor(byId("editor"), { onRun: () => send("run"), onSubmit: () => send("submit") });
const drafting = new Drafting(editor, drafts, JSON.parse(byId("starters").textContent));
const grading = new Grading(editor, drafts);
const [precision, card] = [byId("precision"), byId("card")];

function send(mode) {
  byId("earlier").open = false; // The result needs the room.
  const name = drafting.file || page.challenge + drafting.suffix;
  const file = [...name].slice(-page.maxFileName).join("");
  grading.send(mode, { file, precision: precision.value, card: card?.value ?? "" });
}

/** The choice is kept, so that a submission sent again after a reload is the same one. */
function choose(select, value) {
  if (![...select.options].some((option) => option.value === value)) return;
  drafts.set(select.id, (select.value = value));
}

async function openFile(input) {
  const [file] = input.files;
  if (file?.size > MAX_FILE_BYTES) complain(`${file.name} is too large to be a kernel.`);
  else if (file) {
    const [text, suffix] = [await file.text(), file.name.toLowerCase().match(/(\.\w+?)(\.txt)?$/)?.[1]];
    drafting.replace({ form: drafting.formFor(suffix, text), file: file.name, text, by: file.name });
  }
  input.value = "";
}

/** "Open in the editor" on a submission's page leads here, as #from-NUMBER. */
async function openSubmission(number) {
  history.replaceState(null, "", location.pathname);
  const url = `/api/v1/submissions/${number}`;
  const responses = await Promise.all([fetch(url), fetch(`${url}/source`)]);
  const refused = responses.find((response) => !response.ok);
  if (refused) return explain(refused);
  const [about, text] = await Promise.all([responses[0].json(), responses[1].text()]);
  const suffix = JSON.parse(page.suffixes)[about.form];
  const form = about.form in drafting.starters ? about.form : drafting.formFor(suffix, text);
  drafting.replace({ form, file: about.file, text, by: `submission ${number}` });
  choose(precision, about.precision);
}

byId("reset").addEventListener("click", () => drafting.reset());
byId("open").addEventListener("click", () => byId("file").click());
byId("file").addEventListener("change", (event) => openFile(event.target));
for (const select of [precision, card].filter(Boolean)) {
  choose(select, drafts.get(select.id));
  select.addEventListener("change", () => choose(select, select.value));
}
for (const mode of ["run", "submit"]) {
  // The second click of a double click may come after a quick verdict.
  byId(mode).addEventListener("click", (event) => event.detail < 2 && send(mode));
}
byId("hide").addEventListener("click", () => {
  byId("result").hidden = true;
  byId("run").focus();
});

if (page.user) drafting.adopt(page.challenge);
const [, wanted] = location.hash.match(/^#from-(\d+)$/) ?? [];
if (wanted) openSubmission(wanted);
