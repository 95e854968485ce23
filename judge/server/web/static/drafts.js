// What a person has typed, kept in this browser for each user and challenge: a draft for each
// form, the earlier drafts that something replaced, and small notes such as the form in use.

const EARLIER = "earlier/";

export const randomKey = () => crypto.getRandomValues(new Uint32Array(4)).join("-");

export class Drafts {
  #prefix;
  /** What storage refused, being full or switched off. It lasts as long as the page. */
  #unstored = new Map();

  constructor(user, challenge) {
    this.user = user;
    this.#prefix = `draft/${user}/${challenge}/`;
  }

  /** With nobody logged in, a draft is this tab's alone: the computer may be a shared one. */
  get #storage() {
    return this.user ? localStorage : sessionStorage;
  }

  get(name) {
    return this.#unstored.get(name) ?? attempt(() => this.#storage.getItem(this.#prefix + name));
  }

  set(name, value) {
    this.#unstored.set(name, value);
    attempt(() => {
      this.#storage.setItem(this.#prefix + name, value);
      this.#unstored.delete(name);
    });
  }

  /** Gets a value, and forgets it. */
  take(name) {
    const value = this.get(name);
    this.#unstored.delete(name);
    attempt(() => this.#storage.removeItem(this.#prefix + name));
    return value;
  }

  record(name) {
    return attempt(() => JSON.parse(this.get(name)));
  }

  /** Whether leaving the page would lose a draft of one of these forms, or an earlier one. */
  atRisk(forms) {
    return [...this.#unstored.keys()].some((name) => forms.includes(name) || isEarlier(name));
  }

  /** Newest first. Each has a key of its own, so that two tabs cannot overwrite each other's. */
  get earlier() {
    const stored = (attempt(() => Object.keys(this.#storage)) ?? [])
      .filter((key) => key.startsWith(this.#prefix))
      .map((key) => key.slice(this.#prefix.length));
    return [...stored, ...this.#unstored.keys()]
      .filter(isEarlier)
      .map((name) => ({ ...this.record(name), name }))
      .filter((draft) => draft.text)
      .sort((a, b) => b.at - a.at);
  }

  keep({ form, file, text, why }) {
    const twins = this.earlier.filter((draft) => draft.form === form && draft.text === text);
    const name = twins[0]?.name ?? EARLIER + randomKey();
    this.set(name, JSON.stringify({ form, file, text, why, at: Date.now() }));
  }
}

const isEarlier = (name) => name.startsWith(EARLIER);

function attempt(action) {
  try {
    return action();
  } catch {
    return null;
  }
}
