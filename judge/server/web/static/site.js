// On every page: times in the reader's zone, panels that refresh themselves, and their buttons.
import { byId, localTime } from "./elements.js";
import { follow } from "./panels.js";

function localise(part) {
  for (const time of part.querySelectorAll("time")) {
    time.textContent = localTime.format(new Date(time.dateTime));
  }
}

localise(document);
for (const panel of document.querySelectorAll("[data-refresh]")) follow(panel, localise);

// Cancelling stays on the page, whose panel shows what came of it. Only a refusal is a new page.
byId("cancel")?.addEventListener("submit", async (event) => {
  const { target: form, submitter: button } = event;
  event.preventDefault();
  button.disabled = true;
  const request = { method: "POST", body: new FormData(form), redirect: "manual" };
  const response = await fetch(button.formAction, request).catch(() => null);
  if (!response) button.disabled = false;
  else if (response.status >= 400) Object.assign(form, { action: button.formAction }).submit();
});

for (const select of document.querySelectorAll(".filter select")) {
  select.addEventListener("change", () => select.form.requestSubmit());
}
