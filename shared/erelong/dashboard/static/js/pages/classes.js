import { get } from "../api.js";
import { h } from "../dom.js";
import { link } from "../links.js";
import { live } from "../live.js";
import { empty, heading, number, table } from "../parts.js";
import { length, untilFirst, upcoming } from "../time.js";

export function classes() {
  return [
    heading("Job classes", h("small", "As they are deployed.")),
    h(
      "section.card",
      live(() => get("classes"), view, pace),
    ),
  ];
}

const pace = (found) => untilFirst(found.map((job) => job.cron?.next_at).filter(Boolean), 300);

function view(found) {
  if (!found.length) return empty("The stack has no job classes.");
  const name = (job) => [
    h("a.name", { href: link("jobs", { state: "any", job: job.name }) }, job.name),
    h("small.clipped", job.description.split("\n")[0]),
  ];
  const start = (job) =>
    h(
      "a.button",
      { href: link("enqueue", { job: job.name }), "aria-label": `Enqueue ${job.name}` },
      "Enqueue",
    );
  return table(found, (job) => job.name, [
    ["Class", name, "wide"],
    ["Queue", (job) => job.queue],
    ["Attempts", (job) => job.max_attempts, "number"],
    [
      "Schedule",
      ({ cron }) =>
        cron && [
          h("code", cron.expression),
          h("small", cron.tz),
          h("small", cron.next_at ? upcoming(cron.next_at) : "Turned off"),
        ],
    ],
    ["Limits", (job) => limits(job).map((text) => h("div", text))],
    ["", start, "actions"],
  ]);
}

function limits({ concurrency, rate_limit, unique_for, order, debounce, keyed }) {
  const count = (value) => (value === "variable" ? "a variable number" : number(value));
  const each = (rule) => (keyed.includes(rule) ? " for each key" : "");
  return [
    concurrency && `${count(concurrency)} at once${each("concurrency")}`,
    rate_limit && `${count(rate_limit.count)} per ${length(rate_limit.per)}${each("rate_limit")}`,
    order && `in order${each("order")}`,
    debounce && `debounced by ${length(debounce)}`,
    unique_for && `unique for ${length(unique_for)}`,
  ].filter(Boolean);
}
