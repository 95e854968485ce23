// What a person has typed, kept in this browser for each user, challenge and form.

export class Drafts {
  constructor(user, challenge) {
    this.user = user;
    this.key = (name) => `draft/${user}/${challenge}/${name}`;
  }

  /** With nobody logged in, a draft is this tab's alone: the computer may be a shared one. */
  get #storage() {
    return this.user ? localStorage : sessionStorage;
  }

  /** Gets a draft, and forgets it. */
  take(name) {
    const value = this.get(name);
    if (value !== null) this.#storage.removeItem(this.key(name));
    return value;
  }

  get(name) {
    try {
      return this.#storage.getItem(this.key(name));
    } catch {
      return null;
    }
  }

  /** Returns whether it was kept: storage can be full or switched off. */
  set(name, value) {
    try {
      this.#storage.setItem(this.key(name), value);
      return true;
    } catch {
      return false;
    }
  }
}
