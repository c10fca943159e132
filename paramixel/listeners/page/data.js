"use strict";

const byId = (id) => document.getElementById(id);

// Text reaches the page only through here, as text nodes.
function element(tag, className, ...content) {
  const made = document.createElement(tag);
  made.className = className;
  made.append(...content);
  return made;
}

function seconds(value) {
  return value >= 1 ? `${value.toFixed(2)} s` : `${(value * 1000).toFixed(value < 0.01 ? 2 : 0)} ms`;
}

const plural = (number, noun) => `${number} ${noun}${number === 1 ? "" : "s"}`;

// The filters that each word answers to. The last gives its color.
const TAGS = {
  PASS: ["passed"],
  FLAKY: ["passed", "flaky"],
  FAIL: ["failed"],
  TIMEOUT: ["failed"],
  CRASH: ["failed", "crashed"],
  ABORT: ["aborted"],
  SKIP: ["skipped"],
  LOST: ["skipped"],
};
const colorOf = (node) => TAGS[node.word].at(-1);
const NO_DETAILS = {};

function readNodes() {
  const nodes = [];
  const ancestors = [];
  for (const chunk of document.querySelectorAll("script.rows")) {
    for (const row of JSON.parse(chunk.textContent)) {
      const [depth, name, id, word, flags, started, duration, worker, pid, kind, details] = row;
      const parent = ancestors[depth - 1];
      const node = {
        depth, name, word, worker, pid, kind, parent,
        id: id === 0 ? `${parent.id}/${name}` : id,
        counted: Boolean(flags & 1),
        leaf: Boolean(flags & 2),
        ran: Boolean(flags & 4),
        attempt: Boolean(flags & 8),
        started: started / 1e6,
        duration: duration / 1e6,
        details: details ?? NO_DETAILS,
        hasChildren: false,
        open: false,
        shown: true,
        searchText: "",
      };
      if (parent) parent.hasChildren = true;
      ancestors[depth] = node;
      nodes.push(node);
    }
    chunk.remove();
  }
  return nodes;
}
