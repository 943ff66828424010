// The listing. Only the rows in view exist, so its length does not matter. It is one stop for the Tab key.

const ROW_HEIGHT = 20; // as --row-height
const SPARE_ROWS = 10;
const CURVE_COLUMNS = 500; // as the curve's viewBox

class Listing {
  // `code` is what listing.py writes. A position is the index of an instruction.
  constructor(pane, code, { onChoose, onDetails }) {
    Object.assign(this, { code, onChoose, onDetails, matches: new Set(), chosen: -1, drawn: new Map() });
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
    this.view.onkeydown = (event) => this.press(event);
    this.view.oncopy = (event) => this.copy(event);
    new ResizeObserver(() => this.draw()).observe(this.view);
    this.setUpSearch(pane);
    this.drawCurve(pane.querySelector(".curve"));
  }

  setUpSearch(pane) {
    this.search = pane.querySelector("input");
    this.tally = pane.querySelector("output");
    this.search.oninput = () => this.find(this.search.value.trim().toLowerCase().replace(/\s+/g, " "));
    this.search.onkeydown = (event) => {
      if (event.key === "Enter") this.step(event.shiftKey ? -1 : 1);
    };
    pane.querySelector(".previous").onclick = () => this.step(-1);
    pane.querySelector(".next").onclick = () => this.step(1);
  }

