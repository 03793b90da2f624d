// Calls to /api/memory. The cookie counts only beside a random value that this origin keeps.

import { phrase, t } from "./language.js";

const BINDING = "memory-gateway.binding";
let owner = "";

/** From now on, the gateway refuses this tab's calls if the cookie is another owner's. "" is nobody. */
export function actAs(name) {
  owner = name;
}

export class ApiError extends Error {
  constructor(status, english) {
    super(phrase(english));
    Object.assign(this, { status, english });
  }
}

export function get(route, query = {}) {
  const given = Object.entries(query).filter(([, value]) => value != null && value !== "");
  return call(given.length ? `${route}?${new URLSearchParams(given)}` : route, { method: "GET" });
}

export function post(route, body = {}) {
  return call(route, { method: "POST", body: JSON.stringify(body) });
}

export function signIn(credentials) {
  if (!mayBeSignedIn()) {
    const bytes = crypto.getRandomValues(new Uint8Array(24));
    localStorage.setItem(BINDING, Array.from(bytes, (byte) => byte.toString(16).padStart(2, "0")).join(""));
  }
  return post("sign-in", credentials);
}

export async function signOut() {
  await post("sign-out").catch(() => {}); // without the binding, the cookie is worth nothing
  localStorage.removeItem(BINDING);
}

export function mayBeSignedIn() {
  return localStorage.getItem(BINDING) !== null;
}

async function call(route, options) {
  // What was begun before a sign-out must not go on under whoever's cookie it is now.
  if (!owner && !["sign-in", "me"].includes(route)) throw new ApiError(401, "Your sign-in has ended.");
  const headers = {
    "Content-Type": "application/json",
    "X-Memory-Panel": localStorage.getItem(BINDING) ?? "",
    "X-Memory-Panel-Owner": encodeURIComponent(owner),
  };
  const response = await fetch(`/api/memory/${route}`, { ...options, headers }).catch(() => {
    throw new ApiError(0, t("The gateway does not answer. Is it still running?"));
  });
  const answer = await response.json().catch(() => null);
  if (response.ok && answer) return answer;
  if (response.status === 401 && route !== "sign-in") dispatchEvent(new Event("signed-out"));
  throw new ApiError(
    response.status,
    answer?.error ?? t("The gateway answered {status}.", { status: response.status }),
  );
}
