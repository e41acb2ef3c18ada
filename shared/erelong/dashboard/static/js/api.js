// Requests to the dashboard's server.

import { search } from "./links.js";
import { credentials } from "./secret.js";
import { setClock } from "./time.js";

const PATIENCE = 60_000; // a browser has six connections, which requests that hang would use up

export const get = (path, query) =>
  request(`/api/${path}?${search(query)}`, { signal: AbortSignal.timeout(PATIENCE) });

export const post = (path, body, signal = AbortSignal.timeout(PATIENCE)) =>
  request(`/api/${path}`, {
    method: "POST",
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify(body),
    signal,
  });

// Whether the request was turned down. After any other error, a change may have been made.
export const refused = (error) => error.status < 500;

async function request(url, options) {
  let response, answer;
  try {
    response = await fetch(url, { ...options, headers: { ...options.headers, ...credentials() } });
    answer = await response.json();
  } catch {
    throw new Error("The dashboard's server does not answer. Is it still running?");
  }
  setClock(Number(response.headers.get("Erelong-Now")));
  if (response.ok) return answer;
  if (response.status === 401) dispatchEvent(new CustomEvent("locked", { detail: answer.detail }));
  const { status } = response;
  throw Object.assign(new Error(answer.detail), { status, control: answer.control });
}
