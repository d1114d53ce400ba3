// Sends the page's uncaught errors to its preview's log. The gateway adds this to a job's pages.
(() => {
  const log = new URL("report", document.currentScript.src);
  // A framework that hydrates the whole document must find it as it wrote it.
  document.currentScript.remove();

  const sent = new Set();
  const report = (kind, cause, place) => {
    const stack = String(cause?.stack ?? "");
    const what = stack.includes(String(cause)) ? stack : `${String(cause)}\n${stack || place}`;
    const error = `${kind}: ${what}`.replaceAll(location.origin, "").slice(0, 2000);
    if (sent.size >= 20 || sent.has(error)) return;
    sent.add(error);
    navigator.sendBeacon(log, JSON.stringify({ error: error.toWellFormed() }));
  };
  addEventListener("error", ({ error, message, filename, lineno }) =>
    report("Uncaught error", error ?? message, `at ${filename}:${lineno}`),
  );
  addEventListener("unhandledrejection", ({ reason }) => report("Unhandled rejection", reason, ""));
})();
