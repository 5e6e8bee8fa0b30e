const REFRESH_MS = 5000;
const TIMEOUT_MS = 15000;
let answeredAt = new Date();
let timer = null;

const keyOf = (node) => node.id || node.dataset?.key;

// Changes only what differs, which keeps scroll, focus, selected text and open details.
function morph(old, fresh) {
  if (old.nodeType !== Node.ELEMENT_NODE) {
    if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
    return;
  }
  for (const name of old.getAttributeNames()) {
    if (name !== "open" && !fresh.hasAttribute(name)) old.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
  const kindOf = (node) => `${node.nodeName} ${keyOf(node) ?? ""}`;
  const spare = new Map();
  for (const node of old.childNodes) {
    if (!spare.has(kindOf(node))) spare.set(kindOf(node), []);
    spare.get(kindOf(node)).push(node);
  }
  const pairs = [...fresh.childNodes].map((node) => [spare.get(kindOf(node))?.shift(), node]);
  for (const node of [...spare.values()].flat()) node.remove();
  // Moving an element resets its scroll, so the text between elements gives way instead.
  let next = old.firstChild;
  for (const [kept, node] of pairs) {
    if (kept?.nodeType === Node.ELEMENT_NODE) {
      while (next !== kept && next.nodeType === Node.TEXT_NODE) next = next.nextSibling;
    }
    if (kept === next) next = next.nextSibling;
    else old.insertBefore(kept ?? node, next);
    if (kept) morph(kept, node);
  }
}

async function fetchPage() {
  const response = await fetch(location.href, { signal: AbortSignal.timeout(TIMEOUT_MS) });
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  // A proxy may answer for the monitor, with an error or a login form.
  if (!response.ok || !page.body.dataset.build) throw new Error("not the monitor's page");
  return page;
}

function showAnswering(answering) {
  const banner = document.getElementById("offline");
  const since = answeredAt.toISOString().slice(11, 19);
  const text = `The monitor is not answering. These figures are from ${since} UTC. Retrying.`;
  if (banner.hidden) banner.textContent = text;
  banner.hidden = answering;
  document.body.classList.toggle("stale", !answering);
  if (!answering) document.title = "Not answering · f1mon";
}

async function refresh() {
  timer = null;
  const started = performance.now();
  const page = document.hidden ? undefined : await fetchPage().catch(() => null);
  // A page that is slow to render is asked for less often, to leave the time to ingestion.
  const pause = page ? Math.max(REFRESH_MS, 10 * (performance.now() - started)) : REFRESH_MS;
  timer = setTimeout(refresh, Math.min(pause, 60000));
  if (page === undefined) return;
  showAnswering(page !== null);
  if (page === null) return;
  if (page.body.dataset.build !== document.body.dataset.build) return location.reload();
  answeredAt = new Date();
  document.title = page.title;
  arrangeTables(page);
  fillAddresses(page);
  morph(document.getElementById("page"), page.getElementById("page"));
}

if (live) {
  timer = setTimeout(refresh, REFRESH_MS);
  document.addEventListener("visibilitychange", () => {
    if (document.hidden || timer === null) return;
    clearTimeout(timer);
    refresh();
  });
}
