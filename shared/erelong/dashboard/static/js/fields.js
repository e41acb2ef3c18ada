// A form's controls, from a job's JSON Schema. Each gives its value as JSON text.

import { h } from "./dom.js";

export const labelled = (name, control, hint) =>
  h("label.field", h("span", name, hint && h("small", hint)), control);

// What a blank field can stand for, other than its default.
const NONE = { json: "null", words: "None" };
const EMPTY = { json: '""', words: "Empty text" };

export function field(name, whole, required) {
  const choices = (whole.anyOf ?? [whole]).filter((choice) => choice.type !== "null");
  const nullable = choices.length < whole.anyOf?.length;
  const schema = choices.length === 1 ? choices[0] : {};
  const { control, json, hint, isText } = editor(schema, whole["x-sensitive"]);
  control.name = `fields.${name}`;
  const usual = required ? nullable && NONE : { words: describe(whole.default) };
  const others = [isText && EMPTY, nullable && NONE].filter(
    (blank) => blank && blank.words !== usual.words,
  );
  if (control.options) control.prepend(new Option("", "", true, true));
  const element = h("div.argument", labelled(name, control, usual ? `${hint}, optional` : hint));
  const current = () => element.querySelector("[name]"); // a paste can replace the control
  const toggles = others.map((one) =>
    h("button", { type: "button", onclick: () => press(one) }, one.words),
  );
  let blank;

  function setBlank(chosen) {
    const control = current();
    blank = chosen;
    control.required = !blank;
    if (control.options) control.options[0].text = blank ? `(${blank.words})` : "";
    else control.placeholder = blank ? blank.words : "";
    toggles.forEach((toggle, index) => (toggle.ariaPressed = others[index] === blank));
  }

  function press(one) {
    current().value = "";
    setBlank(one === blank ? usual : one);
  }

  element.append(h("div.blanks", toggles));
  element.oninput = () => setBlank(usual);
  setBlank(usual);
  return { name, element, value: () => (current().value ? json(current().value) : blank.json) };
}

function describe(fallback) {
  if (fallback === undefined) return "default";
  const json = JSON.stringify(fallback);
  const named = [NONE, EMPTY].find((blank) => blank.json === json);
  return named?.words ?? json.replace(/^"(.+)"$/, "$1");
}

function editor(schema, sensitive) {
  const type = [schema.type].flat()[0];
  const values = type === "boolean" ? [true, false] : schema.enum;
  const asTyped = (text) => text.trim();
  if (values) {
    const options = values.map((value) => new Option(String(value), JSON.stringify(value)));
    return { control: h("select", options), json: asTyped, hint: type ?? "choice" };
  }
  const input = h("input", { type: sensitive ? "password" : "text", ...PLAIN });
  if (type === "integer" || type === "number") {
    // Anything else goes as text, which the job's class then refuses by the type that it takes.
    const json = (text) => (NUMBER.test(text) ? text.trim() : JSON.stringify(text));
    return { control: input, json, hint: type === "integer" ? "whole number" : type };
  }
  if (type === "string" && schema.format) {
    const json = (text) => JSON.stringify(text.trim());
    return { control: input, json, hint: schema.description ?? schema.format };
  }
  if (type === "string") {
    input.onpaste = keepLines;
    const control = sensitive ? input : lines();
    return { control, json: JSON.stringify, hint: schema.description ?? "text", isText: true };
  }
  const hint = [
    "JSON",
    type,
    schema.properties && `with ${Object.keys(schema.properties).join(", ")}`,
  ];
  return { control: lines(sensitive), json: asTyped, hint: hint.filter(Boolean).join(" ") };
}

const NUMBER = /^\s*([+-]?(\d+\.?\d*|\.\d+)|-?\d+(\.\d+)?[eE][+-]?\d+|None|null)\s*$/;
const PLAIN = { autocomplete: "off", spellcheck: "false" };

function lines(masked) {
  const fit = ({ target }) => (target.rows = Math.min(target.value.split("\n").length, 12));
  return h(masked ? "textarea.masked" : "textarea", { rows: 1, oninput: fit, ...PLAIN });
}

// A password box would drop the line breaks of a private key.
function keepLines(event) {
  const { target, clipboardData } = event;
  const pasted = clipboardData.getData("text");
  if (!pasted.trim().includes("\n")) return;
  event.preventDefault();
  target.setRangeText("", target.selectionStart, target.selectionEnd, "start");
  const control = Object.assign(lines(true), { name: target.name, value: target.value });
  control.setRangeText(pasted, target.selectionStart, target.selectionStart, "end");
  target.replaceWith(control);
  control.focus();
  control.dispatchEvent(new Event("input", { bubbles: true }));
}
