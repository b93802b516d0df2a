"use strict";
const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);

// Everything goes in through textContent or an attribute, so a user's names are never read as markup.
function choose(index) {
  const policy = data.policies[index];
  if (!policy) return;
  const facts = { fitness: policy.fitness, descriptor: policy.descriptor, route: policy.route };
  byId("index").value = index;
  byId("facts").textContent = Object.entries(facts)
    .filter(([, value]) => value)
    .map(([name, value]) => `${name} ${value}`)
    .concat(policy.evidence || [])
    .join(" · ");
  byId("export").textContent = `lit-qd export ${data.run} --member ${index} --out policy.onnx`;
  byId("render").textContent = `lit-qd render ${data.run} --member ${index} --out policy.gif`;

  const [x = 0, y = 0] = policy.path.split(" ").slice(-2).map(Number);
  byId("path").setAttribute("points", policy.path);
  for (const [name, value] of Object.entries({ cx: x, cy: y, r: policy.path ? 11 : 0 })) {
    byId("end").setAttribute(name, value);
  }
  const cell = document.querySelector(`polygon[data-policy="${index}"]`);
  if (cell) byId("outline").setAttribute("points", cell.getAttribute("points"));
  for (const button of document.querySelectorAll("button[data-policy]")) {
    button.setAttribute("aria-pressed", Number(button.dataset.policy) === index);
  }
}

document.addEventListener("click", (event) => {
  const target = event.target.closest("[data-policy]");
  if (target) choose(Number(target.dataset.policy));
});
byId("index").addEventListener("input", (event) => choose(event.target.valueAsNumber));
byId("noun").textContent = data.noun;
choose(data.best ?? 0);
