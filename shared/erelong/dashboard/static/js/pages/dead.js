import { actOnAll } from "../actions.js";
import { get } from "../api.js";
import { h } from "../dom.js";
import { heldKeys } from "../held.js";
import { link } from "../links.js";
import { live } from "../live.js";
import { button, empty, heading, jobLink, number, table } from "../parts.js";
import { relative } from "../time.js";

export function dead() {
  return [
    heading("Dead jobs", h("small", "By cause. They stay until you redrive or delete them.")),
    live(() => get("held"), heldKeys, 15, { quiet: true }),
    h(
      "section.card",
      live(() => get("causes"), view, 15),
    ),
  ];
}

function view({ causes, examined, capped }) {
  if (!causes.length) return empty("No job is dead.");
  const filter = ({ job, error }) => ({ state: "dead", job, error });
  const name = (cause) => [
    h("a.name", { href: link("jobs", filter(cause)) }, cause.job),
    h("code", { "data-tone": "dead" }, cause.error),
    cause.message &&
      h(
        "small.clipped",
        cause.count > 1 && h("b", `Latest of ${number(cause.count, capped)}: `),
        cause.message,
      ),
  ];
  const act = (action, verb, cause) =>
    button(verb, () => actOnAll(action, filter(cause)), `${verb} ${cause.job} ${cause.error}`);
  return [
    table(causes, (cause) => JSON.stringify(filter(cause)), [
      ["Cause", name, "wide"],
      ["Jobs", (cause) => h("b", number(cause.count, capped)), "number"],
      ["Queue", (cause) => cause.queues.join(", ")],
      ["First", (cause) => relative(cause.first_at), "number"],
      ["Latest", (cause) => jobLink(cause.latest_id, relative(cause.last_at)), "number"],
      [
        "",
        (cause) => [act("redrive", "Redrive", cause), act("delete", "Delete", cause)],
        "actions",
      ],
    ]),
    capped && h("footer", `Only the latest ${number(examined)} deaths are counted.`),
  ];
}
