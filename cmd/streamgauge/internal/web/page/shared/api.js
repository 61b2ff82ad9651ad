// Asking the server, and the page's own address.

// Refusal is an answer that is not the one asked for. Its message is fit to show.
export class Refusal extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

// query leaves out what is empty.
export const query = (values) => `?${new URLSearchParams(Object.entries(values).filter(([, value]) => value !== "" && value != null))}`;

export async function get(path, values = {}) {
  // Relative, for a proxy's prefix, but without a user:password@, which fetch refuses.
  const url = new URL(path + query(values), location.origin + location.pathname);
  const response = await fetch(url, { signal: AbortSignal.timeout(15_000) });
  const type = response.headers.get("Content-Type") ?? "";
  if (response.ok && type.startsWith("application/json")) return response.json();
  // Only our own words are shown. A proxy's are mostly HTML.
  const ours = type.startsWith("text/plain") && response.headers.has("Content-Security-Policy");
  throw new Refusal(response.status, ours ? (await response.text()).trim().slice(0, 300) : `something in between answered ${response.status}, as a proxy may`);
}

// poll runs step now, and again ms after each run. What is in root counts as old from when the tab is hidden until a
// step has run in the open again. A hidden tab costs the server nothing. poll returns a function that runs step at once.
export function poll(root, ms, step) {
  let timer, turn = 0;
  const run = async () => {
    const mine = ++turn;
    clearTimeout(timer);
    await step(() => mine === turn).catch(reportError);
    if (mine !== turn) return;
    root.classList.toggle("old", document.hidden);
    if (!document.hidden) timer = setTimeout(run, ms);
  };
  document.addEventListener("visibilitychange", () => {
    root.classList.add("old");
    if (document.hidden) clearTimeout(timer);
    else run();
  });
  run();
  return run;
}

// state is what the address says. remember changes it without a new entry in the history.
export const state = Object.fromEntries(new URLSearchParams(location.search));

export function remember(changes) {
  history.replaceState(null, "", query(Object.assign(state, changes)));
}

// bindSearch keeps an input in the address, and calls changed once the typing pauses.
export function bindSearch(input, changed) {
  let typing;
  input.value = state.q ?? "";
  input.oninput = () => {
    clearTimeout(typing);
    typing = setTimeout(() => {
      remember({ q: input.value, offset: "" });
      changed();
    }, 150);
  };
}
