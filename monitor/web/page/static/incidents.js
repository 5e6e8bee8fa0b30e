let hasLanded = false;
// The id of the incident that the banner says is over.
let announced = null;

const detailsOf = (incident) => incident.querySelector(":scope > details");

function reveal(incident) {
  detailsOf(incident).open = true;
  incident.closest("details")?.setAttribute("open", "");
  incident.scrollIntoView();
}

// It is tried at each refresh until it works, since the monitor may still be catching up.
function showLinkedIncident() {
  if (!location.hash.includes("incident-") || hasLanded) return;
  const key = location.hash.match(/^#incident-([0-9a-z]+)$/)?.[1];
  const incident = document.getElementById(location.hash.slice(1))?.closest(".incident");
  hasLanded = Boolean(incident);
  if (incident) {
    reveal(incident);
  } else if (live && key && new URLSearchParams(location.search).get("incident") !== key) {
    // The page lists only so many, and the server never sees the fragment.
    location.replace(`?incident=${key}${location.hash}`);
  }
}

// The open incidents that are on the screen, by id, and whether each is being read.
function incidentsInView() {
  const found = new Map();
  for (const incident of document.querySelectorAll(".incident:not([data-ending])")) {
    const { top, bottom } = incident.getBoundingClientRect();
    if (!incident.closest(".more:not([open])") && bottom > 0 && top < innerHeight) {
      found.set(incident.id, detailsOf(incident).open);
    }
  }
  return found;
}

// A refresh moves an incident that resolves, or whose rank changes. Its reader goes with it.
function followIncidents(before) {
  const news = document.getElementById("news");
  // An incident that opens again takes the id back.
  if (!document.getElementById(announced)?.dataset.ending) news.hidden = true;
  for (const [id, wasRead] of before) {
    const incident = document.getElementById(id);
    if (!incident) continue;
    if (wasRead && !detailsOf(incident).open) reveal(incident);
    if (incident.dataset.ending) {
      announced = id;
      const name = incident.querySelector("h3").textContent.trim();
      news.firstChild.textContent = `The incident of ${name} is over. ${incident.dataset.ending}.`;
      news.lastChild.onclick = () => (reveal(document.getElementById(id)), (news.hidden = true));
      news.hidden = false;
    }
  }
}

// Only the browser knows the address that the monitor is reached at.
function fillAddresses(page) {
  for (const element of page.querySelectorAll("[data-url]")) {
    const url = new URL(element.dataset.url, location.href).href.replaceAll("'", "%27");
    element.textContent = /^[\w:/.%-]+$/.test(url) ? url : `'${url}'`;
  }
}

document.addEventListener("click", async ({ target }) => {
  if (!target.matches(".copy")) return;
  const command = target.previousElementSibling;
  getSelection().selectAllChildren(command);
  try {
    await navigator.clipboard.writeText(command.textContent);
  } catch {
    // Plain HTTP has no clipboard API.
    if (!document.execCommand("copy")) return;
  }
  target.textContent = "Copied";
  setTimeout(() => (target.textContent = "Copy"), 1500);
});

addEventListener("hashchange", () => {
  hasLanded = false;
  showLinkedIncident();
});
showLinkedIncident();
fillAddresses(document);
