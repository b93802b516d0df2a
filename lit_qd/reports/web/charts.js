// A chart of lines and dots. Gives the function that draws it.
function chart(holder, { scene, series }) {
  const plot = new Plot(holder, 0.55, 340);
  plot.name(...scene.labels, scene.yDown);
  for (const each of series) {
    const values = unpack(each.points);
    each.points = count(values.length / 2).map((at) => [values[2 * at], values[2 * at + 1]]);
  }

  const spots = series.flatMap(({ name, points }) => (name ? points.map((point) => ({ name, point })) : []));
  plot.svg.addEventListener("pointermove", (event) => {
    const [x, y] = plot.pointer(event);
    const near = cheapest(spots, ({ point }) => Math.hypot(plot.x(point[0]) - x, plot.y(point[1]) - y), 40);
    const lines = near && [
      scene.labels[1] ? `${near.name}\n${scene.labels[1]}` : near.name,
      ": " + number(near.point[1]),
      `\n${scene.labels[0]}: ${number(near.point[0])}`,
    ];
    tip(lines?.join(""), event.clientX, event.clientY);
  });
  plot.svg.addEventListener("pointerleave", () => tip());

  return () => {
    plot.frame(scene);
    for (const { name, colour, points, dot } of series) {
      if (dot) plot.dots(points, colour, dot + 1);
      else plot.stroke(plot.line(points), colour, name ? 1.8 : 0.7);
    }
  };
}
