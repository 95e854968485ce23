// Finding and making elements. Children that are strings stay text.

export const byId = (id) => document.getElementById(id);

export function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

export const quietButton = (text, onclick) => element("button", { className: "quiet", onclick }, text);

/** In the reader's own language and time zone. */
export const localTime = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });
