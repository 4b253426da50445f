// Calls to the server.

/** This load of the page. A duplicated tab gets another, and so another row. */
export const tab = crypto.getRandomValues(new Uint32Array(4)).join("-");

const GONE = "`ital label` does not answer. If it has ended, start it again and open the address that it prints.";
const PATIENCE = 15000; // milliseconds

export class Refusal extends Error {
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

/** The response to a call, or a `Refusal`. Its status is 0 if no response came, so that the outcome is unknown. */
export async function post(name, fields = {}, { slow = false } = {}) {
  const request = {
    method: "POST",
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify({ tab, ...fields }),
    signal: slow ? undefined : AbortSignal.timeout(PATIENCE),
  };
  const response = await fetch(`api/${name}`, request).catch(() => Promise.reject(new Refusal(GONE, 0)));
  if (response.ok) return response;
  const body = await response.text();
  const isJson = response.headers.get("Content-Type") === "application/json";
  throw new Refusal(isJson ? JSON.parse(body).error : body, response.status);
}

export const call = async (name, fields) => (await post(name, fields)).json();

addEventListener("pagehide", () => navigator.sendBeacon("api/leave", JSON.stringify({ tab })));
