// Times, by the server's clock.

import { h } from "./dom.js";

const UNITS = [
  ["d", 86400],
  ["h", 3600],
  ["m", 60],
  ["s", 1],
];
let skew = 0;

export function setClock(serverTime) {
  skew = serverTime - Date.now();
}

export const now = () => Date.now() + skew;

// The two largest units: "2h 5m".
export function length(seconds) {
  const first = UNITS.findIndex(([, size]) => seconds >= size);
  if (first < 0) return seconds ? `${Math.round(seconds * 1000)}ms` : "0s";
  const parts = UNITS.slice(first, first + 2).map(([unit, size], index) => {
    const left = index ? seconds % UNITS[first][1] : seconds;
    return left >= size && `${Math.floor(left / size)}${unit}`;
  });
  return parts.filter(Boolean).join(" ");
}

function distance(at) {
  const seconds = Math.ceil((Date.parse(at) - now()) / 1000);
  if (seconds > 0) return `in ${length(seconds)}`;
  return seconds ? `${length(-seconds).split(" ")[0]} ago` : "now";
}

export const relative = (at) => h("time.relative", { datetime: at, title: at }, distance(at));

export function absolute(at, options = { dateStyle: "medium", timeStyle: "medium" }) {
  const text = new Date(at).toLocaleString(undefined, { hourCycle: "h23", ...options });
  return h("time", { datetime: at, title: at }, text);
}

function nextRun(at) {
  if (Date.parse(at) <= now()) return "Due now";
  const day = { year: "numeric", month: "short", day: "numeric" };
  const time = { hour: "2-digit", minute: "2-digit", timeZoneName: "short" };
  return absolute(at, { ...day, ...time }).textContent;
}

export const upcoming = (at) => h("time.upcoming", { datetime: at, title: at }, nextRun(at));

// Seconds until the page should ask again for the times that follow these.
export const untilFirst = (times, longest) =>
  Math.max(Math.min(longest, ...times.map((at) => (Date.parse(at) - now()) / 1000 + 1)), 5);

setInterval(() => {
  for (const time of document.querySelectorAll("time.relative, time.upcoming")) {
    const text = (time.matches(".relative") ? distance : nextRun)(time.dateTime);
    if (time.firstChild.data !== text) time.firstChild.data = text;
  }
}, 500);
