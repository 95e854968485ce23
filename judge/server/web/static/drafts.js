// What a person has typed, kept in this browser for each user, challenge and form.

export class Drafts {
  constructor(user, challenge) {
    this.key = (name, owner = user) => `draft/${owner}/${challenge}/${name}`;
  }

  /** What was typed before logging in becomes the user's, unless they have a draft already. */
  get(name) {
    try {
      const [own, anonymous] = [this.key(name), this.key(name, "")];
      if (localStorage.getItem(own) === null && localStorage.getItem(anonymous) !== null) {
        localStorage.setItem(own, localStorage.getItem(anonymous));
        localStorage.removeItem(anonymous);
      }
      return localStorage.getItem(this.key(name));
    } catch {
      return null;
    }
  }

  /** Returns whether it was kept: storage can be full or switched off. */
  set(name, value) {
    try {
      localStorage.setItem(this.key(name), value);
      return true;
    } catch {
      return false;
    }
  }
}
