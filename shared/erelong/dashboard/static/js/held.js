// Ordered keys that a dead job holds up.

import { attempt, jobButtons } from "./actions.js";
import { post } from "./api.js";
import { confirmed, say } from "./dialogs.js";
import { h } from "./dom.js";
import { button, card, jobLink, number, plural, table, tags } from "./parts.js";
import { relative } from "./time.js";

export function heldKeys({ keys, more }) {
  const name = ({ job }) => [
    h("span.name", jobLink(job.id, job.job)),
    tags(job),
    h("small", h("code", job.id)),
    h("small.clipped.error", { "data-tone": "dead" }, `${job.error.type}: ${job.error.message}`),
  ];
  const actions = (key) => [jobButtons(key.job, ["redrive"]), button("Skip", () => skip(key))];
  return (
    keys.length > 0 &&
    card(
      "Keys that are held up",
      table(keys, ({ job }) => job.id, [
        ["Dead job at the front", name, "wide"],
        ["Waiting", ({ behind, exact }) => h("b", exact ? "" : "≤ ", number(behind)), "number"],
        ["Since", ({ job }) => relative(job.finished_at), "number"],
        ["", actions, "actions"],
      ]),
      more && h("footer", `Only ${number(keys.length)} keys are shown.`),
    )
  );
}

const skip = ({ job, behind, exact }) =>
  attempt(async () => {
    const others = `${exact ? "" : "up to "}${plural(behind, "job")} so far`;
    const content = [
      h("p", `The later jobs of its key (${others}) run without it.`),
      h("p", "It stays dead. If you redrive it afterwards, it runs after them."),
    ];
    if (!(await confirmed(`Skip ${job.job}?`, content, "Skip it"))) return;
    await post("skip", { id: job.id });
    say("Skipped it. Its key goes on.");
  });
