// Requests to the service. The token is kept for this tab alone, and never in a cookie.
"use strict";

class Refused extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

const PATIENCE_MILLISECONDS = 3000;
// Whatever prefix a proxy has put before the page's path.
const base = location.pathname.replace(/\/(review)?$/, "");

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
  const response = await fetch(`${base}/review/${action}`, {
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

const troubled = new Set();

function setTrouble(request, isTroubled) {
  troubled[isTroubled ? "add" : "delete"](request);
  byId("trouble").hidden = !troubled.size;
}

// Every request of the page can be repeated safely, so it is, until the service answers.
async function call(action, body) {
  const request = Symbol();
  const slow = setTimeout(setTrouble, PATIENCE_MILLISECONDS, request, true);
  try {
    for (;;) {
      try {
        return await post(action, body);
      } catch (error) {
        if (error.status < 500 && ![408, 429].includes(error.status)) throw error;
        setTrouble(request, true);
        await pause(1000);
      }
    }
  } finally {
    clearTimeout(slow);
    setTrouble(request, false);
  }
}

// The service reads its documents a part at a time. This yields the answer for each part.
async function* parts(action, body) {
  for (let before = null; before !== 0; ) {
    const answer = await call(action, { ...body, before });
    before = answer.before;
    yield answer;
  }
}

const pause = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));
