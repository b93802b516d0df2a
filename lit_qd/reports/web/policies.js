// The saved policies, and their labels in words.
const policies = (() => {
  const { members, names, evidence, routes, colours } = data.policies;
  const [fitness, descriptor, fitnessStd, descriptorStd] = ["fitness", "descriptor", "fitnessStd", "descriptorStd"].map(
    (name) => unpack(data.policies[name]),
  );
  const ranked = unpack(data.policies.ranked, Uint32Array);
  const evidenceOf = unpack(data.policies.evidenceOf, Uint16Array);
  const scores = Object.entries(data.policies.scores).map(([name, values]) => [name, unpack(values)]);
  const noun = members ? "Member" : "Elite";
  const withSpread = (mean, std, digits) => number(mean, digits) + (Number.isFinite(std) ? " ± " + number(std, 2) : "");

  // Pairs of a name and a value, the score first.
  function facts(index, spreads = true) {
    const axisFact = (name, axis) => {
      const at = index * names.length + axis;
      const bounds = data.map?.axes[axis];
      const digits = bounds ? clamp(digitsFor(descriptor[at], (bounds.high - bounds.low) / 100), 4, 7) : 4;
      return [name, withSpread(descriptor[at], spreads ? descriptorStd[at] : NaN, digits)];
    };
    return [
      [members ? "return" : "fitness", withSpread(fitness[index], fitnessStd[index])],
      ...(routes.length ? [[data.wayName, routes[index] || "missed the goal"]] : []),
      ...scores.map(([name, values]) => [name, number(values[index])]),
      ...names.map(axisFact),
    ];
  }

  return {
    members, names, noun, fitness, colours, ranked, facts,
    length: fitness.length,
    best: ranked[0],
    at: (index, axis) => descriptor[index * names.length + axis],
    evidence: (index) => evidence[evidenceOf[index] ?? 0],
    summary: (index, most = 12, between = "\n") =>
      [`${noun} ${index}`, ...facts(index, false).slice(0, most).map((fact) => fact.join(": "))].join(between),
  };
})();
