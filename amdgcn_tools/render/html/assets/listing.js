// The listing. Only the rows in view exist, so its length does not matter. Text is only ever set as text.

const ROW_HEIGHT = 20; // as --row-height
const SPARE_ROWS = 10;
const CURVE_COLUMNS = 500; // as the curve's viewBox

function element(tag, className, ...children) {
  const node = Object.assign(document.createElement(tag), { className });
  node.append(...children);
  return node;
}

class Listing {
  // `code` is what listing.py writes. A position is the index of an instruction.
  constructor(pane, code, { onChoose, onAccess }) {
    Object.assign(this, { code, onChoose, onAccess, matches: new Set(), chosen: -1 });
    // A row is a block's heading, or an instruction with its block.
    this.rows = [];
    this.rowOf = new Map();
    for (const block of code.blocks) {
      this.rows.push({ block });
      for (let position = block.start; position < block.end; position++) {
        this.rowOf.set(position, this.rows.push({ block, position }) - 1);
      }
    }
    this.view = pane.querySelector(".listing");
    this.body = pane.querySelector(".rows");
    this.body.style.height = `${this.rows.length * ROW_HEIGHT}px`;
    this.view.onscroll = () => this.draw();
    new ResizeObserver(() => this.draw()).observe(this.view);
    this.setUpSearch(pane);
    this.drawCurve(pane.querySelector(".curve"));
  }

  setUpSearch(pane) {
    this.search = pane.querySelector("input");
    this.tally = pane.querySelector("output");
    this.search.oninput = () => {
      const query = this.search.value.trim().toLowerCase().replace(/\s+/g, " ");
      const holds = (text) => text.toLowerCase().includes(query);
      const inText = this.code.texts.map(([text]) => holds(text));
      const inSource = this.code.sources.map(({ name, text }) => holds(`${name} ${text}`));
      const isMatch = (position) => inText[this.code.text[position]] || inSource[this.code.source[position]];
      this.mark(query ? isMatch : null);
      if (query) this.step(1, this.chosen - 1);
    };
    this.search.onkeydown = (event) => {
      if (event.key === "Enter") this.step(event.shiftKey ? -1 : 1);
    };
    pane.querySelector(".previous").onclick = () => this.step(-1);
    pane.querySelector(".next").onclick = () => this.step(1);
  }

  mark(isMatch) {
    this.matches = new Set(isMatch ? [...this.rowOf.keys()].filter(isMatch) : []);
    this.tally.value = isMatch ? `${this.matches.size} found` : "";
    this.draw();
  }

  markSource(source) {
    this.search.value = "";
    this.mark((position) => this.code.source[position] === source);
  }

  step(direction, from = this.chosen) {
    const matches = [...this.matches];
    if (!matches.length) return;
    const beyond = direction > 0 ? matches.findIndex((at) => at > from) : matches.findLastIndex((at) => at < from);
    const index = beyond >= 0 ? beyond : direction > 0 ? 0 : matches.length - 1;
    this.tally.value = `${index + 1} of ${matches.length}`;
    this.show(matches[index]);
  }

  show(position) {
    const top = this.rowOf.get(position) * ROW_HEIGHT;
    const offset = top - this.view.scrollTop;
    if (offset < ROW_HEIGHT || offset > (this.view.clientHeight * 2) / 3) this.view.scrollTop = top - 4 * ROW_HEIGHT;
    this.choose(position);
  }

  choose(position) {
    this.chosen = position;
    this.draw();
    this.onChoose(position, this.rows[this.rowOf.get(position)].block);
  }

  conflictCell(position) {
    const access = this.code.accesses[position];
    if (!access) return element("span", "cycles");
    const button = element("button", access.conflicts ? "cycles conflicting" : "cycles", access.margin);
    button.title = "Show the banks of this access";
    return button;
  }

  instructionRow(position) {
    const { code } = this;
    const [text, kind] = code.texts[code.text[position]];
    const source = code.sources[code.source[position]];
    const live = element("span", "live", code.live[position] ?? "");
    live.style.setProperty("--share", `${(100 * code.live[position]) / code.peak}%`);
    const row = element(
      "div",
      "row",
      element("span", "line", code.line[position]),
      live,
      this.conflictCell(position),
      Object.assign(element("span", `instruction ${kind}`, text), { title: text }),
      element("span", "source", source?.brief ?? ""),
    );
    row.classList.toggle("match", this.matches.has(position));
    row.classList.toggle("chosen", position === this.chosen);
    row.onclick = () => {
      if (!getSelection().isCollapsed) return; // redrawing would drop the text that was just selected
      this.choose(position);
      if (code.accesses[position]) this.onAccess(text, code.accesses[position]);
    };
    return row;
  }

  draw() {
    const top = this.view.scrollTop / ROW_HEIGHT;
    const count = this.view.clientHeight / ROW_HEIGHT;
    const first = Math.max(Math.floor(top) - SPARE_ROWS, 0);
    const rows = this.rows.slice(first, Math.ceil(top + count) + SPARE_ROWS).map(({ block, position }, index) => {
      const row = position === undefined ? element("div", "row heading", block.title) : this.instructionRow(position);
      if (block.loop) row.classList.add(block.loop);
      row.style.top = `${(first + index) * ROW_HEIGHT}px`;
      return row;
    });
    this.body.replaceChildren(...rows);
    this.window.setAttribute("x", (CURVE_COLUMNS * top) / this.rows.length);
    this.window.setAttribute("width", Math.max((CURVE_COLUMNS * count) / this.rows.length, 1));
  }

  // Live VGPRs over the whole listing, with the main loop and the conflicts marked.
  drawCurve(curve) {
    const rowsPerColumn = this.rows.length / CURVE_COLUMNS;
    const paths = { live: "M0 100", loop: "", conflicts: "" };
    for (let column = 0; column < CURVE_COLUMNS; column++) {
      const rows = this.rows.slice(Math.floor(column * rowsPerColumn), Math.ceil((column + 1) * rowsPerColumn));
      const live = Math.max(...rows.map(({ block, position }) => this.code.live[position ?? block.start] ?? 0));
      paths.live += `V${100 - (90 * live) / (this.code.peak || 1)}h1`;
      if (rows.some(({ block }) => block.loop === "in-main-loop")) paths.loop += `M${column} 0h1v100h-1z`;
      if (rows.some(({ position }) => this.code.accesses[position]?.conflicts)) paths.conflicts += `M${column} 80h1v20h-1z`;
    }
    paths.live += "V100z";
    for (const [name, path] of Object.entries(paths)) curve.querySelector(`.${name}`).setAttribute("d", path);
    this.window = curve.querySelector(".window");
    curve.onpointerdown = curve.onpointermove = (event) => {
      if (!event.buttons) return;
      const share = (event.clientX - curve.getBoundingClientRect().left) / curve.clientWidth;
      this.view.scrollTop = share * this.view.scrollHeight - this.view.clientHeight / 2;
    };
  }
}
