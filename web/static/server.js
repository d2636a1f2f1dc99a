// Asks the dashboard, with the key that `access.py` describes. Only this host and port can read the storage.

const given = document.body.dataset;
if (given.key) Object.assign(localStorage, { evowalkKey: given.key, evowalkSecret: given.secret });

async function sha256(text) {
  const digest = await crypto.subtle.digest("SHA-256", new TextEncoder().encode(text));
  return [...new Uint8Array(digest)].map((byte) => byte.toString(16).padStart(2, "0")).join("");
}

// Returns the dashboard's response, or throws an error that says why there is none.
export async function request(address, options = {}, mayRenew = true) {
  const { evowalkKey, evowalkSecret } = localStorage;
  const headers = { ...options.headers, "Evowalk-Key": evowalkKey };
  const response = await fetch(address, { ...options, headers }).catch(() => {
    throw new Error("Disconnected: the dashboard is not answering.");
  });
  if (response.headers.get("Evowalk-Secret") === evowalkSecret) return response;
  const nonce = response.headers.get("Evowalk-Nonce");
  if (!nonce) throw new Error(`Disconnected: status ${response.status} came in place of the dashboard's answer.`);
  if (!(mayRenew && evowalkSecret && isSecureContext)) {
    throw new Error("A token is needed. Open the address that `evowalk ui` printed.");
  }
  localStorage.evowalkKey = await sha256(evowalkSecret + nonce);
  return request(address, options, false);
}

export async function pageOf(response) {
  return new DOMParser().parseFromString(await response.text(), "text/html");
}

// Returns a response that has succeeded, or throws an error with the dashboard's reason.
export async function succeeded(address, options) {
  const response = await request(address, options);
  if (response.ok) return response;
  throw new Error((await pageOf(response)).querySelector(".reason").textContent.trim());
}
