import { jobButtons } from "../actions.js";
import { get } from "../api.js";
import { h } from "../dom.js";
import { signalButton, steps } from "../durable.js";
import { link } from "../links.js";
import { live } from "../live.js";
import { members } from "../members.js";
import {
  badge,
  capital,
  card,
  empty,
  facts,
  heading,
  jobLink,
  progress,
  tags,
  workDone,
} from "../parts.js";
import { attempts } from "../rows.js";
import { absolute, length, relative } from "../time.js";

const TONES = {
  enqueued: "queued",
  started: "running",
  failed: "retrying",
  redriven: "queued",
  due: "scheduled",
};

export function job({ id, only, cursor }) {
  return [
    live(
      () => get("job", { id, only, cursor }),
      (job) => [view(job), job.members && members(job.members, { id, only, cursor })],
      (job) => (job.finished_at ? 10 : job.members ? 4 : 2),
    ),
  ];
}

function view(job) {
  const { batch, cursors, context } = job.facts;

  return [
    heading(
      job.job,
      badge(job.state),
      job.note && h("small", job.note),
      h("div.actions", signalButton(job), jobButtons(job)),
    ),
    h(
      "div.columns",
      h(
        "div",
        batch &&
          card(
            "Batch",
            progress(batch),
            batch.id !== job.id &&
              h("footer", `This job is a ${batch.role} of`, h("code", jobLink(batch.id))),
          ),
        job.progress && card("Progress", workDone(job.progress)),
        batch?.role !== "gate" && card("Arguments", values(job.arguments, job.arguments_note)),
        job.result && card("Result", h("pre", { tabindex: 0 }, job.result)),
        job.result_note && card("Result", empty(job.result_note)),
        steps(job),
        cursors && card("Cursors", facts(code(cursors))),
        job.errors.length > 0 && card("Failed attempts", job.errors.toReversed().map(failure)),
      ),
      h(
        "div",
        card("Timeline", h("ol.timeline", job.timeline.map(moment))),
        card("Details", details(job)),
        context && card("Context", facts(code(context))),
      ),
    ),
  ];
}

const code = (entries) => Object.entries(entries).map(([name, text]) => [name, h("code", text)]);

function values(entries, note) {
  const rows = code(entries);
  return [rows.length ? facts(rows) : !note && empty("None"), note && h("footer", note)];
}

function failure(error, index) {
  const title = error.attempt ? `Attempt ${error.attempt}` : "Before it ran";
  return h(
    "details",
    { "data-key": `${error.at} ${error.attempt}`, open: index === 0 },
    h(
      "summary",
      h("b", error.type),
      h("span.clipped", error.message),
      h("small", title, " · ", relative(error.at)),
    ),
    error.traceback && h("pre", { tabindex: 0 }, error.traceback),
    error.logs && h("footer", "Logs", logs(error.logs)),
  );
}

const logs = ({ group, source }) => h("code", group ? `${group}\n${source}` : source);

function moment({ at, event, text }) {
  return h(
    "li",
    { "data-tone": TONES[event] ?? event },
    h("b", capital(event)),
    h("span", event === "due" ? relative(at) : text),
    h("small", absolute(at)),
  );
}

function details(job) {
  const { deadline, snoozes, waits_for, next, runs_alone, foreign } = job.facts;
  const others = (by) =>
    job[by] && h("a", { href: link("jobs", { state: job.state, [by]: job[by] }) }, job[by]);
  const took =
    job.state === "succeeded" &&
    job.started_at &&
    Date.parse(job.finished_at) - Date.parse(job.started_at);
  return facts([
    ["Id", h("code", job.id)],
    ["Queue", others("queue")],
    ["Attempts", job.max_attempts > 0 && attempts(job)],
    ["Took", took && length(took / 1000)],
    ["Snoozes", snoozes],
    ["Deadline", deadline && relative(deadline)],
    ["Tags", tags(job)],
    ["Tenant", others("tenant")],
    ["Waits for", waits_for && h("code", jobLink(waits_for))],
    ["Next in chain", next && h("code", jobLink(next))],
    ["Runs alone", runs_alone && "It was in a process that crashed"],
    ["Sent by", foreign && "Another program"],
    ["Logs", job.logs && logs(job.logs)],
  ]);
}