  find(query) {
    if (!query) return this.mark(null);
    const { code } = this;
    const holds = (text) => text.toLowerCase().replace(/\s+/g, " ").includes(query);
    const inText = code.texts.map(([text]) => holds(text));
    const inSource = code.sources.map(({ name, text }) => holds(`${name} ${text}`));
    const labelled = code.labels.filter(([name]) => holds(`${name}:`));
    const named = new Set(labelled.map(([, position]) => position));
    // What the query names exactly is shown first. A line with no instruction stands for the next one.
    const line = Number(/^(?:line )?(\d+)$/.exec(query)?.[1]);
    const exact =
      (line >= code.first_line ? [...this.rowOf.keys()].find((at) => code.line[at] >= line) : undefined) ??
      labelled.find(([name]) => [query, query.replace(/:$/, "")].includes(name.toLowerCase()))?.[1] ??
      code.blocks.find(({ index }) => `b${index}` === query)?.start;
    this.mark((at) => at === exact || named.has(at) || inText[code.text[at]] || inSource[code.source[at]]);
    this.step(1, (exact ?? this.chosen) - 1);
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

  press(event) {
    const direction = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    const row = this.rowOf.get(this.chosen);
    if (direction) {
      const next = this.rows[row + direction]?.position ?? this.rows[row + 2 * direction]?.position;
      this.show(next ?? this.chosen);
    } else if (event.key === "Enter") {
      this.show(this.chosen);
      this.drawn.get(row).querySelector(".target, button")?.click();
    } else return;
    event.preventDefault();
  }

  // The rows between the ends of a selection may not exist, so their text comes from the data.
  copy(event) {
    const ends = this.selectionEnds();
    if (ends.length < 2) return;
    const lines = this.rows.slice(Math.min(...ends), Math.max(...ends) + 1).map(({ block, position }) => {
      if (position !== undefined) return `\t${this.code.texts[this.code.text[position]][0]}\n`;
      return block.label ? `${block.label}:\n` : "";
    });
    event.clipboardData.setData("text/plain", lines.join(""));
    event.preventDefault();
  }

  selectionEnds() {
    const { anchorNode, focusNode, isCollapsed } = getSelection();
    const isEnd = ([, row]) => row.contains(anchorNode) || row.contains(focusNode);
    return isCollapsed ? [] : [...this.drawn].filter(isEnd).map(([index]) => index);
  }

  marginCell(column, position, text) {
    const cell = column.cells[position];
    const node = element(cell?.words ? "button" : "span", `margin of-${column.name} ${cell?.style ?? ""}`, cell?.text ?? "");
    node.style.setProperty("--share", `${100 * (cell?.share ?? 0)}%`);
    if (cell) node.title = cell.words?.join(" ") ?? column.title;
    if (cell?.words) {
      node.tabIndex = -1;
      node.onclick = (event) => {
        event.stopPropagation();
        this.choose(position);
        this.onDetails(text, cell);
      };
    }
    return node;
  }

  instructionCell({ block, position }, text, kind) {
    if (block.target === null || position !== block.end - 1) return element("span", `instruction ${kind}`, text);
    const cut = text.lastIndexOf(" ") + 1;
    const link = Object.assign(element("a", "target", text.slice(cut)), { title: "Go to the branch's target" });
    link.onclick = (event) => {
      event.stopPropagation();
      this.show(block.target);
    };
    return element("span", "instruction", text.slice(0, cut), link);
  }

  instructionRow(row) {
    const { code } = this;
    const { position } = row;
    const [text, kind] = code.texts[code.text[position]];
    const source = code.sources[code.source[position]];
    const live = element("span", "margin live", code.live[position] ?? "");
    live.style.setProperty("--share", `${(100 * code.live[position]) / (code.peak || 1)}%`);
    const node = element(
      "div",
      "row",
      element("span", "margin line", code.line[position]),
      Object.assign(element("span", "margin source", source?.brief ?? ""), { title: source?.name ?? "" }),
      live,
      ...code.columns.map((column) => this.marginCell(column, position, text)),
      this.instructionCell(row, text, kind),
    );
    node.onclick = () => this.choose(position);
    return node;
  }

  addRow(index) {
    const row = this.rows[index];
    const node = row.position === undefined ? element("div", "row heading", row.block.title) : this.instructionRow(row);
    if (row.block.loop) node.classList.add(row.block.loop);
    node.style.top = `${index * ROW_HEIGHT}px`;
    const next = Math.min(...[...this.drawn.keys()].filter((other) => other > index));
    this.body.insertBefore(node, this.drawn.get(next) ?? null);
    this.drawn.set(index, node);
  }

  // Rows that stay in view are kept, and so are the ends of a selection, which would be lost with them.
  draw() {
    const top = this.view.scrollTop / ROW_HEIGHT;
    const count = this.view.clientHeight / ROW_HEIGHT;
    const first = Math.max(Math.floor(top) - SPARE_ROWS, 0);
    const end = Math.min(Math.ceil(top + count) + SPARE_ROWS, this.rows.length);
    const held = this.selectionEnds();
    for (const [index, node] of this.drawn) {
      if ((index < first || index >= end) && !held.includes(index) && this.drawn.delete(index)) node.remove();
    }
    for (let index = first; index < end; index++) if (!this.drawn.has(index)) this.addRow(index);
    for (const [index, node] of this.drawn) {
      node.classList.toggle("match", this.matches.has(this.rows[index].position));
      node.classList.toggle("chosen", this.rows[index].position === this.chosen);
    }
    this.window.setAttribute("x", (CURVE_COLUMNS * top) / this.rows.length);
    this.window.setAttribute("width", Math.max((CURVE_COLUMNS * count) / this.rows.length, 1));
  }

  // Live VGPRs over the whole listing, with the main loop and the red cells of the margin marked.
  drawCurve(curve) {
    const rowsPerColumn = this.rows.length / CURVE_COLUMNS;
    const paths = { live: "M0 100", loop: "", bad: "" };
    const isBad = ({ position }) => this.code.columns.some(({ cells }) => cells[position]?.style === "bad");
    for (let column = 0; column < CURVE_COLUMNS; column++) {
      const rows = this.rows.slice(Math.floor(column * rowsPerColumn), Math.ceil((column + 1) * rowsPerColumn));
      const live = Math.max(...rows.map(({ block, position }) => this.code.live[position ?? block.start] ?? 0));
      paths.live += `V${100 - (90 * live) / (this.code.peak || 1)}h1`;
      if (rows.some(({ block }) => block.loop === "in-main-loop")) paths.loop += `M${column} 0h1v100h-1z`;
      if (rows.some(isBad)) paths.bad += `M${column} 80h1v20h-1z`;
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
