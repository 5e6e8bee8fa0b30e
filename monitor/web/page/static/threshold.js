// By element id: the threshold that was typed, or slid to.
const thresholds = new Map();

// The panel has a row of figures for each threshold that the counts can tell apart.
function showThreshold(panel, wanted) {
  const rows = JSON.parse(panel.dataset.rows);
  const place = rows.findLastIndex(([threshold]) => Number(threshold) <= wanted);
  const row = rows[Math.max(place, 0)];
  panel.querySelectorAll("output").forEach((output, column) => (output.textContent = row[column]));
  return Math.max(place, 0);
}

function arrangeThresholds(page) {
  for (const [id, wanted] of thresholds) {
    const panel = page.getElementById(id);
    if (panel) showThreshold(panel, wanted);
  }
}

document.addEventListener("input", ({ target }) => {
  const panel = target.closest(".threshold");
  if (!panel || target.value === "") return;
  const [typed, slider] = panel.querySelectorAll("input");
  if (target === slider) typed.value = JSON.parse(panel.dataset.rows)[slider.value][0];
  thresholds.set(panel.id, Number(typed.value));
  slider.value = showThreshold(panel, Number(typed.value));
});
