// CodeMirror, for CUDA and Python. Tab is left to the browser, so the keyboard can always leave.
import {
  basicSetup, cpp, EditorState, EditorView, HighlightStyle, indentUnit, keymap, lintGutter, Prec,
  python, setDiagnostics, syntaxHighlighting, tags,
} from "./vendor/codemirror.min.js";

// Classes, which site.css colours for the light and the dark scheme.
const colours = HighlightStyle.define([
  { tag: [tags.keyword, tags.processingInstruction, tags.macroName], class: "code-keyword" },
  { tag: [tags.typeName, tags.namespace], class: "code-type" },
  { tag: [tags.number, tags.bool, tags.null], class: "code-number" },
  { tag: [tags.string, tags.character], class: "code-string" },
  { tag: tags.comment, class: "code-comment" },
]);

const LANGUAGES = { ".cu": cpp(), ".py": python() };

/** Sends the events "edit" and "load". */
export class Editor extends EventTarget {
  /** The text that was sent for grading, to which line numbers refer. */
  #sent = null;
  /** The edits that lead from it to the present text; null if none do. */
  #edits = null;

  constructor(parent, { onRun, onSubmit }) {
    super();
    const act = (action) => () => (action(), true);
    this.extensions = [
      Prec.highest(keymap.of([
        { key: "Mod-Enter", run: act(onRun) },
        { key: "Mod-Shift-Enter", run: act(onSubmit) },
      ])),
      basicSetup,
      syntaxHighlighting(colours),
      lintGutter(),
      indentUnit.of("    "),
      EditorView.lineWrapping,
      EditorView.cspNonce.of(document.querySelector("script[nonce]").nonce),
      EditorView.contentAttributes.of({ "aria-label": "Source code" }),
      EditorView.updateListener.of((update) => update.docChanged && this.#edited(update)),
    ];
    this.view = new EditorView({ parent, extensions: this.extensions });
  }

  get text() {
    return this.view.state.doc.toString();
  }

  /** Starts afresh, with no history to undo, in the language of files with this suffix. */
  load(text, suffix) {
    const extensions = [this.extensions, LANGUAGES[suffix]];
    this.view.setState(EditorState.create({ doc: text, extensions }));
    this.#edits = null;
    this.dispatchEvent(new Event("load"));
  }

  /** An edit like any other, which can be undone. */
  replace(text) {
    this.view.dispatch({ changes: { from: 0, to: this.view.state.doc.length, insert: text } });
  }

  focus() {
    this.view.focus();
  }

  /** From now on, line numbers are those of `source`, however the text is edited. */
  track(source) {
    const sent = this.view.state.toText(source);
    if (!this.#sent?.eq(sent)) [this.#sent, this.#edits] = [sent, null];
  }

  /** Where that line's code is now, or null if it has been deleted. */
  find(number) {
    const line = this.#sent.line(Math.min(Math.max(number, 1), this.#sent.lines));
    const [from, to] = [line.from + Math.max(line.text.search(/\S/), 0), line.to];
    if (this.#sent.eq(this.view.state.doc)) return { from, to };
    if (!this.#edits) return null;
    let replaced = false;
    this.#edits.iterChangedRanges((start, end) => (replaced ||= start <= from && to <= end));
    return replaced ? null : { from: this.#edits.mapPos(from, 1), to: this.#edits.mapPos(to, -1) };
  }

  mark(problems) {
    const diagnostics = problems.flatMap(({ line, ...said }) => {
      const place = this.find(line);
      return place ? [{ ...place, ...said }] : [];
    });
    this.view.dispatch(setDiagnostics(this.view.state, diagnostics));
  }

  goTo(line) {
    const anchor = this.find(line).from;
    const effects = EditorView.scrollIntoView(anchor, { y: "center" });
    this.view.dispatch({ selection: { anchor }, effects });
    this.focus();
  }

  #edited({ startState, changes }) {
    this.#edits = this.#sent?.eq(startState.doc) ? changes : this.#edits?.compose(changes);
    this.dispatchEvent(new Event("edit"));
  }
}
