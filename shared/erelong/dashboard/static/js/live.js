// Parts of a page that keep themselves up to date. Each poll costs DynamoDB reads.

import { h, patch } from "./dom.js";
import { absolute, now } from "./time.js";

const IDLE = 10 * 60_000; // with nobody at the keyboard for this long, poll once a minute
const SLOW = 8000; // after this long with no answer, what is shown is called stale
const polls = new Set();
let touchedAt = Date.now();

// `seconds` may be a function of the latest answer. Infinity waits for the next `refresh()`.
// A `quiet` part usually has nothing to show, so it does not say that it is loading.
export function live(load, render, seconds, { quiet } = {}) {
  const element = h("div.live", !quiet && h("p.empty", "Loading…"));
  let timer,
    slow,
    latest,
    answeredAt,
    round = 0;

  function draw(problem) {
    const stale = problem && latest;
    const since = stale && [" This is stale: it was last updated at ", absolute(answeredAt), "."];
    element.classList.toggle("stale", !!stale);
    patch(
      element,
      problem && h("p.problem", { role: "alert" }, problem, since),
      latest && render(latest),
    );
  }

  async function poll() {
    clearTimeout(timer);
    slow ??= setTimeout(draw, SLOW, "The stack is slow to answer.");
    const mine = ++round,
      began = Date.now();
    const [answer, error] = await load().then(
      (found) => [found],
      (failure) => [failure.status === 404 ? null : latest, failure], // what is gone has no buttons
    );
    if (mine !== round) return;
    slow = clearTimeout(slow);
    if (!element.isConnected) return polls.delete(poll);
    latest = answer;
    if (!error) answeredAt = new Date(now()).toISOString();
    draw(error?.message);
    const asked = error ? 5 : typeof seconds === "function" ? seconds(latest) : seconds;
    const idle = Date.now() - touchedAt > IDLE ? 60_000 : 0;
    const rest = Math.min(3 * (Date.now() - began), 30_000); // go easy on a slow stack
    const wait = Math.max(asked * 1000, idle, rest);
    if (wait < Infinity)
      timer = setTimeout(() => document.hidden || !element.isConnected || poll(), wait);
  }

  polls.add(poll);
  poll();
  return element;
}

export function refresh() {
  for (const poll of polls) poll();
}

export function stopPolling() {
  polls.clear();
}

function touched() {
  const wasIdle = Date.now() - touchedAt > IDLE;
  touchedAt = Date.now();
  if (wasIdle) refresh();
}

addEventListener("pointermove", touched);
addEventListener("keydown", touched);
document.addEventListener("visibilitychange", () => document.hidden || refresh());
