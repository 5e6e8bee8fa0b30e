const REFRESH_MS = 5000;
const LONGEST_PAUSE_MS = 30000;
const TIMEOUT_MS = 15000;
const STALLED_MS = 60000;
let freshAt = new Date();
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

function showTrouble(trouble) {
  const banner = document.getElementById("offline");
  const since = freshAt.toISOString().slice(0, 19).replace("T", " ");
  const text = trouble ? `The monitor ${trouble}. Nothing new since ${since} UTC.` : "";
  if (banner.textContent !== text) banner.textContent = text;
  banner.hidden = !trouble;
  document.body.classList.toggle("stale", Boolean(trouble));
  if (trouble) document.title = "Stale · f1mon";
}

function show(page) {
  if (page.body.dataset.build !== document.body.dataset.build) return location.reload();
  const [old, fresh] = [document, page].map((root) => root.getElementById("page"));
  if (!fresh.dataset.now || fresh.dataset.now !== old.dataset.now) freshAt = new Date();
  document.title = page.title;
  arrangeTables(page);
  fillAddresses(page);
  arrangeThresholds(page);
  const inView = incidentsInView();
  morph(old, fresh);
  followIncidents(inView);
  showLinkedIncident();
  showTrouble(new Date() - freshAt > STALLED_MS ? "answers, but has stopped counting" : null);
}

async function refresh() {
  timer = null;
  let pause = REFRESH_MS;
  try {
    if (document.hidden) return;
    const started = performance.now();
    const page = await fetchPage().catch(() => null);
    if (!page) return showTrouble("is not answering");
    // A page that is slow to render is asked for less often, to leave the time to ingestion.
    pause = Math.min(Math.max(pause, 10 * (performance.now() - started)), LONGEST_PAUSE_MS);
    show(page);
  } finally {
    timer = setTimeout(refresh, pause);
  }
}

if (live) {
  timer = setTimeout(refresh, REFRESH_MS);
  document.addEventListener("visibilitychange", () => {
    if (document.hidden || timer === null) return;
    clearTimeout(timer);
    refresh();
  });
}
