// Shows the page that the address names.

import { get } from "./api.js";
import { closeDialogs } from "./dialogs.js";
import { h } from "./dom.js";
import { stopPolling } from "./live.js";
import { classes } from "./pages/classes.js";
import { dead } from "./pages/dead.js";
import { enqueue } from "./pages/enqueue.js";
import { job } from "./pages/job.js";
import { jobs } from "./pages/jobs.js";
import { overview } from "./pages/overview.js";
import { schedules } from "./pages/schedules.js";
import { capital } from "./parts.js";
import { lockedPage, takeFromAddress } from "./secret.js";

const PAGES = { overview, jobs, job, dead, schedules, classes, enqueue };
const main = document.querySelector("main");
const stack = document.getElementById("stack");
let shown;

function show() {
  const [, named, query] = location.hash.match(/^#\/(\w+)\??(.*)/) ?? [];
  const page = Object.hasOwn(PAGES, named) ? named : "overview";
  const focused = document.activeElement.id;
  stopPolling();
  closeDialogs();
  main.replaceChildren(...PAGES[page](Object.fromEntries(new URLSearchParams(query))));
  for (const tab of document.querySelectorAll(".top nav a")) {
    tab.ariaCurrent = tab.hash.startsWith(`#/${page}`) ? "page" : null;
  }
  // A control with an id keeps the focus when it changes the address, as a filter does.
  if (shown) (document.getElementById(focused) ?? main).focus({ preventScroll: true });
  if (shown !== page) scrollTo(0, 0);
  shown = page;
  entitle();
}

function entitle() {
  document.title = `${capital(shown)} · ${stack.textContent || "Erelong"}`;
}

async function start() {
  show();
  stack.textContent = await get("stack").then(
    ({ name }) => name,
    () => "",
  );
  entitle();
}

// The address stays, so a bookmark leads to its page once the link is opened, even in another tab.
function lock({ detail }) {
  stopPolling();
  if (main.querySelector(".locked")) return;
  main.replaceChildren(h("div.locked", lockedPage(detail, start)));
}

await takeFromAddress();
addEventListener("hashchange", show);
addEventListener("locked", lock);
addEventListener("storage", start);
start();
