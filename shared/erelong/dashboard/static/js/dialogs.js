// Dialogs, and the message at the foot of the page.

import { h } from "./dom.js";
import { button } from "./parts.js";

const toast = document.getElementById("toast");
let toastTimer;

export function say(text, tone = "") {
  toast.textContent = text;
  toast.dataset.tone = tone;
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => toast.replaceChildren(), tone ? 30_000 : 5000);
}

export function modal(title, content, ...buttons) {
  const dialog = h(
    "dialog",
    { "aria-label": title },
    h("h2", title),
    h("div.content", content),
    h("footer", buttons),
  );
  dialog.addEventListener("close", () => dialog.remove());
  document.body.append(dialog);
  dialog.showModal();
  return dialog;
}

export function confirmed(title, content, verb, otherwise = "Go back") {
  const dialog = modal(
    title,
    content,
    button(otherwise, () => dialog.close()),
    h("button.primary", { onclick: () => dialog.close("yes") }, verb),
  );
  return new Promise((answer) =>
    dialog.addEventListener("close", () => answer(!!dialog.returnValue)),
  );
}

// A dialog is about the page that opened it.
export function closeDialogs() {
  for (const dialog of document.querySelectorAll("dialog")) dialog.close();
}

// By a double click's second half, another row's button or a dialog's may be under the pointer.
// A key that is held down would go through a confirmation in the same way.
function ignoreRepeat(event) {
  const repeated = event.detail > 1 || (event.repeat && event.key === "Enter");
  if (!repeated || !event.target.closest("button, input")) return;
  event.preventDefault();
  event.stopPropagation();
}

addEventListener("click", ignoreRepeat, true);
addEventListener("keydown", ignoreRepeat, true);
