import { get } from "../api.js";
import { h } from "../dom.js";
import { link } from "../links.js";
import { live } from "../live.js";
import { card, empty, heading, pager, table } from "../parts.js";
import { absolute, untilFirst, upcoming } from "../time.js";

export function schedules({ prefix, cursor }) {
  const find = (event) => {
    event.preventDefault();
    location.hash = link("schedules", { prefix: input.value.trim() });
  };
  const label = "Key begins with";
  const input = h("input", { id: "key", value: prefix, placeholder: label, "aria-label": label });
  const stored = (found) => [
    found.schedules.length
      ? list(found.schedules)
      : empty(found.cursor ? "None so far. There are more to look through." : "There are none."),
    pager("schedules", { prefix }, cursor, found.cursor),
  ];
  return [
    heading("Schedules", h("form", { onsubmit: find }, input)),
    card(
      "Made at run time",
      live(
        () => get("schedules", { prefix, cursor }),
        stored,
        (found) => pace(found.schedules, 30),
      ),
    ),
    card(
      "In job classes",
      live(
        ofClasses,
        (found) => (found.length ? list(found) : empty("No class has a cron option.")),
        (found) => pace(found, 300),
      ),
    ),
  ];
}

const pace = (found, longest) =>
  untilFirst(found.map((one) => one.next_at).filter(Boolean), longest);

const ofClasses = async () =>
  (await get("classes"))
    .filter(({ cron }) => cron)
    .map(({ name, queue, cron }) => ({ ...cron, job: name, queue, cron: cron.expression }));

function list(found) {
  const name = ({ key, job, arguments: given }) => [
    key && h("span.name", key),
    h(key ? "a" : "a.name", { href: link("jobs", { state: "any", job }) }, job),
    given && h("small.clipped", h("code", given)),
  ];
  const next = ({ key, next_at, until }) => [
    next_at ? upcoming(next_at) : key ? "No more" : "Turned off",
    until && h("small", "Until ", absolute(until)),
  ];
  return table(found, ({ key, job }) => key ?? job, [
    ["Schedule", name, "wide"],
    ["When", ({ cron, tz }) => [h("code", cron), h("small", tz)]],
    ["Queue", ({ queue }) => queue],
    ["Next run", next, "number"],
  ]);
}
