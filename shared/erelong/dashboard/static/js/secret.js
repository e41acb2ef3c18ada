// This run's secret, which every request carries.
//
// It is kept in localStorage, which belongs to one port. A cookie would go to every other server
// on this machine too.

import { h } from "./dom.js";
import { card } from "./parts.js";

const NAME = "erelong-secret";

const bearing = (secret) => ({ Authorization: `Bearer ${secret}` });

export const credentials = () => bearing(localStorage.getItem(NAME));

// Only a right one is kept, so that a link from an earlier run does not lock this browser out.
async function offer(secret) {
  const reply = await fetch("/api/secret", { headers: bearing(encodeURIComponent(secret)) });
  if (reply.ok) localStorage.setItem(NAME, secret);
  return reply.ok;
}

export async function takeFromAddress() {
  const secret = new URLSearchParams(location.search).get("token");
  if (!secret) return;
  history.replaceState(null, "", `/${location.hash}`); // so that no bookmark or paste holds it
  await offer(secret).catch(() => {});
}

export function lockedPage(reason, unlocked) {
  const input = h("input", { type: "password", autocomplete: "off", required: true });
  const problem = h("p.problem", { role: "alert" });
  async function submit(event) {
    event.preventDefault();
    const typed = input.value.trim();
    if (await offer(typed.match(/token=([\w-]+)/)?.[1] ?? typed).catch(() => false)) unlocked();
    else problem.textContent = "That is not the link of the dashboard that is running now.";
  }
  return card(
    "This dashboard is locked",
    h(
      "form.fields",
      { onsubmit: submit },
      h("p", reason),
      h("label.field", h("span", "Or paste the link here"), input),
      problem,
      h("button.primary", "Unlock"),
    ),
  );
}
