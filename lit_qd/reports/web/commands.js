// The commands name the folder that this page was opened from, so they hold wherever the run is moved.
const commands = (() => {
  const windows = navigator.platform.startsWith("Win");

  // Undefined for a page that is served, or is a copy under another name.
  function ownFolder() {
    if (location.protocol !== "file:" || !location.pathname.endsWith("/report.html")) return undefined;
    try {
      const path = decodeURIComponent(location.pathname.slice(0, -"/report.html".length)) || "/";
      return location.host ? "//" + location.host + path : windows ? path.replace(/^\/(?=[A-Z]:)/i, "") : path;
    } catch {
      return undefined; // a name that is not UTF-8
    }
  }

  function quoted(path) {
    if (path.startsWith("-")) return quoted("./" + path);
    if (/^[\w+=:./-]+$/.test(path)) return path;
    if (windows) return /[$`]/.test(path) ? "'" + path.replaceAll("'", "''") + "'" : `"${path}"`;
    if (path.startsWith("~/")) return "~/" + quoted(path.slice(2) || ".");
    return "'" + path.replaceAll("'", `'"'"'`) + "'";
  }

  function select(element) {
    getSelection().selectAllChildren(element);
  }

  function start(changed) {
    byId("folder").value = folder;
    byId("folder-note").textContent = own
      ? "The commands use the folder that this page is in. If the page was copied out of its run, put the run's here."
      : "This page cannot tell where its run is. Put the run's folder here, or run the commands inside it.";
    if (own) document.title += " · " + own.split("/").at(-1);
    byId("folder").addEventListener("input", (event) => {
      folder = event.target.value.trim().replace(/^(["'])(.*)\1$/, "$2") || ".";
      changed();
    });
    for (const button of document.querySelectorAll("[data-copies]")) {
      const text = byId(button.dataset.copies);
      text.addEventListener("focus", () => select(text));
      button.addEventListener("click", () => {
        select(text);
        // navigator.clipboard is missing from a page served over plain HTTP.
        button.textContent = document.execCommand("copy") ? "Copied" : "Press Ctrl+C";
      });
    }
  }

  function show(index) {
    const policy = `${quoted(folder)} --member ${index} --out policy_${index}`;
    const literal = JSON.stringify(folder);
    byId("export").textContent = `lit-qd export ${policy}.onnx`;
    byId("render").textContent = `lit-qd render ${policy}.gif` + (data.trust ? " --trust" : "");
    byId("python").textContent = `policy = lit_qd.load(${folder.startsWith("~/") ? `Path(${literal}).expanduser()` : literal})[${index}]`;
    for (const button of document.querySelectorAll("[data-copies]")) button.textContent = "Copy";
  }

  function clear() {
    for (const id of ["export", "render", "python"]) byId(id).textContent = "";
  }

  const own = ownFolder();
  let folder = own ?? ".";
  return { start, show, clear };
})();
