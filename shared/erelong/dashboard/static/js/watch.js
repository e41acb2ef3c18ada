// A job on its way: its stage, above a log of its events.

import { jobButtons } from "./actions.js";
import { get } from "./api.js";
import { h } from "./dom.js";
import { live } from "./live.js";
import { capital, jobLink } from "./parts.js";
import { absolute, length, now, relative } from "./time.js";

const STAGES = ["dispatching", "queued", "running", "finished"];
// The timeline's events, by the names that `erelong.on` gives them.
const EVENTS = {
  enqueued: "enqueue",
  started: "before",
  succeeded: "after",
  failed: "error",
  dead: "failed",
};
const TONES = { before: "running", after: "succeeded", error: "retrying", failed: "dead" };

export function stages(reached, tone, notes = []) {
  const stage = (name, index) => {
    const current = index === reached;
    const look = {
      "data-tone": current ? tone : index < reached && "running",
      "aria-current": current && "step",
    };
    return h("li", look, h("b", capital(name)), h("small", notes[index]));
  };
  return h("ol.stages", STAGES.map(stage));
}

export function watch(id) {
  const log = new Map(); // kept here, since the record holds only the latest attempt's start
  const pace = (job) => {
    if (job.finished_at) return Infinity;
    const ahead = (Date.parse(job.available_at) - now()) / 1000;
    return Math.min(ahead > 0 ? Math.max(ahead, 0.5) : 0.5 - ahead / 20, 10);
  };
  return live(
    () => get("job", { id }),
    (job) => view(job, log),
    pace,
  );
}

function view(job, log) {
  const reached = job.finished_at ? 3 : job.state === "running" ? 2 : 1;
  // For a plain wait, a countdown says more than the note does.
  const plain = /^(waits until|is due).*(due|attempt|consumer)$/.test(job.note);
  const waiting =
    (plain ? null : job.note) ??
    (job.state === "queued"
      ? job.queue
      : [job.state === "retrying" ? "retry " : "due ", relative(job.available_at)]);
  const notes = [
    null,
    reached === 1 ? waiting : job.queue,
    job.attempts > 0 && `attempt ${job.attempts}`,
    reached === 3 && job.state,
  ];
  for (const line of lines(job))
    log.set(line.key, { ...line, at: line.at ?? log.get(line.key)?.at });
  const row = ({ key, at, event, text }) =>
    h(
      "li",
      { "data-key": key },
      h("span", at && absolute(at, { timeStyle: "medium" })),
      h("b", { "data-tone": TONES[event] }, event),
      h("span", text),
    );
  return [
    stages(reached, job.state, notes),
    h("ol.log", { "aria-label": "Events", "aria-live": "polite" }, [...log.values()].map(row)),
    h("footer", h("code", jobLink(job.id)), jobButtons(job, ["run-now", "cancel", "redrive"])),
  ];
}

function* lines(job) {
  const errors = job.errors.values();
  let life = 0;
  const before = (attempt, at) => ({
    key: `${life} ${attempt}`,
    at,
    event: "before",
    text: `attempt ${attempt}`,
  });
  for (const { at, event } of job.timeline) {
    const line = { key: `${life} ${event}`, at, event: EVENTS[event] ?? event };
    if (event === "started") yield before(job.attempts, at);
    else if (event === "failed") {
      const { attempt, type, message } = errors.next().value;
      if (attempt) yield before(attempt);
      yield { ...line, key: `${line.key} ${attempt}`, text: `${type}: ${message}` };
    } else if (event !== "due") yield { ...line, text: summary(job, event, at) };
    if (event === "redriven") life += 1;
  }
}

function summary(job, event, at) {
  if (event === "enqueued") return `${job.job} on ${job.queue}`;
  if (event === "dead") return "The job is dead";
  if (event !== "succeeded") return "";
  const took = length((Date.parse(at) - Date.parse(job.started_at)) / 1000);
  return job.result ? `Returned ${job.result} in ${took}` : `Done in ${took}`;
}
