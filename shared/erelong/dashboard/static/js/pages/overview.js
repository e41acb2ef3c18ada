import { switchQueue } from "../actions.js";
import { get } from "../api.js";
import { chart } from "../chart.js";
import { h } from "../dom.js";
import { link } from "../links.js";
import { live } from "../live.js";
import { badge, button, capital, card, heading, number, plural, table } from "../parts.js";
import { length } from "../time.js";

export function overview({ span = "hour" }) {
  const choice = (name) =>
    h(
      "a",
      { id: name, href: link("overview", { span: name }), "aria-current": name === span && "true" },
      capital(name),
    );
  const attempts = card(
    "Attempts",
    live(() => get("chart", { span }), chart, 20),
  );
  attempts.firstChild.append(
    h("nav.tabs", { "aria-label": "Time span" }, ["hour", "day", "week"].map(choice)),
  );
  return [
    heading("Overview"),
    h(
      "div.counts",
      live(() => get("counts"), tiles, 15),
    ),
    attempts,
    card(
      "Queues",
      live(() => get("queues"), queues, 10),
    ),
  ];
}

function tiles(counts) {
  return Object.entries(counts).map(([state, { count, capped }]) =>
    h(
      "a.tile",
      {
        href: state === "dead" ? link("dead") : link("jobs", { state }),
        "data-tone": count > 0 && state,
      },
      h("span", capital(state)),
      h("b", number(count, capped)),
    ),
  );
}

function queues({ queues, dead_letters }) {
  const name = (queue) => [
    h("a.name", { href: link("jobs", { state: "queued", queue: queue.name }) }, queue.name),
    queue.paused && badge("paused"),
    !queue.mapping && h("small", "Served by workers only"),
    queue.warning && h("small", { "data-tone": "dead" }, queue.warning),
  ];
  const lag = (queue) =>
    h(
      "span",
      { "data-tone": queue.lag >= 60 && "retrying" },
      queue.lag_exact ? "" : "≤ ",
      length(Math.floor(queue.lag)),
    );
  const toggle = ({ name, paused }) => {
    const verb = paused ? "Resume" : "Pause";
    return button(verb, () => switchQueue(name, !paused), `${verb} ${name}`);
  };
  const letters = dead_letters.ready + dead_letters.in_flight;
  return [
    table(queues, (queue) => queue.name, [
      ["Queue", name],
      ["Ready", (queue) => number(queue.ready), "number"],
      ["In flight", (queue) => number(queue.in_flight), "number"],
      ["Delayed", (queue) => number(queue.delayed, queue.delayed_capped), "number"],
      ["Lag", lag, "number"],
      ["", toggle, "actions"],
    ]),
    letters > 0 &&
      h(
        "footer",
        `The dead-letter queue holds ${plural(letters, "message")} still to be reported.`,
      ),
  ];
}
