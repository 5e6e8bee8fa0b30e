const live = document.body.classList.contains("live");

function showLinkedIncident() {
  const key = location.hash.match(/^#incident-([0-9a-f]+)$/)?.[1];
  if (!key) return;
  const incident = document.getElementById(`incident-${key}`);
  if (incident) {
    incident.querySelector("details").open = true;
    incident.scrollIntoView();
  } else if (live && new URLSearchParams(location.search).get("incident") !== key) {
    // The page lists only so many, and the server never sees the fragment.
    location.replace(`?incident=${key}${location.hash}`);
  }
}

// Only the browser knows the address that the monitor is reached at.
function fillAddresses(page) {
  for (const element of page.querySelectorAll("[data-url]")) {
    element.textContent = new URL(element.dataset.url, location.href).href;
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

addEventListener("hashchange", showLinkedIncident);
showLinkedIncident();
fillAddresses(document);
