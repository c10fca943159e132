
const OPEN_ALL_UP_TO = 200;

function showRun(run) {
  document.title = `${run.totals} - Paramixel`;
  byId("totals").textContent = run.totals;
  byId("totals").className = run.failed ? "failed" : "passed";
  const facts = [
    `${seconds(run.duration)} ${run.processes ? `on ${plural(run.processes, "worker")}` : "in one process"}`,
    run.startedAt && `started ${new Date(run.startedAt * 1000).toLocaleString()}`,
    run.shard && `shard ${run.shard.join("/")}`,
    run.seed && `shuffled with seed ${run.seed}`,
    run.cancelled && `cancelled by ${run.cancelled}`,
  ];
  byId("facts").textContent = facts.filter(Boolean).join(" \u00b7 ");
  for (const text of run.errors) byId("notices").append(element("pre", "failed", `Error: ${text}`));
  for (const text of run.warnings) byId("notices").append(element("pre", "skipped", `Warning: ${text}`));
}

function showDetails(node) {
  const facts = [
    node.attempt ? node.name : node.kind,
    node.ran ? `${seconds(node.duration)}, from ${seconds(node.started)}` : "did not run",
    node.worker !== null && `worker ${node.worker}`,
    node.pid !== null && `pid ${node.pid}`,
  ];
  const parts = [
    element("h2", "", element("span", colorOf(node), node.word), ` ${node.id}`),
    element("p", "", facts.filter(Boolean).join(" \u00b7 ")),
  ];
  const titles = { cause: "Cause", stdout: "Captured stdout", stderr: "Captured stderr", rerun: "Rerun" };
  for (const [field, title] of Object.entries(titles)) {
    if (node.details[field]) parts.push(element("h3", "", title), element("pre", field, node.details[field]));
  }
  byId("details").replaceChildren(...parts);
}

function start() {
  const run = JSON.parse(document.querySelector("script.run").textContent);
  const nodes = readNodes();
  const chosen = new Set();
  showRun(run);

  const tree = new Tree(nodes, (node) => {
    showDetails(node);
    timeline.mark(node);
  });
  const timeline = new Timeline(nodes, run, (node) => {
    if (!node.shown) clearFilters();
    tree.select(node);
  });

  function applyFilters() {
    const text = byId("search").value.trim().toLowerCase();
    const wanted = (node) =>
      (!chosen.size || (node.counted && TAGS[node.word].some((tag) => chosen.has(tag)))) &&
      (!text || (node.searchText ||= `${node.id}\n${node.details.reason ?? ""}`.toLowerCase()).includes(text));
    const isFiltered = text || chosen.size;
    const tests = tree.filter(isFiltered ? wanted : null);
    byId("matches").textContent = isFiltered ? `${plural(tests, "test")} found` : "";
    for (const button of byId("filters").children) button.setAttribute("aria-pressed", chosen.has(button.value));
  }

  function clearFilters() {
    chosen.clear();
    byId("search").value = "";
    applyFilters();
  }

  const counts = { passed: 0, flaky: 0, failed: 0, crashed: 0, aborted: 0, skipped: 0 };
  let firstFailure;
  for (const node of nodes) {
    node.open = !node.parent || (nodes.length <= OPEN_ALL_UP_TO && !node.leaf);
    if (!node.counted) continue;
    for (const tag of TAGS[node.word]) counts[tag] += 1;
    if (["failed", "aborted"].includes(TAGS[node.word][0])) {
      firstFailure ??= node;
      for (let above = node.parent; above; above = above.parent) above.open = true;
    }
  }
  for (const [tag, count] of Object.entries(counts)) {
    if (!count) continue;
    const button = element("button", tag, `${count} ${tag}`);
    button.value = tag;
    button.addEventListener("click", () => {
      if (!chosen.delete(tag)) chosen.add(tag);
      applyFilters();
    });
    byId("filters").append(button);
  }
  byId("search").addEventListener("input", applyFilters);
  applyFilters();
  tree.select(firstFailure ?? nodes[0]);
}

start();
