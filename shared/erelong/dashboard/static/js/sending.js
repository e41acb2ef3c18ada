// Submitting a form once, and showing what was wrong with it.

import { post, refused } from "./api.js";
import { h } from "./dom.js";

const DOUBLE_CLICK = 500;

// Returns a function that posts a body, and gives the answer or throws. Until there is an answer,
// the same body goes with the same key, so the server acts on it once.
export function sender(path) {
  let last = {};
  return async (body) => {
    const text = JSON.stringify(body);
    const repeat = text === last.text && (!last.answered || Date.now() - last.at < DOUBLE_CLICK);
    last = { text, key: repeat ? last.key : crypto.randomUUID(), at: Date.now() };
    const answer = await post(path, { ...body, key: last.key });
    last.answered = true;
    return { ...answer, repeat };
  };
}

// `unsure` is what to say when the answer is lost.
export function form(send, { verb, unsure }, ...content) {
  const submit = h("button.primary", verb);
  const element = h("form.fields", { onsubmit, onkeydown, oninput }, content, submit);

  async function onsubmit(event) {
    event.preventDefault();
    if (submit.ariaDisabled) return; // `disabled` would take the focus away
    submit.ariaDisabled = "true";
    unmark();
    await send().catch(mark);
    submit.ariaDisabled = null;
  }

  function onkeydown({ key, ctrlKey, metaKey }) {
    if (key === "Enter" && (ctrlKey || metaKey)) element.requestSubmit();
  }

  function oninput({ target }) {
    if (target.ariaInvalid) unmark();
  }

  function mark(error) {
    const text = refused(error) ? error.message : `${error.message} ${unsure}`;
    const problem = h("p.problem", { role: "alert", id: "problem" }, text);
    const control = element.elements.namedItem(error.control);
    if (!control) return submit.before(problem);
    control.ariaInvalid = "true";
    control.setAttribute("aria-describedby", problem.id);
    control.closest(".fields > *:not(.fields)").after(problem);
    control.focus();
  }

  function unmark() {
    element.querySelector(".problem")?.remove();
    for (const control of element.elements) control.ariaInvalid = null;
  }

  return element;
}
