// The chosen policy's path, or every member's. Gives the function that draws it.
function pathView(holder, { scene, traced, samples, steps, deflated }, choose) {
  let bytes, shown;
  const values = policies.length * samples * 2;
  const inflated = new Blob([unpack(deflated, Uint8Array)]).stream().pipeThrough(new DecompressionStream("deflate"));
  new Response(inflated).arrayBuffer().then((buffer) => {
    bytes = new Uint8Array(buffer);
    draw(shown);
  });

  // Undoes `_paths` in page.py.
  function pointsOf(index) {
    const sums = [0, 0];
    return count(samples).map((sample) =>
      [0, 1].map((axis) => {
        const at = (index * samples + sample) * 2 + axis;
        sums[axis] += ((bytes[values + at] << 24) >> 16) + bytes[at] - 128;
        return sums[axis] < 0 ? NaN : scene.low[axis] + (sums[axis] / steps) * (scene.high[axis] - scene.low[axis]);
      }),
    );
  }

  const againstTime = (axis) => ({
    plot: new Plot(holder, 0.3, 140),
    scene: { low: [0, scene.low[axis]], high: [100, scene.high[axis]], labels: ["% of the episode", scene.labels[axis]] },
    place: (point, sample) => [(100 * sample) / (samples - 1), point[axis]],
  });
  const views = traced.length ? traced.map(againstTime) : [{ plot: new Plot(holder, 0.7, 340), scene, place: (point) => point }];
  for (const { plot, scene } of views) plot.name(...scene.labels, scene.yDown);

  function drawPath({ plot, place }, index, bold) {
    const points = pointsOf(index).map(place);
    const colour = policies.colours[index] ?? "var(--chosen)";
    const d = plot.line(points, (sample) => bytes[2 * values + index * (samples - 1) + sample]);
    plot.stroke(d, colour, bold ? 3 : 1.5, bold && { class: "path" });
    if (bold) plot.dots(points, colour, 5);
    if (!traced.length) {
      const known = points.filter(([x, y]) => Number.isFinite(x + y));
      plot.dots(known.slice(0, 1), colour, bold ? 12 : 8);
      plot.dots(known.slice(0, 1), "#fff", bold ? 7 : 4);
      plot.dots(known.slice(-1), colour, bold ? 13 : 8, bold && { class: "end" });
    }
    if (!policies.members) return;
    const target = plot.stroke(d, "transparent", 12, { style: "cursor: pointer" });
    target.addEventListener("click", () => choose(index));
    target.addEventListener("pointermove", (event) => tip(policies.summary(index), event.clientX, event.clientY));
  }
  holder.addEventListener("pointerout", () => tip());

  function draw(index) {
    shown = index;
    if (index === undefined) return;
    for (const view of views) {
      view.plot.frame(view.scene);
      if (!bytes) continue;
      for (const other of count(policies.members ? policies.length : 0)) if (other !== index) drawPath(view, other, false);
      drawPath(view, index, true);
    }
  }
  return draw;
}
