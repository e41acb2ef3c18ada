// Changing things: counting the jobs, asking, and saying what came of it.

import { post, refused } from "./api.js";
import { confirmed, modal, say } from "./dialogs.js";
import { h } from "./dom.js";
import { refresh } from "./live.js";
import { button, number, plural } from "./parts.js";

const WORDS = {
  "run-now": { verb: "Run now", past: (jobs) => `Made ${jobs} due` },
  redrive: { verb: "Redrive", past: (jobs) => `Redrove ${jobs}` },
  cancel: { verb: "Cancel", past: (jobs) => `Cancelled ${jobs}`, warning: "This cannot be undone." },
  delete: {
    verb: "Delete",
    past: (jobs) => `Deleted ${jobs}`,
    warning: "Arguments, errors and results are erased. This cannot be undone.",
  },
};
const paragraphs = (texts) => texts.filter(Boolean).map((text) => h("p", text));

export function jobButtons(job, offered = Object.keys(WORDS)) {
  const act = (action) => () =>
    attempt(async () => {
      const { verb, warning } = WORDS[action];
      const unknown = action === "redrive" && job.note?.includes("outcome unknown");
      const text = unknown ? "Its outcome is unknown: it may already have done its work." : warning;
      const plan = await count({ action, ids: [job.id] });
      if (!plan) return;
      const content = paragraphs([...plan.consequences, text]);
      if (text && !(await confirmed(`${verb} ${job.job}?`, content, `${verb} it`))) return;
      const { done } = await carryOut(action, plan);
      if (action === "delete" && done && location.hash.includes(job.id)) location.hash = "#/jobs";
    });
  const allowed = offered.filter((action) => job.actions.includes(action));
  return allowed.map((action) =>
    h("button", { "data-key": action, onclick: act(action) }, WORDS[action].verb),
  );
}

export const actOnAll = (action, filter) =>
  attempt(async () => {
    const { verb, warning } = WORDS[action];
    const plan = await count({ action, filter });
    if (!plan) return;
    const terms = Object.entries(filter).map(([name, value]) => `${name} “${value}”`);
    const content = paragraphs([
      `${plan.classes}, with ${terms.join(" and ")}.`,
      plan.more && `More jobs match. Only these ${number(plan.count)} are changed.`,
      plan.left > 0 && `${plural(plan.left, "other job")} will be left: ${plan.reason}`,
      ...plan.consequences,
      warning,
    ]);
    const title = `${verb} ${plural(plan.count, "job")}?`;
    if (await confirmed(title, content, `${verb} them`)) await carryOut(action, plan);
  });

export const switchQueue = (queue, paused) =>
  attempt(async () => {
    const text = h("p", "Running jobs finish. The others wait until you resume it.");
    if (paused && !(await confirmed(`Pause ${queue}?`, text, "Pause it"))) return;
    await post("queue", { queue, paused }, null); // Lambda can take minutes to accept it
    say(`${paused ? "Paused" : "Resumed"} ${queue}.`);
  });

export async function attempt(work) {
  await work().catch((error) => say(error.message, "dead"));
  refresh();
}

// The server keeps the jobs that it counts as a plan, and later changes no others.
async function count(selection) {
  const stop = new AbortController();
  const dialog = modal(
    "Counting…",
    h("p", "Nothing has been changed yet."),
    button("Go back", () => dialog.close()),
  );
  dialog.classList.add("brief");
  dialog.addEventListener("close", () => stop.abort());
  try {
    const plan = await post("plan", selection, stop.signal);
    if (!plan.count) say(plan.reason ?? "No job matches now.", "retrying");
    return plan.count > 0 && dialog.open && plan;
  } catch (error) {
    if (dialog.open) throw error;
  } finally {
    dialog.close();
  }
}

async function carryOut(action, plan) {
  const { verb, past } = WORDS[action];
  const status = h("p", "Starting.");
  const dialog = modal(
    `${verb}…`,
    status,
    button("Stop", () => dialog.close()),
  );
  dialog.classList.add("brief");
  let report = { done: 0, reached: 0, consequences: [] };
  const soFar = () => past(`${number(report.done)} of ${plural(plan.count, "job")}`);
  // The server takes each step once, so a request whose answer was lost is safe to repeat.
  const step = () => post("step", { plan: plan.id, reached: report.reached });
  while (report.reached < plan.count && dialog.open) {
    try {
      report = await step().catch(step);
      status.textContent = `${soFar()} so far.`;
    } catch (error) {
      const unsure = plural(Math.min(plan.count - report.reached, plan.step), "more job");
      const text = `${soFar()}, and perhaps ${unsure}. ${error.message}`;
      const again = () => confirmed("There was no answer", h("p", text), "Try again", "Stop");
      if (dialog.open && !refused(error) && (await again())) continue;
      dialog.close();
      throw new Error(text);
    }
  }
  dialog.close();
  const { done, left, reason, consequences } = report;
  const stopped = report.reached < plan.count;
  const sentences = [
    stopped ? `${soFar()}, and stopped.` : `${past(plural(done, "job"))}.`,
    left > 0 && `Left ${plural(left, "job")}: ${reason}`,
  ];
  const text = [...(!done && left === 1 ? [reason] : sentences), ...consequences].filter(Boolean);
  say(text.join(" "), text.length > 1 || !done || stopped ? "retrying" : "");
  return report;
}
