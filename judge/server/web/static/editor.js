// CodeMirror, set up for CUDA. Tab is left to the browser, so the keyboard can always leave.
import {
  basicSetup, cpp, EditorState, EditorView, HighlightStyle, indentUnit, keymap, lintGutter, Prec,
  setDiagnostics, syntaxHighlighting, tags,
} from "./vendor/codemirror.min.js";

// Classes, which site.css colours for the light and the dark scheme.
const colours = HighlightStyle.define([
  { tag: [tags.keyword, tags.processingInstruction, tags.macroName], class: "code-keyword" },
  { tag: [tags.typeName, tags.namespace], class: "code-type" },
  { tag: [tags.number, tags.bool, tags.null], class: "code-number" },
  { tag: [tags.string, tags.character], class: "code-string" },
  { tag: tags.comment, class: "code-comment" },
]);

export class Editor {
  constructor(parent, { onChange, onRun, onSubmit }) {
    const act = (action) => () => (action(), true);
    this.extensions = [
      Prec.highest(keymap.of([
        { key: "Mod-Enter", run: act(onRun) },
        { key: "Mod-Shift-Enter", run: act(onSubmit) },
      ])),
      basicSetup,
      cpp(),
      syntaxHighlighting(colours),
      lintGutter(),
      indentUnit.of("    "),
      EditorView.lineWrapping,
      EditorView.cspNonce.of(document.querySelector("script[nonce]").nonce),
      EditorView.contentAttributes.of({ "aria-label": "Source code" }),
      EditorView.updateListener.of((update) => update.docChanged && onChange()),
    ];
    this.view = new EditorView({ parent, extensions: this.extensions });
  }

  get text() {
    return this.view.state.doc.toString();
  }

  /** Starts afresh, with no history to undo. */
  load(text) {
    this.view.setState(EditorState.create({ doc: text, extensions: this.extensions }));
  }

  /** An edit like any other, which can be undone. */
  replace(text) {
    this.view.dispatch({ changes: { from: 0, to: this.view.state.doc.length, insert: text } });
  }

  mark(problems) {
    const diagnostics = problems.map(({ line, severity, message }) => {
      const { from, to, text } = this.#line(line);
      return { from: from + Math.max(text.search(/\S/), 0), to, severity, message };
    });
    this.view.dispatch(setDiagnostics(this.view.state, diagnostics));
  }

  goTo(line) {
    const anchor = this.#line(line).from;
    const effects = EditorView.scrollIntoView(anchor, { y: "center" });
    this.view.dispatch({ selection: { anchor }, effects });
    this.view.focus();
  }

  #line(number) {
    const { doc } = this.view.state;
    return doc.line(Math.min(Math.max(number, 1), doc.lines));
  }
}
