// A durable job's steps, what it waits for, and the form that sends it a signal.

import { modal, say } from "./dialogs.js";
import { h } from "./dom.js";
import { labelled } from "./fields.js";
import { refresh } from "./live.js";
import { button, card, jobLink } from "./parts.js";
import { form, sender } from "./sending.js";
import { absolute, relative } from "./time.js";

const TONES = { done: "succeeded", sleeping: "running", "timed out": "retrying", failed: "dead" };
const WAITS = {
  sleep: "Sleeps",
  signal: "Waits for this signal",
  children: "Waits for its children",
};

export function steps({ steps, steps_note, waiting, signals }) {
  // A sleep is saved as a step when it begins.
  const past = steps.filter((one) => !(waiting && one.state === "sleeping"));
  const entries = [...past.map(step), waiting && wait(waiting)].filter(Boolean);
  return [
    entries.length > 0 &&
      card("Steps", h("ol.timeline", entries), steps_note && h("footer", steps_note)),
    signals.length > 0 && card("Signals not yet taken", h("ol.timeline", signals.map(signal))),
  ];
}

const entry = (tone, name, text, ...below) =>
  h("li", { "data-tone": tone }, h("b", name), h("span", text), below);

const step = ({ name, kind, state, at, value, value_note }) =>
  entry(
    TONES[state],
    name,
    `${kind} · ${state}`,
    value && h("code.value", value),
    h("small", at && absolute(at), value_note && ` ${value_note}`),
  );

const wait = ({ kind, name, since, until, children }) =>
  entry(
    "running",
    name,
    WAITS[kind],
    children.map((id) => h("code.value", jobLink(id))),
    h("small", "Since ", absolute(since), until && [", until ", absolute(until)]),
  );

const signal = ({ name, at, problem, value }) =>
  entry(
    problem ? "dead" : "scheduled",
    name,
    problem,
    value && h("code.value", value),
    h("small", "Sent ", relative(at)),
  );

export function signalButton(job) {
  const durable = job.waiting || job.steps.length > 0 || job.signals.length > 0;
  // A job that has died of a wrong value still needs the right one, for its redrive.
  const needed = job.state === "dead" && job.signals.some(({ problem }) => problem);
  return durable && (!job.finished_at || needed) && button("Signal", () => ask(job));
}

function ask({ id, job, waiting, signals }) {
  const awaited =
    waiting?.kind === "signal" ? waiting.name : signals.find(({ problem }) => problem)?.name;
  const name = h("input", { name: "name", value: awaited, required: true, autocomplete: "off" });
  const value = h("textarea", { name: "value", placeholder: "None", spellcheck: "false" });
  const post = sender("signal");
  async function send() {
    await post({ id, name: name.value.trim(), value: value.value });
    dialog.close();
    say(`Sent the signal ${name.value.trim()}.`);
    refresh();
  }
  const unsure = "It may have been sent. Press Send again: it will not arrive twice.";
  const fields = [labelled("Name", name), labelled("Value", value, 'JSON, as in {"by": "ann"}')];
  const dialog = modal(
    `Signal ${job}`,
    form(send, { verb: "Send", unsure }, fields),
    button("Go back", () => dialog.close()),
  );
}
