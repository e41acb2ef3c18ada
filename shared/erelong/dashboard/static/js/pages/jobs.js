import { actOnAll } from "../actions.js";
import { get } from "../api.js";
import { h } from "../dom.js";
import { filled, go, link } from "../links.js";
import { live } from "../live.js";
import { button, capital, empty, heading, pager } from "../parts.js";
import { rows } from "../rows.js";

const WAITING = ["scheduled", "queued", "retrying"];
const STATES = [
  "scheduled",
  "queued",
  "running",
  "retrying",
  "succeeded",
  "discarded",
  "cancelled",
  "dead",
  "any",
];
const FILTERS = {
  job: "Job class",
  queue: "Queue",
  error: "Error type",
  tag: "Tag",
  tenant: "Tenant",
  since: "Since, as in 2h",
  until: "Until",
};

export function jobs({ state = "scheduled", cursor, ...rest }) {
  const words = filled(Object.fromEntries(Object.keys(FILTERS).map((name) => [name, rest[name]])));
  const filter = filled({ ...words, state: state === "any" ? "" : state });
  const tab = (name) =>
    h(
      "a",
      {
        id: name,
        href: link("jobs", { state: name, ...words }),
        "aria-current": name === state && "true",
      },
      capital(name),
    );
  const list = (found) => [
    found.jobs.length
      ? rows(found.jobs)
      : empty(
          found.cursor
            ? "None so far. There are more to look through."
            : [nothing(filter), " ", found.hint ?? everyState(filter)],
        ),
    pager("jobs", { state, ...words }, cursor, found.cursor),
  ];
  return [
    heading("Jobs", finder()),
    h("nav.tabs", { "aria-label": "State" }, STATES.map(tab)),
    filters(state, words, allAtOnce(state, words)),
    // Every state at once reads ten times as much of the index as one does.
    h(
      "section.card",
      live(() => get("jobs", { ...filter, cursor }), list, filter.state || filter.tag ? 4 : 20),
    ),
  ];
}

const nothing = ({ state, ...rest }) =>
  Object.keys(rest).length
    ? `No ${state ? `${state} job` : "job"} matches.`
    : state
      ? `No job is ${state}.`
      : "There are no jobs yet.";

// The page opens on one state, which is easy to overlook in a search.
const everyState = ({ state, ...words }) =>
  state &&
  Object.keys(words).length > 0 &&
  h("a", { href: link("jobs", { state: "any", ...words }) }, "Search every state");

const typed = (form) =>
  filled(Object.fromEntries([...new FormData(form)].map(([name, value]) => [name, value.trim()])));

function submitting(address) {
  return (event) => {
    event.preventDefault();
    location.hash = address(typed(event.target));
  };
}

const search = (name, label, value) =>
  h("input", {
    id: `by-${name}`,
    name,
    value,
    placeholder: label,
    "aria-label": label,
    autocomplete: "off",
    spellcheck: "false",
  });

const finder = () =>
  h(
    "form",
    { onsubmit: submitting((query) => link("job", query)) },
    search("id", "Go to a job's id"),
  );

function filters(state, words, aside) {
  return h(
    "form.filters",
    { role: "search", onsubmit: submitting((query) => link("jobs", { state, ...query })) },
    Object.entries(FILTERS).map(([name, label]) => search(name, label, words[name])),
    h("button", { id: "filter" }, "Filter"),
    aside,
  );
}

// Offered only for a narrowed list, so that no one click reaches a whole stack.
function allAtOnce(state, words) {
  const narrows = ({ since, until, ...rest }) => Object.keys(rest).length > 0;
  const action = state === "dead" ? "redrive" : ["any", ...WAITING].includes(state) && "cancel";
  // What has been typed counts, whether or not Filter was pressed.
  function act({ target }) {
    const now = typed(target.form);
    if (link("jobs", now) !== link("jobs", words)) go(link("jobs", { state, ...now }));
    if (narrows(now)) actOnAll(action, state === "any" ? now : { state, ...now });
  }
  return action && narrows(words) && button(`${capital(action)} all`, act);
}
