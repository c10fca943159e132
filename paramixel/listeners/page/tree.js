
const ROW_HEIGHT = 24;
// Browsers cap an element's height. Past this, a pixel of scrolling moves more than a pixel of rows.
const TALLEST = 8e6;

// Only the rows in view are in the document.
class Tree {
  constructor(nodes, onSelect) {
    this.nodes = nodes;
    this.onSelect = onSelect;
    this.box = byId("tree");
    this.rows = [];
    this.box.addEventListener("scroll", () => this.draw());
    this.box.addEventListener("keydown", (event) => this.press(event));
    new ResizeObserver(() => this.draw()).observe(this.box);
  }

  // Shows the nodes that `wanted` accepts with their ancestors, and says how many tests those are.
  filter(wanted) {
    let tests = 0;
    for (const node of this.nodes) {
      const matches = !wanted || wanted(node);
      node.shown = matches || (node.attempt && node.parent.shown);
      if (!matches) continue;
      tests += node.counted;
      for (let above = node.parent; wanted && above && !(above.shown && above.open); above = above.parent) {
        above.shown = above.open = true;
      }
    }
    this.box.scrollTop = 0;
    this.layOut();
    return tests;
  }

  layOut() {
    this.rows = [];
    let closedAt = Infinity;
    for (const node of this.nodes) {
      if (node.depth > closedAt) continue;
      closedAt = node.open ? Infinity : node.depth;
      if (node.shown) this.rows.push(node);
    }
    byId("extent").style.height = `${Math.min(TALLEST, this.rows.length * ROW_HEIGHT)}px`;
    this.draw();
  }

  get scale() {
    const [full, view] = [this.rows.length * ROW_HEIGHT, this.box.clientHeight];
    return full > TALLEST ? (full - view) / (TALLEST - view) : 1;
  }

  draw() {
    const offset = this.box.scrollTop * this.scale;
    const first = Math.floor(offset / ROW_HEIGHT);
    const inView = this.rows.slice(first, first + Math.ceil(this.box.clientHeight / ROW_HEIGHT) + 1);
    byId("rows").style.top = `${this.box.scrollTop - (offset % ROW_HEIGHT)}px`;
    byId("rows").replaceChildren(...inView.map((node) => this.row(node)));
  }

  row(node) {
    const fold = element("span", "fold", node.hasChildren ? (node.open ? "\u25be" : "\u25b8") : "");
    fold.style.marginLeft = `min(${node.depth * 2}ch, 50%)`;
    const role = node.kind === "before" || node.kind === "after" ? node.kind : "";
    const remark = [role, node.details.reason].filter(Boolean).join(": ");
    const row = element(
      "div", "row",
      element("span", `word ${colorOf(node)}`, node.word),
      fold,
      element("span", "name", element("span", "title", node.name), element("span", "hint", `  ${remark}`)),
      element("span", "hint", node.ran ? seconds(node.duration) : ""),
    );
    row.setAttribute("role", "treeitem");
    row.setAttribute("aria-level", node.depth + 1);
    row.setAttribute("aria-selected", node === this.selected);
    if (node.hasChildren) row.setAttribute("aria-expanded", node.open);
    row.addEventListener("click", (event) => {
      if (event.target === fold || !node.open || node === this.selected) node.open = !node.open;
      this.select(node);
    });
    return row;
  }

  select(node) {
    this.selected = node;
    for (let above = node.parent; above; above = above.parent) above.open = true;
    this.layOut();
    const top = this.rows.indexOf(node) * ROW_HEIGHT;
    const [offset, view] = [this.box.scrollTop * this.scale, this.box.clientHeight];
    if (top < offset || top + ROW_HEIGHT > offset + view) this.box.scrollTop = (top - view / 2) / this.scale;
    this.onSelect(node);
  }

  press(event) {
    const step = { ArrowDown: 1, ArrowUp: -1, ArrowLeft: 0, ArrowRight: 0 }[event.key];
    if (step === undefined) return;
    event.preventDefault();
    const node = this.rows[this.rows.indexOf(this.selected) + step];
    if (!node) return;
    if (step === 0) node.open = event.key === "ArrowRight";
    this.select(node);
  }
}
