// Calls to the gateway. The login is kept only in this module's memory.

const PATIENCE_MS = 10_000;

let login = { user: "", header: "" };

export class Refusal extends Error {
  /** @param {number} status HTTP's, or 0 if no gateway answered. @param {string} message */
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

/** An empty user logs out. @param {string} user @param {string} password */
export function setLogin(user, password) {
  const bytes = new TextEncoder().encode(`${user}:${password}`);
  login = { user, header: user && `Basic ${btoa(String.fromCharCode(...bytes))}` };
}

export const user = () => login.user;

/**
 * @param {string} route Below `api/v1/`.
 * @param {object} [request] Makes it a POST, which may take as long as it needs.
 * @returns {Promise<any>}
 */
export async function call(route, request) {
  /** @type {Record<string, string>} */
  const headers = request ? { "Content-Type": "application/json" } : {};
  if (login.header) headers.Authorization = login.header;
  let response, answer;
  try {
    response = await fetch(`api/v1/${route}`, {
      method: request ? "POST" : "GET",
      headers,
      body: request && JSON.stringify(request),
      // So the browser neither asks for a password, nor keeps one to send for other pages.
      credentials: "omit",
      signal: route === "status" ? AbortSignal.timeout(PATIENCE_MS) : undefined,
    });
    answer = await response.json();
  } catch {
    throw new Refusal(0, "the gateway does not answer");
  }
  if (!response.ok) throw new Refusal(response.status, answer.error);
  return answer;
}
