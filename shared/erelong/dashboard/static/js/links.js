// Addresses of pages and requests.

export const link = (page, query) => `#/${page}?${search(query)}`.replace(/\?$/, "");

export const filled = (values) => Object.fromEntries(Object.entries(values).filter(([, v]) => v));

export const search = (query = {}) => new URLSearchParams(filled(query));

// Unlike setting `location.hash`, it has shown the page by the time that it returns.
export function go(address) {
  if (address !== location.hash) history.pushState(null, "", address);
  dispatchEvent(new Event("hashchange"));
}
