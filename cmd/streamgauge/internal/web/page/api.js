// get reads JSON from the gateway.
export async function get(path) {
  // Relative, for a proxy's prefix, but without a user:password@, which fetch refuses.
  const url = new URL(path, location.origin + location.pathname);
  const response = await fetch(url, { signal: AbortSignal.timeout(10_000) });
  if (!response.ok) throw new Error((await response.text()).slice(0, 200));
  return response.json();
}

// poll runs step now, and again each time ms after it ends. A hidden tab costs the gateway nothing.
export async function poll(ms, step) {
  for (;;) {
    await step().catch(reportError);
    await new Promise((resolve) => setTimeout(resolve, ms));
    if (document.hidden) await new Promise((resolve) => document.addEventListener("visibilitychange", resolve, { once: true }));
  }
}
