import { get, refused } from "../api.js";
import { h } from "../dom.js";
import { field, labelled } from "../fields.js";
import { link } from "../links.js";
import { card, empty, heading } from "../parts.js";
import { form, sender } from "../sending.js";
import { stages, watch } from "../watch.js";

const UNSURE =
  "The job may have been enqueued. Press Enqueue again to find out: it will not run twice.";

export function enqueue({ job, id }) {
  const left = h("div", empty("Loading…"));
  const right = h("div", id ? watch(id) : [stages(-1), empty("Enqueue a job to watch it run.")]);
  Promise.all([get("classes"), get("stack")]).then(
    ([classes, { queues }]) =>
      left.replaceChildren(
        classes.length
          ? jobForm(classes, queues, job, right)
          : empty("The stack has no job classes."),
      ),
    (error) => left.replaceChildren(h("p.problem", { role: "alert" }, error.message)),
  );
  return [
    heading("Enqueue a job"),
    h("div.columns.even", card("Job", left), card("Progress", right)),
  ];
}

function jobForm(classes, queues, first, panel) {
  const choice = h(
    "select",
    { onchange: choose },
    classes.map(({ name }) => new Option(name, name, false, name === first)),
  );
  const queue = h(
    "select",
    queues.map((name) => new Option(name)),
  );
  const delay = h("input", { name: "delay", placeholder: "now", autocomplete: "off" });
  const tags = h("input", { name: "tags", autocomplete: "off" });
  const own = h("div.fields");
  const post = sender("enqueue");
  let fields;

  function choose() {
    const { schema, description, queue: usual } = classes[choice.selectedIndex];
    fields = Object.entries(schema.properties).map(([name, one]) =>
      field(name, one, schema.required.includes(name)),
    );
    own.replaceChildren(
      h("small", description.split("\n\n")[0]),
      ...fields.map(({ element }) => element),
    );
    queue.value = usual;
  }

  async function send() {
    panel.replaceChildren(stages(0, "running"));
    const job = choice.value;
    const values = Object.fromEntries(fields.map(({ name, value }) => [name, value()]));
    const options = { delay: delay.value, queue: queue.value, tags: tags.value };
    const { id, created, repeat } = await post({ job, fields: values, ...options }).catch(failed);
    if (!panel.isConnected) return;
    history.replaceState(null, "", link("enqueue", { job, id }));
    panel.replaceChildren(watch(id));
    panel.scrollIntoView({ block: "nearest" });
    const why = repeat ? "It had been sent before" : "Its class joins it to an earlier job";
    if (!created) panel.append(h("footer", `${why}, so no second job was made.`));
  }

  function failed(error) {
    const [tone, note] = refused(error) ? ["dead", "refused"] : ["paused", "outcome unknown"];
    panel.replaceChildren(stages(0, tone, [note]));
    throw error;
  }

  choose();
  return form(
    send,
    { verb: "Enqueue", unsure: UNSURE },
    labelled("Class", choice),
    own,
    h(
      "div.options",
      labelled("Delay", delay, "30s, 2h, 7d"),
      labelled("Queue", queue),
      labelled("Tags", tags, "a, b"),
    ),
  );
}
