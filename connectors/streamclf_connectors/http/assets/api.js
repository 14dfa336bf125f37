// Requests to the service. The token is kept for this tab alone, and never in a cookie.
"use strict";

class Refused extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

// The service leases documents to this, so two tabs never show the same one.
const session = crypto.getRandomValues(new Uint32Array(4)).join("-");

// A link may bring the token. A fragment is never sent to a server, and it leaves the history here.
function takeTokenFromLink() {
  const [, token] = location.hash.match(/^#token=(.+)/) ?? [];
  if (!token) return false;
  sessionStorage.setItem("token", decodeURIComponent(token));
  history.replaceState(null, "", location.pathname);
  return true;
}

async function post(action, body, options = {}) {
  const token = sessionStorage.getItem("token");
  const response = await fetch(`review/${action}`, {
    method: "POST",
    headers: { "Content-Type": "application/json", ...(token && { Authorization: `Bearer ${token}` }) },
    body: JSON.stringify({ session, ...body }),
    signal: AbortSignal.timeout(60_000),
    ...options,
  });
  if (response.ok) return response.json();
  const { error } = await response.json().catch(() => ({}));
  throw new Refused(response.status, error ?? `The service answered ${response.status}.`);
}

// Every request of the page can be repeated safely, so it is, until the service answers.
async function ask(action, body, onTrouble) {
  for (;;) {
    try {
      const answer = await post(action, body);
      onTrouble("");
      return answer;
    } catch (error) {
      if (error.status < 500 && ![408, 429].includes(error.status)) throw error;
      onTrouble("The service is not answering. This page keeps trying, so leave it open.");
      await new Promise((resolve) => setTimeout(resolve, 1000));
    }
  }
}
