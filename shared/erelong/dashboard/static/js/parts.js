// Small pieces that several pages use.

import { h } from "./dom.js";
import { link } from "./links.js";

export const number = (value, capped) => value.toLocaleString() + (capped ? "+" : "");

export const plural = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;

export const capital = (word) => word[0].toUpperCase() + word.slice(1);

export const badge = (state) => h("span.badge", { "data-tone": state }, state);

export const jobLink = (id, text = id) => h("a", { href: link("job", { id }) }, text);

export const tags = (job) =>
  job.tags.map((tag) => h("a.tag", { href: link("jobs", { tag, state: "any" }) }, tag));

export const empty = (text) => h("p.empty", text);

export const heading = (title, ...aside) => h("header.heading", h("h1", title), ...aside);

export const card = (title, ...content) =>
  h("section.card", { "data-key": title }, h("header", h("h2", title)), ...content);

export const button = (text, onclick, label) =>
  h("button", { type: "button", onclick, "aria-label": label }, text);

export function pager(page, query, current, next) {
  const to = (cursor, text) => h("a.button", { href: link(page, { ...query, cursor }) }, text);
  const links = [current && to("", "First page"), next && to(next, "Next page")];
  return links.some(Boolean) && h("footer", links);
}

// A column is [title, cell, class]. In a narrow window each cell is shown beside its title.
export function table(rows, key, columns) {
  const cells = (row) =>
    columns.map(([title, cell, kind]) => h("td", { class: kind, "data-title": title }, cell(row)));
  return h(
    "table",
    h(
      "thead",
      h(
        "tr",
        columns.map(([title, , kind]) => h(title ? "th" : "td", { class: kind }, title)),
      ),
    ),
    h(
      "tbody",
      rows.map((row) => h("tr", { "data-key": key(row) }, cells(row))),
    ),
  );
}

export function facts(entries) {
  const rows = entries.filter(([, value]) => value && value.length !== 0);
  return h(
    "dl",
    rows.map(([name, value]) => h("div", { "data-key": name }, h("dt", name), h("dd", value))),
  );
}

// What a job has told `report_progress`.
export function workDone({ done, total }) {
  const bar = h("rect", { "data-tone": "running", width: done, height: 1 });
  const text = total ? `${number(done)} of ${number(total)}` : `${number(done)} done`;
  return h("div.progress", total > 0 && gauge(total, bar), h("small", text));
}

const gauge = (total, bars) =>
  h("svg", { viewBox: `0 0 ${total} 1`, preserveAspectRatio: "none", "aria-hidden": "true" }, bars);

export function progress(batch) {
  let x = 0;
  const shares = { succeeded: batch.succeeded, dead: batch.dead, cancelled: batch.stopped };
  const bars = Object.entries(shares).map(([tone, width]) => {
    x += width;
    return h("rect", { "data-tone": tone, x: x - width, width, height: 1 });
  });
  const counts = ["dead", "stopped", "pending"].filter((name) => batch[name]);
  return h(
    "div.progress",
    gauge(batch.total || 1, bars),
    h(
      "small",
      [
        `${number(batch.succeeded)} of ${number(batch.total)} succeeded`,
        ...counts.map((name) => `${number(batch[name])} ${name}`),
      ].join(" · "),
    ),
  );
}
