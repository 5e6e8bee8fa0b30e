// By element id: the threshold that was typed, or slid to.
const thresholds = new Map();

// The panel has a row of figures for each bin that has scores, and a last one that flags nothing.
function showThreshold(panel, wanted) {
  const bins = JSON.parse(panel.dataset.bins);
  const place = bins.filter(([, top]) => top <= wanted).length;
  const row = JSON.parse(panel.dataset.rows)[place];
  panel.querySelectorAll("output").forEach((output, column) => (output.textContent = row[column]));
  return place;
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
  let wanted = Number(typed.value);
  if (target === slider) {
    [wanted] = JSON.parse(panel.dataset.bins)[slider.value];
    typed.value = JSON.parse(panel.dataset.rows)[slider.value][0];
  }
  thresholds.set(panel.id, wanted);
  slider.value = showThreshold(panel, wanted);
});
