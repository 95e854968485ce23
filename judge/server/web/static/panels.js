// A panel is a piece of the page that the server renders. While it may still change, it carries
// data-refresh, the address of its next state.
import { element } from "./elements.js";

const RETRY_MS = 2000;

export const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

export const logInLink = () =>
  element("a", { href: `/login?next=${location.pathname}` }, "Log in");

/** Keeps the panel up to date. Returns false if it leaves the page, or the log-in ends, first. */
export async function follow(panel, onChange = () => {}) {
  let shown = "";
  let delay = Number(panel.dataset.every ?? 1000);
  while (panel.dataset.refresh) {
    await pause(document.hidden ? Math.max(delay, RETRY_MS) : delay);
    const { status, html } = await load(panel.dataset.refresh);
    if (!panel.isConnected) return false;
    if (status === "logged out") {
      panel.replaceChildren("You are no longer logged in. ", logInLink());
      return false;
    }
    if (status === "gone") {
      panel.replaceChildren("This is no longer available. Reload the page.");
      break;
    }
    panel.classList.toggle("stale", status === "unreachable");
    if (status === "ok" && html !== shown) {
      const next = document.createElement("template");
      next.innerHTML = shown = html;
      const focused = panel.contains(document.activeElement) && target(document.activeElement);
      const old = panel;
      panel = next.content.querySelector("[data-panel]");
      old.replaceWith(panel);
      [...panel.querySelectorAll("a, button")].find((control) => target(control) === focused)?.focus();
      onChange(panel);
    }
    delay = status === "ok" ? Number(panel.dataset.every ?? 1000) : RETRY_MS;
  }
  return true;
}

const target = (control) => control.href ?? control.formAction;

async function load(url) {
  try {
    const response = await fetch(url);
    if (response.status >= 500) return { status: "unreachable" };
    if (response.redirected) return { status: "logged out" };
    if (!response.ok) return { status: "gone" };
    return { status: "ok", html: await response.text() };
  } catch {
    return { status: "unreachable" };
  }
}
