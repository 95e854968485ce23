// On every page: times in the reader's zone, and panels that refresh themselves.
import { follow } from "./panels.js";

const format = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });
for (const time of document.querySelectorAll("time")) {
  time.textContent = format.format(new Date(time.dateTime));
}
for (const panel of document.querySelectorAll("[data-refresh]")) follow(panel);
