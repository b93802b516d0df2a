// Joins the views: a region gives a list and a map, and a choice in any of them gives facts, a path and commands.
const LISTED_ELITES = 5;
const redraws = data.charts.map((each, at) => chart(byId("chart-" + at), each));

function explorer() {
  const plural = policies.noun.toLowerCase() + "s";
  const region = new Region(byId("limits"), data.map?.axes ?? [], regionChanged);
  const map = data.map && new PolicyMap(byId("map"), data.map, region, choose);
  const drawPath = data.paths && pathView(byId("world"), data.paths, choose);
  let inside, chosen;

  function standing(index) {
    if (index === policies.best) return "☆ best overall";
    if (index === inside[0]) return "◇ best in the region";
    return region.limited && !inside.includes(index) ? "outside the region" : "";
  }

  // With no policy, `problem` says why, and no command is left that would export another.
  function show(index, problem) {
    chosen = index;
    byId("details").hidden = index === undefined;
    map?.mark(index);
    drawPath?.(index);
    for (const button of byId("list").children) button.setAttribute("aria-pressed", Number(button.dataset.policy) === index);
    byId("picked")?.firstChild.replaceChildren(index === undefined ? "" : policies.summary(index, 1, ", ") + ". Path and commands ↓");
    if (index === undefined) {
      commands.clear();
      return byId("facts").replaceChildren(html("p", { class: "problem" }, problem));
    }
    commands.show(index);
    const rank = policies.ranked.indexOf(index) + 1;
    const place = rank ? `Ranked ${number(rank)} of ${number(policies.length)}` : "Its episodes failed";
    const rows = policies.facts(index).map(([name, value]) => html("tr", {}, html("th", {}, name), html("td", {}, value)));
    const notes = [place, standing(index), policies.evidence(index)].filter(Boolean);
    byId("facts").replaceChildren(html("table", {}, ...rows), html("p", { class: "note" }, notes.join(" · ")));
  }

  function choose(index, problem) {
    byId("index").value = index ?? "";
    byId("index").removeAttribute("aria-invalid");
    show(index, problem);
  }

  function entry(index) {
    const [score, ...others] = policies.facts(index, false).map((fact) => fact.join(": "));
    const button = html(
      "button",
      { type: "button", "data-policy": index, style: "border-left-color: " + (policies.colours[index] ?? "#dde1e5") },
      html("strong", {}, `${policies.noun} ${index}`),
      ` ${score}`,
      html("span", { class: "standing" }, standing(index)),
      html("div", { class: "note" }, others.slice(0, 8).join(" · ") + (others.length > 8 ? " …" : "")),
    );
    button.addEventListener("click", () => choose(index));
    return button;
  }

  function regionChanged() {
    inside = region.select();
    map?.draw(inside);
    const failed = policies.members && !region.limited ? count(policies.length).filter((index) => !inside.includes(index)) : [];
    const listed = policies.members ? [...inside, ...failed] : [...inside.slice(0, LISTED_ELITES)];
    byId("list").replaceChildren(...listed.map(entry));
    byId("list-title").textContent = (policies.members ? "Members" : "The best elites") + (region.limited ? " in the region" : "");
    if (map) byId("region").textContent = `${number(inside.length)} of ${number(policies.length)} ${plural} are in the region.`;
    const none = region.limited ? `No ${policies.noun.toLowerCase()} is in the region. Widen it.` : "No policy has a finite score.";
    choose(listed[0], none);
  }

  byId("index").addEventListener("input", ({ target }) => {
    const index = target.valueAsNumber + 0;
    const exists = Number.isInteger(index) && index >= 0 && index < policies.length;
    const missing = target.value ? `There is no ${policies.noun.toLowerCase()} ${target.value}.` : "Type a number.";
    target.setAttribute("aria-invalid", !exists);
    show(exists ? index : undefined, `${missing} The ${plural} are numbered from 0 to ${policies.length - 1}.`);
  });
  byId("best").hidden = policies.best === undefined;
  byId("best").addEventListener("click", () => choose(policies.best));
  byId("clear")?.addEventListener("click", () => region.clear());
  commands.start(() => commands.show(chosen));
  regionChanged();
  return () => {
    map?.draw(inside);
    drawPath?.(chosen);
  };
}

for (const redraw of redraws) redraw();
if (policies.length) redraws.push(explorer());
let drawnWidth = 0;
new ResizeObserver(() => {
  if (document.body.clientWidth === drawnWidth) return;
  drawnWidth = document.body.clientWidth;
  requestAnimationFrame(() => redraws.forEach((redraw) => redraw()));
}).observe(document.body);
addEventListener("keydown", (event) => event.key === "Escape" && tip());
addEventListener("scroll", () => tip());
