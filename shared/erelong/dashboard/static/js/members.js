// A batch's members and callbacks.

import { h } from "./dom.js";
import { link } from "./links.js";
import { card, empty, pager } from "./parts.js";
import { rows } from "./rows.js";

export function members({ members, callbacks, next }, { id, only, cursor }) {
  const tab = (name, text) =>
    h(
      "a",
      { id: text, href: link("job", { id, only: name }), "aria-current": name === only && "true" },
      text,
    );
  const list = card(
    "Members",
    members.length ? rows(members) : empty(only ? "No member is dead." : "None"),
    pager("job", { id, only }, cursor, next),
  );
  list.firstChild.append(
    h("nav.tabs", { "aria-label": "Members" }, tab(undefined, "All"), tab("dead", "Dead")),
  );
  return [callbacks.length > 0 && card("Callbacks", rows(callbacks)), list];
}
