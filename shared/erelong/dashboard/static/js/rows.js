// Jobs as the rows of a table.

import { jobButtons } from "./actions.js";
import { h } from "./dom.js";
import { badge, jobLink, progress, table, tags, workDone } from "./parts.js";
import { relative } from "./time.js";

export function rows(jobs) {
  const name = (job) => [
    h("span.name", jobLink(job.id, job.job)),
    job.role && h("span.tag", job.role),
    tags(job),
    h("small", h("code", job.id)),
    job.batch && progress(job.batch),
    !job.finished_at && job.progress && workDone(job.progress),
    job.error &&
      job.state !== "succeeded" &&
      h("small.clipped.error", { "data-tone": "dead" }, `${job.error.type}: ${job.error.message}`),
  ];
  return table(jobs, (job) => job.id, [
    ["Job", name, "wide"],
    ["State", (job) => [badge(job.state), job.note && h("small.note", job.note)]],
    ["Queue", (job) => job.queue],
    ["Attempts", attempts, "number"],
    ["When", when, "number"],
    ["", (job) => jobButtons(job, ["run-now", "cancel", "redrive"]), "actions"],
  ]);
}

export const attempts = (job) =>
  job.max_attempts ? `${job.attempts} of ${job.max_attempts}` : "–";

function when(job) {
  if (job.note?.startsWith("waits for")) return "–";
  return relative(job.finished_at ?? (job.state === "running" ? job.started_at : job.available_at));
}
